-- The checks that each session ran, each in its plainest form, and whether the session committed.
WITH ran AS (
    SELECT session_id, project, called_at, failed, step, unnest(step.actions) AS action
    FROM (
        SELECT session_id, project, called_at, failed, unnest(steps) AS step
        FROM tool_calls
        WHERE list_has_any(actions, ['test', 'lint', 'build', 'format', 'check', 'commit'])
            AND outcome IN ('ok', 'error')
            -- A command that could not even start is no habit to pass on.
            AND coalesce(error_class, '') NOT IN ('command_not_found', 'missing_module', 'file_not_found')
    )
)

SELECT
    session_id,
    project,
    min(called_at) AS learned_at,
    action,
    step.name AS name,
    first(step.text ORDER BY step.partial, failed, length(step.text), step.text) AS command,
    bool_and(step.partial) AS partial
FROM ran
WHERE action IN ('test', 'lint', 'build', 'format', 'check') AND project IS NOT NULL
GROUP BY ALL

UNION ALL

SELECT session_id, project, min(called_at), 'commit', 'commit', NULL, false
FROM ran
WHERE action = 'commit' AND project IS NOT NULL
GROUP BY session_id, project
