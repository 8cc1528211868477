-- What reports share. The variables come from the command line; unset, they select everything.

CREATE TEMP MACRO in_scope(project, happened_at) AS
(getvariable('projects') IS NULL OR list_contains(getvariable('projects')::VARCHAR[], project))
AND (getvariable('since') IS NULL OR happened_at >= getvariable('since')::TIMESTAMP)
AND (getvariable('until') IS NULL OR happened_at < getvariable('until')::TIMESTAMP);

CREATE TEMP MACRO slice_of(model, project, host, happened_at) AS CASE getvariable('by')::VARCHAR
    WHEN 'model' THEN coalesce(model, 'unknown')
    WHEN 'project' THEN coalesce(project, 'unknown')
    WHEN 'host' THEN host
    WHEN 'week' THEN strftime(date_trunc('week', happened_at), '%Y-%m-%d')
    ELSE 'all'
END;

-- Every finding with its part in the comparison. A session that heard any advice is no control.
CREATE TEMP MACRO scored_findings() AS TABLE
SELECT * FROM (
    SELECT * EXCLUDE (follow_up) FROM findings
    UNION ALL BY NAME
    SELECT *, 'uncoached' AS status, 0 AS holdout
    FROM baseline_findings
    WHERE session_id NOT IN (SELECT session_id FROM findings WHERE status = 'delivered')
)
WHERE in_scope(project, suggested_at);

-- Follow rate against base rate. An unknown outcome counts on neither side.
CREATE TEMP MACRO follow_rates() AS TABLE
WITH counts AS (
    SELECT
        suggestion_type,
        pattern_version,
        slice_of(model, project, host, suggested_at) AS slice,
        count(*) FILTER (status = 'delivered') AS suggested,
        count(*) FILTER (status = 'delivered' AND found.followed) AS followed_count,
        count(*) FILTER (status = 'delivered' AND NOT found.followed) AS ignored,
        count(*) FILTER (status = 'withheld' AND found.followed) AS withheld_followed,
        count(found.followed) FILTER (status = 'withheld') AS withheld_known,
        count(*) FILTER (status = 'delivered' AND holdout > 0 AND found.followed) AS drawn_followed,
        count(found.followed) FILTER (status = 'delivered' AND holdout > 0) AS drawn_known,
        count(*) FILTER (status = 'uncoached' AND found.followed) AS uncoached_followed,
        count(found.followed) FILTER (status = 'uncoached') AS uncoached_known
    FROM scored_findings() AS found
    WHERE status NOT IN ('trial', 'deferred')
    GROUP BY ALL
),

arms AS (
    SELECT
        *,
        followed_count + ignored AS known,
        -- The holdout is the better control as soon as it has anything to say.
        withheld_known > 0 AND (withheld_known >= 10 OR uncoached_known < 10 + withheld_known) AS is_randomised,
        -- Only advice that could have been withheld is compared with what was.
        if(is_randomised, drawn_followed, followed_count) AS k1,
        if(is_randomised, drawn_known, known) AS n1,
        if(is_randomised, withheld_followed, uncoached_followed) AS k0,
        if(is_randomised, withheld_known, uncoached_known) AS n0
    FROM counts
)

SELECT
    suggestion_type,
    pattern_version,
    slice,
    suggested,
    followed_count AS followed,
    ignored,
    suggested - known AS unknown,
    round(followed_count / nullif(known, 0), 3) AS follow_rate,
    abs(round(wilson(followed_count, known, -1), 3)) AS follow_low,
    round(wilson(followed_count, known, 1), 3) AS follow_high,
    CASE WHEN is_randomised THEN 'randomised' WHEN n0 > 0 THEN 'observational' END AS control,
    n0 AS base_known,
    round(k0 / nullif(n0, 0), 3) AS base_rate,
    abs(round(wilson(k0, n0, -1), 3)) AS base_low,
    round(wilson(k0, n0, 1), 3) AS base_high,
    round(k1 / nullif(n1, 0) - k0 / nullif(n0, 0), 3) AS lift,
    round(newcombe(k1, n1, k0, n0, -1), 3) AS lift_low,
    round(newcombe(k1, n1, k0, n0, 1), 3) AS lift_high,
    CASE
        WHEN least(n1, n0) < 10 THEN 'too few to tell'
        WHEN lift_low > 0 THEN 'helps'
        WHEN lift_high < 0 THEN 'hurts'
        ELSE 'no clear effect'
    END AS reading
FROM arms;

-- Session text inside an instruction: one line, unable to end its code span or a comment.
CREATE TEMP MACRO as_code(text) AS
'`' || regexp_replace(replace(replace(text, '`', ''''), '-->', '-- >'), '[\p{C}\p{Zl}\p{Zp}]+|<!--', ' ', 'g') || '`';
