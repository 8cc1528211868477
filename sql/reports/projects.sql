-- summary = "Each project's sessions, spend at list prices, and advice."

WITH activity AS (
    SELECT project, count(*) AS sessions, sum(calls)::BIGINT AS calls, max(ended_at) AS last_seen
    FROM sessions_in_scope()
    GROUP BY ALL
),

spend AS (
    SELECT project, sum(dollars) AS spent FROM turns_in_scope() GROUP BY ALL
),

advice AS (
    SELECT
        project,
        count(*) FILTER (status = 'delivered') AS suggested,
        count(*) FILTER (status = 'uncoached') AS would_have_suggested
    FROM scored_findings()
    GROUP BY ALL
)

SELECT
    project_name(activity.project) AS name,
    activity.project,
    sessions,
    calls,
    round(spent, 2) AS dollars,
    round(spent / nullif(sum(spent) OVER (), 0), 6) AS share,
    coalesce(suggested, 0) AS suggested,
    coalesce(would_have_suggested, 0) AS would_have_suggested,
    last_seen
FROM activity
LEFT JOIN spend ON spend.project IS NOT DISTINCT FROM activity.project
LEFT JOIN advice ON advice.project IS NOT DISTINCT FROM activity.project
ORDER BY dollars DESC NULLS LAST, calls DESC, name;
