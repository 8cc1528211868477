-- summary = "The headline numbers."

WITH activity AS (
    SELECT
        count(DISTINCT session_id) AS sessions,
        count(DISTINCT project) AS projects,
        coalesce(sum(own_calls), 0)::BIGINT AS calls,
        round(100 * sum(errors) / calls, 1) AS errors_per_100_calls,
        min(first_at)::DATE AS first_day,
        max(last_at)::DATE AS last_day
    FROM (
        SELECT
            session_id, project, count(*) AS own_calls, count(*) FILTER (outcome = 'error') AS errors,
            min(called_at) AS first_at, max(called_at) AS last_at
        FROM tool_calls
        WHERE in_scope(project, called_at)
        GROUP BY ALL
    )
),

advice AS (
    SELECT
        count(*) FILTER (status = 'delivered') AS suggested,
        count(followed) FILTER (status = 'delivered') AS known,
        count(*) FILTER (status = 'delivered' AND followed) AS followed_count,
        count(*) FILTER (status = 'withheld') AS withheld,
        count(*) FILTER (status = 'uncoached') AS would_have_suggested,
        count(*) FILTER (found.wrong) AS wrong
    FROM scored_findings() AS found
),

spend AS (
    SELECT round(sum(dollars), 2) AS dollars FROM turns_in_scope()
)

SELECT * RENAME (followed_count AS followed) FROM activity, advice, spend;
