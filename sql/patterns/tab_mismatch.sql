-- version = 2
-- summary = "A first failed edit that has spaces where the file has tabs, and no clear counterpart there."
-- priority = 11
-- fresh_for = 0
-- trial = true
-- due = ["error"]
-- modes = ["writable"]
-- skip_unless = { at_least = 1, of = ["edit"] }
-- message = "{{ file }} is indented with tabs, and the text given has spaces."

SELECT coalesce(file, path) AS file, path
FROM recent_tool_calls(5)
WHERE turns_ago = 0
    AND error_class = 'edit_not_found'
    AND mismatch IS NULL  -- repeated_edit_failure says exactly how the text differs
    AND coalesce(uses_tabs, path LIKE '%.go')  -- a transcript does not say, but Go is always tabs
    AND regexp_matches(arguments ->> 'old_string', '(?m)^  ');

-- Followed when the next edit of the file works.
SELECT 1
FROM next_tool_calls(3)
WHERE did(actions, 'edit') AND path = hit.path
HAVING arg_min(outcome, sequence_number) = 'ok';
