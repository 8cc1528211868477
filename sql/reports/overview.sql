-- summary = "The headline numbers."

WITH counted AS (
    SELECT count(*) AS sessions, count(DISTINCT project) AS projects FROM sessions_in_scope()
),

activity AS (
    SELECT
        count(*) AS calls,
        round(100 * count(*) FILTER (outcome = 'error') / nullif(count(*), 0), 1) AS errors_per_100_calls,
        min(called_at)::DATE AS first_day,
        max(called_at)::DATE AS last_day
    FROM tool_calls
    WHERE in_scope(project, called_at)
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

SELECT * RENAME (followed_count AS followed) FROM counted, activity, advice, spend;
