-- A fork's transcript holds copies of these under another session, so they are banned by their own ids.
INSERT INTO forgotten
SELECT 'event', event_id, NULL FROM hook_events WHERE origin = 'import' AND session_id IN (FROM doomed)
UNION ALL
SELECT 'event', turn_id, NULL FROM model_turns WHERE session_id IN (FROM doomed);

-- Base rates drew on what these sessions had learnt.
DELETE FROM baseline_sessions
WHERE session_id IN (
    SELECT session_id FROM sessions WHERE project IN (SELECT project FROM sessions WHERE session_id IN (FROM doomed))
);

DELETE FROM baseline_findings WHERE session_id NOT IN (SELECT session_id FROM baseline_sessions);
