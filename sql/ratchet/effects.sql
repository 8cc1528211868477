-- For each row of `changes`: the share of sessions that showed its trouble, before and since.
-- Nothing was drawn at random, so whatever else changed at that time is counted too.
WITH compared AS (
    SELECT
        changes.*,
        count(session_id) FILTER (started_at < made_at) AS before,
        count(*) FILTER (started_at < made_at AND shown) AS shown_before,
        count(session_id) FILTER (started_at >= made_at) AS after,
        count(*) FILTER (started_at >= made_at AND shown) AS shown_after
    FROM changes
    LEFT JOIN LATERAL (
        FROM working_sessions AS working
        WHERE working.project = changes.project AND (changes.topic <> 'compaction' OR host = 'claude')
        QUALIFY started_at >= made_at
            OR row_number() OVER (PARTITION BY started_at < made_at ORDER BY sessions_ago) <= 60
    ) AS session ON true
    LEFT JOIN (SELECT session_id, topic, shown FROM troubles) USING (session_id, topic)
    GROUP BY ALL
)

SELECT
    'change' AS kind,
    regexp_replace(coalesce(topic, 'of forgotten sessions'), '^(pattern|stumble) ', '') AS subject,
    project,
    if(text LIKE '- %', text[3:], NULL) AS instruction,
    if(text LIKE '- %', NULL, text) AS setting,
    round(shown_before / nullif(before, 0), 3) AS rate_before,
    round(shown_after / nullif(after, 0), 3) AS rate_after,
    round(newcombe(shown_after, after, shown_before, before, -1), 3) AS change_low,
    round(newcombe(shown_after, after, shown_before, before, 1), 3) AS change_high,
    'observational' AS control,
    CASE
        WHEN topic IS NULL OR least(before, after) < 3 THEN 'too few to tell'
        WHEN change_high < 0 THEN 'rarer'
        WHEN change_low > 0 THEN 'more common'
        ELSE 'no clear change'
    END AS verdict,
    concat(
        format(
            'seen in {} of {} sessions before {} and in {} of {} since',
            shown_before, before, strftime(made_at, '%Y-%m-%d'), shown_after, after
        ),
        format(
            ': {:+.0f} points (95% interval {:+.0f} to {:+.0f})',
            100 * (rate_after - rate_before), 100 * change_low, 100 * change_high
        ),
        '; observational'
    ) AS evidence
FROM compared
ORDER BY project, made_at, subject;
