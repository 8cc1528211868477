-- version = 1
-- summary = "The same call with the same result four times, or a cycle of up to five calls three times."
-- priority = 35
-- fresh_for = 0
-- due = ["repeat"]
-- skip_unless = { at_least = 3, of = ["repeat"] }
-- message = """{% if length == 1 %}The same {{ tool_name }} call gave the same result {{ times }} times running.
--     {% else %}The same {{ length }} calls have gone round {{ times }} times with the same results.{% endif %}
--     Something has to change first: the input, or the approach."""
-- instruction = "When a call gives the same result twice, change something before trying it again."

WITH latest AS (
    SELECT
        list((tool_name, input_hash, output_hash) ORDER BY calls_ago) AS calls,
        list(turn_number ORDER BY calls_ago) AS turns,
        list(called_at ORDER BY calls_ago) AS times,
        -- Polling repeats on purpose, and a refusal is the person's doing.
        coalesce(
            min(calls_ago) FILTER (
                did(actions, 'poll') OR outcome IN ('denied', 'cancelled') OR (did(actions, 'read') AND file IS NULL)
                -- A success may be one more step each time: a key pressed, a stash dropped, a flaky test tried.
                OR (NOT failed AND (
                    actions = [] OR did(actions, 'test') OR list_contains([step.actions FOR step IN steps], [])
                    OR (did(actions, 'git') AND NOT regexp_matches(bare_command, '^git (diff|log|show)'))
                ))
            ),
            count(*)
        ) AS usable
    FROM recent_tool_calls(15)
    WHERE prompts_ago = 0
)

SELECT length, rounds AS times, calls[1][1] AS tool_name, [call[2] FOR call IN calls[:length]] AS inputs
FROM latest, (VALUES (1, 4), (2, 3), (3, 3), (4, 3), (5, 3)) AS cycles (length, rounds)
WHERE usable >= length * rounds
    AND calls[:length * (rounds - 1)] = calls[length + 1:length * rounds]
    AND turns[1] - turns[length * rounds] >= rounds - 1
    -- Minutes between successful rounds mean waiting for something.
    AND times[1] - times[length * rounds] < INTERVAL 45 SECONDS * (length * rounds - 1);

-- Followed when the next calls are new ones.
SELECT 1 FROM next_tool_calls(2) HAVING count(*) > 0 AND NOT bool_or(list_contains(hit.inputs, input_hash));
