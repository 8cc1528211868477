-- Findings of the sessions that have changed. What is at stake grows with the session, so those stay open.
SELECT session_id, agent_id, suggestion_type, status, moment_number, sequence_number, suggested_at, follow_up
FROM store.findings
WHERE session_id IN (SELECT session_id FROM store.sessions WHERE memories IS NULL)
    AND status <> 'deferred' AND follow_up IS NOT NULL AND moment_number IS NOT NULL
    AND (followed IS NULL OR (follow_up ->> 'saves') IS NOT NULL)
ORDER BY suggested_at, suggestion_type;
