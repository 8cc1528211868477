-- version = 1
-- summary = "An error that an earlier session of this project cleared, and the step that cleared it."
-- priority = 5
-- fresh_for = 0
-- due = ["failed"]
-- message = "An earlier session in this project met the same error, and it cleared after `{{ fix }}`."
-- plain_message = "This error happened before in this project. `{{ fix }}` fixed it."

SELECT fix, error_signature
FROM (
    -- Where different steps have cleared it, the error has several causes and its text does not say which.
    SELECT error_signature, first(fix ORDER BY length(fix), fix) AS fix, list(fix) AS fixes
    FROM earlier_fixes()
    GROUP BY error_signature
) AS known
WHERE list_bool_and([contains(other, known.fix) FOR other IN fixes])
    -- It has been tried just now, or the error itself suggests it.
    AND NOT EXISTS (
        FROM recent_tool_calls(10)
        WHERE contains(bare_command, known.fix) OR (turns_ago = 0 AND contains(output, known.fix))
    );

-- Followed when that step is run.
SELECT 1 FROM next_tool_calls(3) 
WHERE contains(
    coalesce(bare_command, CASE WHEN did(actions, 'edit') THEN 'edit ' || file END),
    split_part(hit.fix, ' && ', -1)
);
