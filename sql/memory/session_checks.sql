-- summary = "The checks that passed in a session, and whether it committed."
-- sessions = 60

WITH calls AS (
    SELECT
        *,
        did(actions, 'commit') AND NOT is_check(actions) AND shows_commit_hook(output) AS shows_hook,
        last_value(if(did(actions, 'edit') AND file_kind IN ('code', 'test'), file, NULL) IGNORE NULLS)
            OVER (PARTITION BY thread ORDER BY sequence_number) AS last_edited
    FROM tool_calls
    WHERE is_check(actions) OR list_has_any(actions, ['format', 'commit', 'edit'])
),

forms AS (
    SELECT
        min(called_at) AS learned_at,
        action,
        if(action = 'commit', 'commit', step.name) AS name,
        if(action = 'commit', NULL, step.text) AS command,
        action <> 'commit' AND step.partial AS partial,
        if(action = 'commit', NULL, language_of(last_edited)) AS language,
        shows_hook
    FROM (SELECT *, unnest(step.actions) AS action FROM (SELECT *, unnest(steps) AS step FROM calls))
    -- Only a command that passed is known to work here.
    WHERE (shows_hook OR (outcome = 'ok' AND NOT failed))
        AND (list_contains(checks(), action) OR action IN ('format', 'commit'))
        AND action <> 'run'
    GROUP BY ALL
)

-- Each form that was the plainest so far: a session that started in between must not see a later one.
FROM forms
QUALIFY (partial, length(command), command) IS NOT DISTINCT FROM
    min((partial, length(command), command)) OVER (PARTITION BY action, name, language, shows_hook ORDER BY learned_at);

-- Recalled: each check's plainest form, and how many of the latest 20 sessions that checked or committed ran it.
SELECT
    action,
    name,
    first(command ORDER BY partial, length(command), command) AS command,
    min(partial) AS partial,
    count(DISTINCT session_id) AS sessions,
    any_value(of_sessions) AS of_sessions,
    list_sort(list_distinct(list(language))) AS languages,
    coalesce(bool_or(shows_hook), false) AS shows_hook
FROM (
    SELECT *, max(recency) OVER () AS of_sessions
    FROM (SELECT *, dense_rank() OVER (ORDER BY sessions_ago) AS recency FROM remembered QUALIFY recency <= 20)
)
GROUP BY action, name;
