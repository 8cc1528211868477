-- version = 2
-- summary = "Over half of the latest calls failed."
-- priority = 60
-- fresh_for = 0
-- advice = "insight"
-- message = """{{ failures }} of the last {{ calls }} calls failed{% if repeats >= 3 %}, {{ repeats }} of them with "{{ error }}".
--     Finding its cause may be quicker than another variation.
--     {% else %}. One call that checks what the next one relies on may be quicker than another variation.{% endif %}"""
-- plain_message = """{{ failures }} of your last {{ calls }} calls failed{% if repeats >= 3 %} with "{{ error }}"{% endif %}.
--     Finding the cause may be quicker than another try."""
-- instruction = "When several calls fail, find the cause before trying more variations."
-- skip_unless = { at_least = 3, of = ["error"] }
-- params = { min_calls = 5 }

WITH calls AS (
    SELECT
        *,
        outcome = 'error'
        AND error_class IS DISTINCT FROM 'file_not_read'  -- its cause is stated, and is always fixed
        AND NOT (is_check(actions) AND error_class = 'exit_code')  -- a failing check is information
        AND NOT is_an_answer(error_class, output, steps) AS is_mishap
    FROM recent_tool_calls(10)
    WHERE prompts_ago = 0
),

commonest AS (
    SELECT coalesce(max(turns), 0) AS repeats, max((turns, error_signature))[2] AS error
    FROM (
        SELECT error_signature, count(DISTINCT turn_number) AS turns
        FROM calls
        WHERE is_mishap AND error_signature IS NOT NULL
        GROUP BY error_signature
    )
)

SELECT
    count(*) AS calls,
    count(*) FILTER (is_mishap) AS failures,
    any_value(repeats) AS repeats,
    any_value(error) AS error
FROM calls, commonest
HAVING calls >= $min_calls
    AND failures * 2 > calls
    -- Parallel calls fail together, and count as one attempt.
    AND count(DISTINCT turn_number) FILTER (is_mishap) >= 3
    -- A wide batch of guesses, some of which miss, is a cheap way to look around.
    AND count(DISTINCT turn_number) * 2 > calls
    AND min(turns_ago) FILTER (is_mishap) <= 2  -- or it is over
    -- GPT models chain commands, so that any part fails the call. A few unrelated failures are no run of attempts.
    AND (any_value(repeats) >= 3 OR failures >= 5 OR any_value(model) LIKE 'gpt-%' IS NOT true)
    -- Edits that keep failing on one file have advice of their own.
    AND count(path) FILTER (is_mishap AND did(actions, 'edit'))
        = count(DISTINCT path) FILTER (is_mishap AND did(actions, 'edit'));

-- Followed when the next calls mostly succeed.
SELECT 1 FROM next_tool_calls(5) HAVING count(*) FILTER (outcome = 'ok') >= 4;
