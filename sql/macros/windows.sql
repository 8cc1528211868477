-- The calls of this thread around the moment. The equi-join matters: joining on the thread alone is a
-- hundred times slower on long sessions.

CREATE TEMP MACRO recent_tool_calls(n) AS TABLE
SELECT
    tool_calls.*,
    wanted.now_call - tool_calls.sequence_number AS calls_ago,
    wanted.now_turn - tool_calls.turn_number AS turns_ago,
    wanted.now_prompt - tool_calls.prompt_number AS prompts_ago
FROM (
    SELECT
        thread,
        sequence_number AS now_call,
        turn_number AS now_turn,
        prompt_number AS now_prompt,
        unnest(range(greatest(sequence_number - n + 1, 1), sequence_number + 1)) AS call
    FROM anchor
) AS wanted
JOIN tool_calls ON tool_calls.thread = wanted.thread AND tool_calls.sequence_number = wanted.call;

CREATE TEMP MACRO next_tool_calls(n) AS TABLE
SELECT
    tool_calls.*,
    tool_calls.sequence_number - wanted.now_call AS calls_later,
    tool_calls.turn_number - wanted.now_turn AS turns_later
FROM (
    SELECT
        thread,
        sequence_number AS now_call,
        turn_number AS now_turn,
        unnest(range(sequence_number + 1, sequence_number + n + 1)) AS call
    FROM anchor
) AS wanted
JOIN tool_calls ON tool_calls.thread = wanted.thread AND tool_calls.sequence_number = wanted.call;
