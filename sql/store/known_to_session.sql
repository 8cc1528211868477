-- The rows of one memory that a session could recall, for a case that is made from it.
WITH earlier AS (
    FROM memories JOIN (SELECT project, started_at FROM sessions WHERE session_id = $session) USING (project)
    WHERE digest = $digest AND learned_at < started_at
)

SELECT sessions_ago, content
FROM earlier
JOIN (
    SELECT session_id, row_number() OVER (ORDER BY learned_at DESC, session_id DESC) AS sessions_ago
    FROM earlier
    WHERE content IS NULL
) USING (session_id)
WHERE content IS NOT NULL AND sessions_ago <= $sessions
ORDER BY ALL;
