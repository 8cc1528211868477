-- A session goes whole, also when only some of its calls were in the project.
SELECT session_id, project, calls, ended_at
FROM sessions
WHERE ($session::VARCHAR IS NULL OR session_id = $session)
    AND ($before::TIMESTAMP IS NULL OR ended_at < $before)
    AND (
        $projects::VARCHAR[] IS NULL
        OR list_contains($projects, project)
        OR session_id IN (
            SELECT session_id FROM tool_calls WHERE list_contains($projects, project)
            UNION SELECT session_id FROM moments WHERE list_contains($projects, project)
        )
    );
