-- summary = "The checks that a session ran, and whether it committed."
-- sessions = 60

WITH ran AS (
    SELECT called_at, step, unnest(step.actions) AS action
    FROM (
        SELECT called_at, unnest(steps) AS step
        FROM tool_calls
        WHERE list_has_any(actions, ['test', 'lint', 'build', 'format', 'check', 'commit'])
            AND outcome IN ('ok', 'error')
            -- A command that could not even start is no habit to pass on.
            AND coalesce(error_class, '') NOT IN ('command_not_found', 'missing_module', 'file_not_found')
    )
),

forms AS (
    SELECT
        min(called_at) AS learned_at,
        action,
        if(action = 'commit', 'commit', step.name) AS name,
        if(action = 'commit', NULL, step.text) AS command,
        action <> 'commit' AND step.partial AS partial
    FROM ran
    WHERE action IN ('test', 'lint', 'build', 'format', 'check', 'commit')
    GROUP BY ALL
)

-- Each form that was the plainest so far: a session that started in between must not see a later one.
FROM forms
QUALIFY (partial, length(command), command)
    IS NOT DISTINCT FROM min((partial, length(command), command)) OVER (PARTITION BY action, name ORDER BY learned_at);

-- Recalled: each check's plainest form, and how many of the latest 20 sessions that checked or committed ran it.
SELECT
    action,
    name,
    first(command ORDER BY partial, length(command), command) AS command,
    min(partial) AS partial,
    count(DISTINCT session_id) AS sessions,
    any_value(of_sessions) AS of_sessions
FROM (
    SELECT *, max(recency) OVER () AS of_sessions
    FROM (SELECT *, dense_rank() OVER (ORDER BY sessions_ago) AS recency FROM remembered QUALIFY recency <= 20)
)
GROUP BY action, name;
