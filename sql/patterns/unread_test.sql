-- version = 2
-- summary = "Repeated edits of a source file whose test file was neither read nor run."
-- priority = 130
-- fresh_for = 1
-- advice = "insight"
-- modes = ["implement", "free"]
-- message = "{{ file }} has been edited {{ edits }} times, and its tests in {{ test_file }} have been neither read nor run. They show what it is expected to do."
-- instruction = "Before changing a source file much, read its tests."
-- skip_unless = { at_least = "min_turns", of = ["edit"], none_of = ["test", "check", "delegate"] }
-- params = { min_turns = 3 }

WITH calls AS (FROM thread_calls()),

edited AS (
    SELECT file, test_file, count(*) AS edits
    FROM calls
    WHERE test_file IS NOT NULL AND outcome = 'ok' AND prompts_ago = 0 AND changed_lines IS DISTINCT FROM 0
    GROUP BY ALL
    HAVING count(DISTINCT turn_number) >= $min_turns AND min(turns_ago) < 5
)

SELECT file, test_file, edits
FROM edited
WHERE (
    SELECT arg_max(open_todos, sequence_number) = 0  -- or the tests may be a later item
        AND NOT bool_or(list_has_any(actions, ['test', 'check', 'delegate']))
        AND NOT bool_or(contains(concat(path, ' ', command), parse_filename(edited.test_file)))
        AND NOT bool_or(did(actions, 'read') AND regexp_matches(coalesce(command, ''), '(test|spec)\S*\*'))
    FROM calls
);

-- Followed when it is read or run.
SELECT 1 FROM next_tool_calls(5) WHERE did(actions, 'test') OR file = hit.test_file;
