-- version = 2
-- summary = "A path from the project's root was not found, because an earlier cd left the shell in that folder."
-- priority = 8
-- fresh_for = 0
-- due = ["failed"]
-- message = "The shell is still in {{ left_in }}/ after an earlier cd, so paths from the project's root are not found. A cd back to the root would fix that and the commands to come."
-- instruction = "The shell keeps its directory between calls: use absolute paths, or put a cd in a subshell."

SELECT folder AS left_in
FROM recent_tool_calls(4)
WHERE turns_ago = 0
    AND failed
    AND did(actions, 'shell')
    AND regexp_matches(error_signature, '(?i)no such file|not found|did not match|cannot (find|access|open)')
    -- The error names a relative path that starts with the very folder the shell is in.
    AND regexp_matches(output, '(^|[\s''"`])' || regexp_escape(folder) || '(/|: |\s*$|\n)')
    AND contains(command, folder)
    -- After a cd of its own to another place, the folder that the command began in is not the cause.
    AND NOT regexp_matches(command, '\b(cd|pushd|git -C) +["'']?([/~$]|\.\.|\w:)')
    AND error_class IS DISTINCT FROM 'command_not_found'
    AND NOT contains(error_signature, 'command not found')
    -- A session may also begin in a subfolder.
    AND EXISTS (
        FROM recent_tool_calls(60) AS earlier
        WHERE earlier.turns_ago > 0 AND (earlier.folder IS NULL OR regexp_matches(earlier.command, '\bcd '))
    );

-- Followed when the shell is back at the root.
SELECT 1 FROM next_tool_calls(3) WHERE did(actions, 'shell') AND folder IS NULL;

-- At stake: the next turns, while they only find out where the shell is or fail in the same way.
SELECT sequence_number, 'gone' AS saving
FROM next_tool_calls(4)
QUALIFY bool_and(
    (
        folder = hit.left_in
        AND (regexp_matches(command, '^(pwd|git status)') OR (failed AND contains(command, folder)))
    ) IS true
) OVER (ORDER BY sequence_number);
