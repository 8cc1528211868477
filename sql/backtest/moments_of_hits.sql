SELECT
    thread, sequence_number, turn_number, situation,
    session_id, agent_id, tool_use_id, model, project, host, called_at AS suggested_at, offers
FROM (SELECT unnest(from_json($1, '[{"thread": "BIGINT", "sequence_number": "BIGINT"}]'), max_depth := 2))
JOIN (SELECT thread, sequence_number, situation FROM moments) USING (thread, sequence_number)
JOIN store.tool_calls USING (thread, sequence_number)
ORDER BY thread, sequence_number;
