-- version = 1
-- summary = "An error that an earlier session of this project cleared, and the step that cleared it."
-- priority = 5
-- due = ["failed"]
-- message = "An earlier session in this project met the same error, and it cleared after `{{ fix }}`."
-- plain_message = "This error happened before in this project. `{{ fix }}` fixed it."

WITH calls AS (FROM recent_tool_calls(20))

SELECT fix, error_signature
FROM earlier_fixes()
-- It has been tried just now, or the error itself suggests it.
WHERE NOT EXISTS (FROM calls WHERE contains(bare_command, fix) OR (turns_ago = 0 AND contains(output, fix)))
ORDER BY length(fix), fix, error_signature
LIMIT 1;

-- Followed when that step is run.
SELECT 1 FROM next_tool_calls(3) WHERE contains(bare_command, split_part(hit.fix, ' && ', -1));
