-- Where each staged session worked, and what its transcript says of those folders.
CREATE OR REPLACE TEMP TABLE staged_places AS
WITH events AS (
    SELECT session_id, received_at, payload ->> ['project', 'root', 'cwd', 'git_branch', 'repository'] AS found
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
        arg_min(found[5], received_at) AS repository
    FROM events
    WHERE found[1] IS NOT NULL
    GROUP BY ALL
)

-- A host names the repository once, and does not take it back when the agent moves on to another.
SELECT * REPLACE (
    if(row_number() OVER (PARTITION BY session_id, repository ORDER BY since) = 1, repository, NULL) AS repository
)
FROM places;
