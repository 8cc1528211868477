-- The moments that pacing has to look at, from `looked_at`, with any hits there.
SELECT
    thread, situation, listeners, found.hits,
    session_id, agent_id, sequence_number, turn_number, tool_use_id, model, project, host, happened_at AS suggested_at,
    moment, moment_number, prompt_number, context_number, context_tokens
FROM situated_moments
SEMI JOIN (${looked_at}) USING (thread, moment_number)
LEFT JOIN (
    SELECT thread, moment_number, list((part, hit, hit_type, is_new)) AS hits FROM hits GROUP BY ALL
) AS found USING (thread, moment_number)
ORDER BY thread, moment_number
