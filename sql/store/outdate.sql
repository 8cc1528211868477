-- The base rates of the touched sessions are out of date, and so are those of later sessions, which recall them.
DELETE FROM baseline_sessions
WHERE session_id IN (FROM touched) OR session_id IN (
    SELECT sessions.session_id
    FROM sessions
    JOIN (
        SELECT project, min(started_at) AS started_at FROM sessions WHERE session_id IN (FROM touched) GROUP BY project
    ) AS changed USING (project)
    WHERE sessions.started_at > changed.started_at
);
