-- Every stored session as `recalling`, once for each project that it worked in.
SELECT session_id, worked.project, started_at, coalesce(errors, []) AS errors
FROM (
    SELECT session_id, project, list(DISTINCT error_signature) FILTER (error_signature IS NOT NULL) AS errors
    FROM tool_calls
    GROUP BY ALL
) AS worked
JOIN sessions USING (session_id)
