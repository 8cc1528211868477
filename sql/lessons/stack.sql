-- Each project's topics, from its history and from `manifest_signs`, with a first guess at confidence.
WITH seen AS (
    SELECT project, sign.kind, sign.name, count(*) AS calls, list(DISTINCT session_id) AS sessions
    FROM (
        SELECT project, session_id, unnest(signs_of(file, steps, false, NULL)) AS sign
        FROM tool_calls
        WHERE outcome = 'ok' AND project IS NOT NULL
    )
    WHERE sign.name IS NOT NULL
    GROUP BY ALL
    UNION ALL
    SELECT project, kind, name, 0, [] FROM manifest_signs
),

topics_of AS (
    SELECT DISTINCT topic, names.kind, name
    FROM (SELECT DISTINCT kind, name FROM seen) AS names
    JOIN signals ON names.kind = signals.kind AND shows(names.kind, name, signals.kind, signal)
),

used AS (
    SELECT
        project,
        topic,
        sum(calls)::BIGINT AS calls,
        len(list_distinct(flatten(list(sessions)))) AS sessions,
        bool_or(kind IN ('manifests', 'packages')) AS is_declared
    FROM seen JOIN topics_of USING (kind, name)
    GROUP BY ALL
)

SELECT
    project,
    topic,
    calls,
    -- Use is not mastery, so history alone stops at 7: 3 when only declared, and one more as the sessions double.
    least(7, 3 + floor(log2(1 + sum(sessions) OVER (PARTITION BY topic))))::BIGINT AS confidence
FROM used
-- A file opened in passing is not part of the stack.
QUALIFY is_declared OR (calls >= 2 AND calls * 25 >= max(calls) OVER (PARTITION BY project))
ORDER BY project, calls DESC, topic;
