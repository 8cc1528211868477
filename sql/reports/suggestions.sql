-- summary = "The latest suggestions: those given, and those that uncoached sessions would have had."

SELECT suggested_at, suggestion_type, status, message, followed, project, model, session_id, agent_id, sequence_number
FROM scored_findings()
WHERE status IN ('delivered', 'uncoached')
ORDER BY suggested_at DESC, session_id, agent_id, sequence_number
LIMIT 100;
