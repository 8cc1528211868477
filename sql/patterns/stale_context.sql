-- version = 1
-- summary = "An edit of a file that imports one which has changed on disk since it was read."
-- priority = 120
-- fresh_for = 2
-- due = ["stale_import"]
-- modes = ["writable"]
-- message = "{{ changed }} has changed on disk since it was read at turn {{ read_at_turn }}, and {{ edited }} imports it. Reading it again would show what is there now."
-- instruction = "Other people and agents change files here; read a module again before relying on an old read."

WITH imported AS (
    SELECT file AS edited, unnest(imports) AS now_on_disk
    FROM recent_tool_calls(8)
    WHERE turns_ago = 0 AND outcome = 'ok'
),

last_seen AS (
    SELECT
        path,
        any_value(coalesce(file, path)) AS changed,
        max(sequence_number) AS seen_at,
        max(turn_number) FILTER (did(actions, 'read')) AS read_at_turn,
        -- A shell command records no fingerprint, and may have shown or changed anything.
        arg_max_null(fingerprint, sequence_number) AS fingerprint
    FROM recent_tool_calls(60)
    WHERE path IS NOT NULL AND outcome = 'ok'
    GROUP BY path
)

SELECT last_seen.path, changed, edited, read_at_turn
FROM imported JOIN last_seen ON last_seen.path = now_on_disk.path
WHERE last_seen.fingerprint <> now_on_disk.fingerprint
    AND read_at_turn IS NOT NULL
    AND edited IS NOT NULL
    -- The agent's own formatter, script, subagent or change of branch is no news to it.
    AND NOT EXISTS (
        FROM recent_tool_calls(60)
        WHERE sequence_number > seen_at
            AND (
                list_has_any(actions, ['format', 'lint', 'run', 'commit', 'delegate'])
                OR (did(actions, 'edit') AND (did(actions, 'shell') OR json_array_length(arguments, 'files') > 1))
                OR contains(command, parse_filename(last_seen.path))
                OR regexp_matches(command, 'git (checkout|switch|restore|stash|reset)')
            )
    );

-- Followed when it is read again.
SELECT 1 FROM next_tool_calls(5) WHERE did(actions, 'read') AND path = hit.path;
