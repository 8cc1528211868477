-- summary = "The ratchet's verdict on each pattern, with its evidence."

WITH heard AS (
    SELECT suggestion_type, pattern_version, session_id, agent_id, sequence_number, followed
    FROM scored_findings()
    WHERE status = 'delivered'
),

-- Trouble is two or more failed calls among the next ten.
troubled AS (
    SELECT heard.suggestion_type, heard.session_id, heard.agent_id, true AS had_trouble
    FROM heard
    JOIN (SELECT session_id, agent_id, sequence_number FROM tool_calls WHERE failed) AS failures
        ON failures.session_id = heard.session_id AND failures.agent_id IS NOT DISTINCT FROM heard.agent_id
    WHERE failures.sequence_number BETWEEN heard.sequence_number + 1 AND heard.sequence_number + 10
    GROUP BY ALL
    HAVING count(*) >= 2
),

aftermath AS (
    SELECT
        heard.suggestion_type,
        pattern_version,
        count(DISTINCT heard.session_id) AS sessions,
        count(had_trouble) FILTER (NOT followed) AS ignored_then_trouble,
        count(had_trouble) FILTER (followed) AS followed_then_trouble
    FROM heard
    LEFT JOIN troubled
        ON (troubled.suggestion_type, troubled.session_id, troubled.agent_id)
            IS NOT DISTINCT FROM (heard.suggestion_type, heard.session_id, heard.agent_id)
    GROUP BY ALL
),

live_sessions AS (
    SELECT count(*) FROM sessions WHERE seen_live AND calls > 0 AND in_scope(project, started_at)
),

evidence AS (
    SELECT
        rates.*,
        patterns.instruction,
        followed + ignored AS known,
        coalesce(aftermath.sessions / nullif((FROM live_sessions), 0), 0) AS needed_in,
        ignored_then_trouble,
        followed_then_trouble
    FROM follow_rates() AS rates
    LEFT JOIN aftermath USING (suggestion_type, pattern_version)
    LEFT JOIN patterns USING (suggestion_type)
    -- An older version's record says little about today's file.
    QUALIFY pattern_version = max(pattern_version) OVER (PARTITION BY suggestion_type)
)

SELECT
    suggestion_type AS subject,
    CASE
        WHEN known < 20 THEN 'wait'
        -- The margin keeps a useless pattern out however often this is run.
        WHEN reading = 'helps' AND lift_low >= 0.05 AND follow_rate >= 0.5 AND needed_in >= 0.05 THEN 'promote'
        WHEN follow_high < 0.5
            AND wilson(ignored_then_trouble, ignored, -1)
                > greatest(0.3, coalesce(followed_then_trouble / nullif(followed, 0), 0))
            THEN 'escalate'
        WHEN reading IN ('no clear effect', 'hurts') AND lift_high < 0.15 THEN 'retire'
        ELSE 'wait'
    END AS verdict,
    concat_ws(
        '; ',
        format('followed {} of {}', followed, known),
        if(
            base_rate IS NULL, 'no base rate yet',
            format('base rate {:.0f}% of {} ({})', 100 * base_rate, base_known, control)
        ),
        if(
            reading = 'too few to tell', reading,
            format('lift {:+.0f} points ({:+.0f} to {:+.0f})', 100 * lift, 100 * lift_low, 100 * lift_high)
        ),
        CASE verdict
            WHEN 'promote' THEN format('needed in {:.0f}% of sessions', 100 * needed_in)
            WHEN 'escalate' THEN format('trouble came after {} of {} ignored', ignored_then_trouble, ignored)
        END
    ) AS evidence,
    CASE WHEN verdict = 'promote' THEN instruction END AS instruction,
    pattern_version,
    suggested,
    follow_rate,
    base_rate,
    lift,
    lift_low,
    lift_high,
    control
FROM evidence
ORDER BY list_position(['promote', 'escalate', 'retire', 'wait'], verdict), suggested DESC, subject;
