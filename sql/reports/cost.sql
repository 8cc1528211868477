-- summary = "The coach's own cost per pattern: time spent, and tokens added at four characters a token."

WITH runs AS (
    SELECT
        suggestion_type,
        count(*) AS runs,
        count(*) FILTER (failed) AS errors,
        round(avg(elapsed_ms), 2) AS mean_ms,
        round(quantile_disc(elapsed_ms, 0.99), 2) AS p99_ms,
        round(sum(elapsed_ms) / 1000, 2) AS total_seconds
    FROM pattern_runs LEFT JOIN sessions USING (session_id)
    WHERE in_scope(project, ran_at)
    GROUP BY ALL
),

advice AS (
    SELECT suggestion_type, count(*) AS suggestions, sum(ceil(length(message) / 4))::BIGINT AS tokens_added
    FROM coach_suggestions
    WHERE in_scope(project, suggested_at)
    GROUP BY ALL
)

SELECT
    suggestion_type,
    runs,
    errors,
    mean_ms,
    p99_ms,
    total_seconds,
    coalesce(suggestions, 0) AS suggestions,
    if(suggestions IS NULL, 0, tokens_added) AS tokens_added
FROM runs FULL JOIN advice USING (suggestion_type)
ORDER BY total_seconds DESC, suggestion_type;
