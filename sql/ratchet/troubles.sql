-- Each trouble that a line or a setting could end, per session. Its `topic` ties a change to the sessions before and
-- after it. `shown` is false where there was too little of it to count.

CREATE TEMP MACRO stumble_name(kind, subject, word) AS CASE kind
    WHEN 'flag' THEN subject || ' ' || word
    WHEN 'task' THEN subject || ' ' || word
    WHEN 'module' THEN subject || ' modules'
    WHEN 'hook' THEN subject || ' hook'
    ELSE subject
END;

CREATE TEMP TABLE working_sessions AS
SELECT
    project, session_id, host, started_at,
    row_number() OVER (PARTITION BY project ORDER BY started_at DESC, session_id) AS sessions_ago
FROM sessions
WHERE calls > 0 AND project IS NOT NULL AND in_scope(project, started_at);

CREATE TEMP TABLE troubles AS
WITH habits AS (
    SELECT session_id, 'pattern ' || habit AS topic, count(*) AS turns, sum(dollars) AS dollars, turns >= 3 AS shown
    FROM needless_turns()
    GROUP BY session_id, habit
),

found AS (
    FROM habits

    UNION ALL BY NAME

    SELECT
        session_id, 'stumble ' || stumble_name(kind, subject, word) AS topic,
        count(*) FILTER (is_gone) AS turns, sum(dollars) AS dollars, true AS shown
    FROM stumble_turns()
    GROUP BY ALL

    UNION ALL BY NAME

    SELECT session_id, 'polling' AS topic, sum(turns) AS turns, sum(dollars) AS dollars, sum(turns) >= 5 AS shown
    FROM polled_jobs()
    GROUP BY session_id

    UNION ALL BY NAME

    -- Claude Code compacts some 30,000 tokens before its window is full.
    SELECT
        session_id, 'compaction' AS topic, sum(tokens) AS tokens, sum(dollars) AS dollars,
        max(peak_tokens) > ${tokens} AS shown
    FROM large_contexts(${tokens} - 30000)
    WHERE host = 'claude'
    GROUP BY ALL

    UNION ALL BY NAME

    SELECT DISTINCT session_id, 'error ' || error_signature AS topic, true AS shown
    FROM tool_calls SEMI JOIN session_fixes USING (project, error_signature)

    UNION ALL BY NAME

    SELECT session_id, 'commit without ' || checks.action AS topic, true AS shown
    FROM session_checks, (VALUES ('test'), ('lint')) AS checks (action)
    GROUP BY session_id, checks.action
    HAVING bool_or(session_checks.action = 'commit') AND NOT bool_or(session_checks.action IN (checks.action, 'check'))

    UNION ALL BY NAME

    SELECT DISTINCT session_id, 'pattern ' || suggestion_type AS topic, true AS shown
    FROM scored_findings()
    WHERE topic NOT IN (SELECT topic FROM habits)
)

FROM found JOIN working_sessions USING (session_id);
