-- Sessions that heard no advice, with the setup that their baseline findings were made under.
SELECT project, root, setup, list((session_id, ended_at))
FROM sessions LEFT JOIN baseline_sessions USING (session_id)
WHERE calls > 0 AND session_id NOT IN (SELECT session_id FROM coach_suggestions)
GROUP BY ALL
