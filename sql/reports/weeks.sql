-- summary = "Calls, errors, advice and spend, week by week."

WITH activity AS (
    SELECT date_trunc('week', called_at)::DATE AS week, count(*) AS calls, count(*) FILTER (outcome = 'error') AS errors
    FROM tool_calls
    WHERE in_scope(project, called_at)
    GROUP BY ALL
),

advice AS (
    SELECT
        date_trunc('week', suggested_at)::DATE AS week,
        count(*) FILTER (status = 'delivered') AS suggested,
        count(*) FILTER (status = 'delivered' AND followed) AS followed,
        count(*) FILTER (status = 'uncoached') AS would_have_suggested
    FROM scored_findings()
    GROUP BY ALL
),

spend AS (
    SELECT date_trunc('week', responded_at)::DATE AS week, round(sum(dollars), 2) AS dollars
    FROM turns_in_scope()
    GROUP BY ALL
)

SELECT
    week,
    coalesce(calls, 0) AS calls,
    round(100 * errors / activity.calls, 2) AS errors_per_100_calls,
    coalesce(suggested, 0) AS suggested,
    coalesce(followed, 0) AS followed,
    coalesce(would_have_suggested, 0) AS would_have_suggested,
    dollars
FROM activity FULL JOIN advice USING (week) FULL JOIN spend USING (week)
WHERE week IS NOT NULL
ORDER BY week;
