-- version = 1
-- summary = "A commit after code edits, without the lint or test that this project usually runs."
-- priority = 15
-- due = ["commit"]
-- modes = ["implement", "test", "free"]
-- message = "This commit has code edits that `{{ command }}` has not seen. {{ sessions }} earlier sessions in this project ran it; it could run before the push."
-- params = { min_sessions = 2 }

WITH calls AS (FROM recent_tool_calls(100)),

this_commit AS (
    SELECT max(sequence_number) AS committed_at
    FROM calls
    WHERE turns_ago = 0 AND did(actions, 'commit') AND outcome = 'ok'
    -- A hook that checks commits has done the job.
    HAVING count(*) > 0 AND NOT bool_or(coalesce(has_commit_hook, false) OR shows_commit_hook(output))
),

edits AS (
    SELECT min(sequence_number) AS first_edit, max(called_at) AS last_edit_at
    FROM calls, this_commit
    WHERE is_code_edit(actions, outcome, file, file_kind)
        AND sequence_number > (
            SELECT coalesce(max(sequence_number), 0) FROM calls WHERE turns_ago > 0 AND did(actions, 'commit') AND outcome = 'ok'
        )
    HAVING count(*) > 0
)

SELECT action, command, sessions
FROM usual_checks(), edits
WHERE action IN ('lint', 'test')
    AND sessions >= $min_sessions
    AND sessions * 3 >= of_sessions
    AND NOT partial
    AND length(command) <= 80
    AND NOT EXISTS (
        FROM calls
        WHERE (sequence_number >= first_edit AND list_has_any(actions, [action, 'check', 'delegate']))
            OR outside_check_at > last_edit_at
    )
ORDER BY sessions DESC, action, command
LIMIT 1;

-- Followed when that kind of check runs.
SELECT 1 FROM next_tool_calls(4) WHERE list_has_any(actions, [hit.action, 'check']);
