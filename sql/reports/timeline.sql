-- summary = "One session's calls with the advice in place: the latest session, or that of --session."

WITH chosen AS (
    SELECT coalesce(getvariable('session')::VARCHAR, arg_max(session_id, (ended_at, session_id))) AS session_id
    FROM sessions
    WHERE calls > 0 AND in_scope(project, started_at)
)

SELECT
    calls.called_at,
    calls.agent_id,
    calls.sequence_number,
    calls.turn_number,
    calls.tool_name,
    left(coalesce(calls.command, calls.search_term, calls.file, calls.path), 100) AS subject,
    calls.outcome,
    advice.message AS advice,
    advice.followed
FROM tool_calls AS calls
LEFT JOIN coach_suggestions AS advice
    ON advice.session_id = calls.session_id
    AND advice.agent_id IS NOT DISTINCT FROM calls.agent_id
    AND advice.tool_use_id = calls.tool_use_id
WHERE calls.session_id = (FROM chosen)
ORDER BY calls.called_at, calls.agent_id, calls.sequence_number, advice.message;
