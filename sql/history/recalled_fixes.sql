-- For each session in `recalling`: the fixes that its project knew before it began.
-- A backtest knows which errors a session will meet, and passes them to keep this small.
WITH first_learnt AS (
    SELECT project, error_signature, failed_command, fix, min(learned_at) AS learned_at
    FROM session_fixes
    GROUP BY ALL
)

SELECT recalling.session_id, project, error_signature, failed_command, fix
FROM recalling JOIN first_learnt USING (project)
WHERE learned_at < recalling.started_at
    AND (recalling.errors IS NULL OR list_contains(recalling.errors, error_signature))
