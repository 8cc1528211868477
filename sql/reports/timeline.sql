-- summary = "One session's calls with the advice in place: the latest session, or that of --session."

WITH advice AS (
    SELECT *, said.moment AS said_at FROM coach_suggestions AS said WHERE session_id = chosen_session()
),

after_calls AS (
    SELECT agent_id, tool_use_id, string_agg(message, ' ' ORDER BY message) AS advice, bool_and(followed) AS followed
    FROM advice
    WHERE said_at = 'after_turn'
    GROUP BY ALL
)

SELECT
    called_at, calls.agent_id, sequence_number, turn_number, tool_name,
    left(coalesce(command, search_term, file, path), 100) AS subject, outcome, after_calls.advice, followed
FROM tool_calls AS calls
LEFT JOIN after_calls
    ON after_calls.agent_id IS NOT DISTINCT FROM calls.agent_id AND after_calls.tool_use_id = calls.tool_use_id
WHERE session_id = chosen_session()

-- Advice at a start, a prompt or a stop has a row of its own.
UNION ALL BY NAME
SELECT suggested_at AS called_at, agent_id, sequence_number, said_at AS subject, message AS advice, followed
FROM advice
WHERE said_at <> 'after_turn'

ORDER BY called_at, agent_id, sequence_number, tool_name NULLS LAST, advice;
