-- Drop what was derived from the touched sessions, and from the history that they are part of.
DELETE FROM session_checks WHERE session_id IN (FROM touched);
DELETE FROM session_fixes WHERE session_id IN (FROM touched);

DELETE FROM baseline_sessions
WHERE session_id IN (FROM touched) OR session_id IN (
    SELECT sessions.session_id
    FROM sessions
    JOIN (
        SELECT project, min(started_at) AS started_at FROM sessions WHERE session_id IN (FROM touched) GROUP BY project
    ) AS changed USING (project)
    WHERE sessions.started_at > changed.started_at
);
