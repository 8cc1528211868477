-- What reports share. The variables come from the command line; unset, they select everything.

CREATE TEMP MACRO in_scope(project, happened_at) AS
(getvariable('projects') IS NULL OR list_contains(getvariable('projects')::VARCHAR[], project))
AND (getvariable('since') IS NULL OR happened_at >= getvariable('since')::TIMESTAMP)
AND (getvariable('until') IS NULL OR happened_at < getvariable('until')::TIMESTAMP);

CREATE TEMP MACRO sessions_in_scope() AS TABLE
FROM sessions WHERE calls + prompts > 0 AND (in_scope(project, started_at) OR in_scope(project, ended_at));

CREATE TEMP MACRO turns_in_scope() AS TABLE
SELECT model_turns.*, project FROM model_turns JOIN sessions USING (session_id) WHERE in_scope(project, responded_at);

CREATE TEMP MACRO has_search(text) AS regexp_matches(text, regexp_escape(getvariable('search')::VARCHAR), 'i');

CREATE TEMP MACRO plain_slice(model, project, host, happened_at) AS CASE getvariable('by')::VARCHAR
    WHEN 'model' THEN coalesce(model, 'unknown')
    WHEN 'project' THEN coalesce(project, 'unknown')
    WHEN 'host' THEN host
    WHEN 'week' THEN strftime(date_trunc('week', happened_at), '%Y-%m-%d')
    ELSE 'all'
END;

CREATE TEMP MACRO slice_of
(model, project, host, happened_at) AS if(
    getvariable('by') = 'label', error('for --by label, give slice_of() the session_id as a fifth argument'),
    plain_slice(model, project, host, happened_at)
),
(model, project, host, happened_at, session) AS if(
    getvariable('by') = 'label',
    coalesce((
        SELECT any_value(whose)
        FROM (SELECT session_id AS labelled, label AS whose FROM sessions WHERE getvariable('by') = 'label')
        WHERE labelled = session
    ), 'no label'),
    plain_slice(model, project, host, happened_at)
);

-- Every finding with its part in the comparison. A deferred one has a second row if it was ever said.
-- A session that heard any advice is no control, and what was withheld is not counted again in the backtest.
CREATE TEMP MACRO scored_findings() AS TABLE
WITH live AS (
    SELECT * EXCLUDE (follow_up) FROM findings WHERE status <> 'deferred'
),

uncoached AS (
    SELECT *, 'uncoached' AS status, 0 AS holdout
    FROM baseline_findings
    ANTI JOIN (FROM findings WHERE status = 'delivered') USING (session_id)
    ANTI JOIN (FROM findings WHERE status = 'withheld') USING (session_id, suggestion_type)
)

SELECT found.*, marked.marked_at IS NOT NULL AS wrong
FROM (FROM live UNION ALL BY NAME FROM uncoached) AS found
LEFT JOIN wrong_suggestions AS marked
    ON marked.session_id = found.session_id AND marked.agent_id IS NOT DISTINCT FROM found.agent_id
    AND marked.suggestion_type = found.suggestion_type AND marked.suggested_at = found.suggested_at
WHERE in_scope(found.project, found.suggested_at);

-- Follow rate against base rate. An unknown outcome counts on neither side.
CREATE TEMP MACRO follow_rates() AS TABLE
WITH found AS (
    SELECT
        suggestion_type, pattern_version, status, holdout, followed AS was_done, wrong, dollars_at_stake,
        slice_of(model, project, host, suggested_at, session_id) AS slice,
        -- Repeats to one agent are not independent, so only its first finding is compared.
        row_number() OVER (
            PARTITION BY session_id, agent_id, suggestion_type, pattern_version, status, holdout > 0
            ORDER BY suggested_at, sequence_number
        ) = 1 AND was_done IS NOT NULL AS is_compared
    FROM scored_findings()
    WHERE status <> 'trial'
),

counts AS (
    SELECT
        suggestion_type,
        pattern_version,
        slice,
        count(*) FILTER (status = 'delivered') AS suggested,
        count(*) FILTER (status = 'delivered' AND was_done) AS followed,
        count(*) FILTER (status = 'delivered' AND NOT was_done) AS ignored,
        count(*) FILTER (status = 'withheld') AS withheld,
        count(*) FILTER (status = 'uncoached') AS would_have_suggested,
        count(*) FILTER (found.wrong) AS wrong,
        round(sum(found.dollars_at_stake), 2) AS dollars_at_stake,
        list(was_done) FILTER (is_compared AND status = 'delivered') AS if_delivered,
        list(was_done) FILTER (is_compared AND status = 'delivered' AND holdout > 0) AS if_drawn,
        list(was_done) FILTER (is_compared AND status = 'withheld') AS if_withheld,
        list(was_done) FILTER (is_compared AND status = 'uncoached') AS if_uncoached
    FROM found
    GROUP BY ALL
),

arms AS (
    SELECT
        *,
        -- The holdout is the better control as soon as it has anything to say.
        coalesce(len(if_withheld) >= 10 OR (len(if_withheld) > 0 AND coalesce(len(if_uncoached), 0) < 10), false)
            AS is_randomised,
        -- Only advice that could have been withheld is compared with what was.
        coalesce(if(is_randomised, if_drawn, if_delivered), [])::INTEGER[] AS advised,
        coalesce(if(is_randomised, if_withheld, if_uncoached), [])::INTEGER[] AS unadvised
    FROM counts
),

totals AS (
    SELECT
        *, followed + ignored AS known,
        list_sum(advised)::BIGINT AS k1, len(advised) AS n1, list_sum(unadvised)::BIGINT AS k0, len(unadvised) AS n0
    FROM arms
)

SELECT
    suggestion_type,
    pattern_version,
    slice,
    suggested,
    followed,
    ignored,
    suggested - known AS unknown,
    round(followed / nullif(known, 0), 3) AS follow_rate,
    abs(round(wilson(followed, known, -1), 3)) AS follow_low,
    round(wilson(followed, known, 1), 3) AS follow_high,
    CASE WHEN is_randomised THEN 'randomised' WHEN n0 > 0 THEN 'observational' END AS control,
    n0 AS base_known,
    round(k0 / n0, 3) AS base_rate,
    abs(round(wilson(k0, n0, -1), 3)) AS base_low,
    round(wilson(k0, n0, 1), 3) AS base_high,
    round(k1 / n1 - k0 / n0, 3) AS lift,
    round(newcombe(k1, n1, k0, n0, -1), 3) AS lift_low,
    round(newcombe(k1, n1, k0, n0, 1), 3) AS lift_high,
    CASE
        WHEN least(n1, n0) < 10 THEN 'too few to tell'
        WHEN lift_low > 0 THEN 'helps'
        WHEN lift_high < 0 THEN 'hurts'
        ELSE 'no clear effect'
    END AS reading,
    n1 AS compared_known,
    round(k1 / n1, 3) AS compared_rate,
    abs(round(wilson(k1, n1, -1), 3)) AS compared_low,
    round(wilson(k1, n1, 1), 3) AS compared_high,
    withheld,
    would_have_suggested,
    wrong,
    dollars_at_stake
FROM totals;

-- The session of --session, or else the latest.
CREATE TEMP MACRO chosen_session() AS coalesce(
    getvariable('session')::VARCHAR,
    (SELECT arg_max(session_id, (ended_at, session_id)) FROM sessions WHERE calls > 0 AND in_scope(project, started_at))
);

-- Session text inside an instruction: one line, unable to end its code span or a comment.
CREATE TEMP MACRO as_code(text) AS
'`' || regexp_replace(replace(replace(text, '`', ''''), '-->', '-- >'), '[\p{C}\p{Zl}\p{Zp}]+|<!--', ' ', 'g') || '`';
