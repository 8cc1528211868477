-- The checks that each session ran, and whether the session committed.
WITH ran AS (
    SELECT session_id, project, called_at, step, unnest(step.actions) AS action
    FROM (
        SELECT session_id, project, called_at, unnest(steps) AS step
        FROM tool_calls
        WHERE list_has_any(actions, ['test', 'lint', 'build', 'format', 'check', 'commit'])
            AND outcome IN ('ok', 'error')
            -- A command that could not even start is no habit to pass on.
            AND coalesce(error_class, '') NOT IN ('command_not_found', 'missing_module', 'file_not_found')
    )
),

forms AS (
    SELECT
        session_id,
        project,
        min(called_at) AS learned_at,
        action,
        step.name AS name,
        step.text AS command,
        step.partial AS partial
    FROM ran
    WHERE action IN ('test', 'lint', 'build', 'format', 'check') AND project IS NOT NULL
    GROUP BY ALL
)

-- Each form that was the plainest so far: a session that started in between must not see a later one.
FROM forms
QUALIFY (partial, length(command), command) = min((partial, length(command), command))
    OVER (PARTITION BY session_id, project, action, name ORDER BY learned_at)

UNION ALL

SELECT session_id, project, min(called_at), 'commit', 'commit', NULL, false
FROM ran
WHERE action = 'commit' AND project IS NOT NULL
GROUP BY session_id, project
