-- Where each staged session worked, and what its transcript says of those folders.
CREATE OR REPLACE TEMP TABLE staged_places AS
WITH events AS (
    SELECT
        session_id,
        received_at,
        payload ->> ['project', 'root', 'cwd', 'git_branch', 'repository'] AS found,
        -- What `git push` printed, unless the command went elsewhere first.
        CASE
            WHEN contains(payload, 'git push') AND NOT regexp_matches(payload, '\b(cd|pushd) ')
                THEN regexp_extract(payload, 'To ([^\s"\\]+[:/][\w.-]+/[\w.-]+)\.git\b', 1)
        END AS pushed_to
    FROM staged_hook_events
),

places AS (
    SELECT
        session_id,
        found[1] AS project,
        found[2] AS root,
        min(received_at) AS since,
        bool_or(found[3] = found[2]) AS was_at_root,
        arg_min(found[4], received_at) FILTER (found[4] NOT IN ('', 'HEAD')) AS branch,
        arg_min(found[5], received_at) AS repository,
        min(pushed_to) FILTER (pushed_to <> '' AND contains(lower(found[1]), lower(parse_filename(pushed_to)))) AS pushed_to
    FROM events
    WHERE found[1] IS NOT NULL
    GROUP BY ALL
)

-- A host names the repository once, and does not take it back when the agent moves on to another.
SELECT * REPLACE (
    CASE WHEN row_number() OVER (PARTITION BY session_id, repository ORDER BY since) = 1 THEN repository END AS repository
)
FROM places;
