-- summary = "The suggestions that were marked as wrong, the latest mark first."

SELECT
    marked_at, suggestion_type, message, note, status, sessions.project, suggested_at, session_id, marked.agent_id,
    sequence_number
FROM wrong_suggestions AS marked
JOIN sessions USING (session_id)
-- A mark outlasts a backtest's finding, which goes when its pattern is muted or changed.
LEFT JOIN (SELECT * RENAME (agent_id AS agent) FROM scored_findings() WHERE wrong)
    USING (session_id, suggestion_type, suggested_at)
WHERE in_scope(sessions.project, suggested_at)
    AND (status IS NULL OR agent IS NOT DISTINCT FROM marked.agent_id)
    AND (getvariable('pattern') IS NULL OR suggestion_type = getvariable('pattern'))
ORDER BY marked_at DESC, session_id, suggestion_type;
