-- version = 1
-- summary = "Over half of the latest calls failed."
-- priority = 60
-- fresh_for = 0
-- advice = "insight"
-- message = "{{ failures }} of the last {{ calls }} calls failed. They may share a cause, such as the directory, a path or a missing tool, which one check would show."
-- plain_message = "{{ failures }} of your last {{ calls }} calls failed. Checking the directory and the paths may show why."
-- instruction = "When several calls fail, look for a shared cause before trying more variations."
-- skip_unless = { at_least = 3, of = ["error"] }
-- params = { min_calls = 5 }

SELECT count(*) AS calls, count(*) FILTER (outcome = 'error') AS failures
FROM recent_tool_calls(10)
WHERE prompts_ago = 0
    AND outcome IN ('ok', 'error')
    AND error_class IS DISTINCT FROM 'file_not_read'  -- its cause is stated, and is always mended
    -- A failing check is information, not a mishap.
    AND NOT (outcome = 'error' AND list_has_any(actions, ['test', 'lint', 'build', 'check']))
    AND NOT is_an_answer(error_class, output, steps)
HAVING calls >= $min_calls
    AND failures * 2 > calls
    -- Parallel calls fail together, and count as one attempt.
    AND count(DISTINCT turn_number) FILTER (outcome = 'error') >= 3
    -- Edits that keep failing on one file have advice of their own.
    AND count(path) FILTER (outcome = 'error' AND did(actions, 'edit'))
        = count(DISTINCT path) FILTER (outcome = 'error' AND did(actions, 'edit'));

-- Followed when the next calls mostly succeed.
SELECT 1 FROM next_tool_calls(5) HAVING count(*) FILTER (outcome = 'ok') >= 4;
