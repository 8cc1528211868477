-- 95% intervals.

-- Wilson's score interval for k of n.
CREATE TEMP MACRO wilson(k, n, side) AS
(k + 1.920729 + side * 1.959964 * sqrt(k * (n - k) / nullif(n, 0) + 0.960365)) / (n + 3.841459);

-- Newcombe's interval for the difference of two rates, built from their Wilson intervals.
CREATE TEMP MACRO newcombe(k1, n1, k0, n0, side) AS
k1 / nullif(n1, 0) - k0 / nullif(n0, 0) + side * sqrt(
    (wilson(k1, n1, side) - k1 / nullif(n1, 0)) ^ 2 + (wilson(k0, n0, -side) - k0 / nullif(n0, 0)) ^ 2
);

-- Half the width of Welch's interval for the difference of two means. The smaller side sets the degrees of freedom,
-- which errs on the wide side.
CREATE TEMP MACRO welch_margin(variance1, n1, variance0, n0) AS
(1.959964 + 2.4 / nullif(least(n1, n0) - 1, 0)) * sqrt(variance1 / nullif(n1, 0) + variance0 / nullif(n0, 0));

-- Advice that was said against advice that was withheld, per pattern and `slice` of a relation of findings.
-- The draw is per thread, and whether a thread has a second finding depends on what it heard, so only its first counts.
CREATE TEMP MACRO holdout_comparison(source) AS TABLE
WITH firsts AS (
    SELECT *, status = 'delivered' AS was_said
    FROM query_table(source)
    WHERE holdout > 0 AND holdout < 1 AND status IN ('delivered', 'withheld')
    QUALIFY row_number() OVER (PARTITION BY session_id, agent_id, suggestion_type ORDER BY suggested_at) = 1
),

sides AS (
    SELECT
        suggestion_type,
        pattern_version,
        slice,
        was_said,
        count(*) AS threads,
        count(followed) AS known,
        count(*) FILTER (followed) AS followed_count,
        count(turns_at_stake) AS counted,
        avg(turns_at_stake) AS turns,
        var_samp(turns_at_stake) AS turns_variance,
        count(dollars_at_stake) AS priced,
        avg(dollars_at_stake) AS dollars,
        var_samp(dollars_at_stake) AS dollars_variance
    FROM firsts
    GROUP BY ALL
)

SELECT
    suggestion_type,
    pattern_version,
    slice,
    coalesce(heard.threads, 0) AS said,
    coalesce(unheard.threads, 0) AS withheld,
    least(coalesce(heard.known, 0), coalesce(unheard.known, 0)) AS fewest_known,
    heard.followed_count / nullif(heard.known, 0) AS follow_rate,
    unheard.followed_count / nullif(unheard.known, 0) AS withheld_follow_rate,
    newcombe(heard.followed_count, heard.known, unheard.followed_count, unheard.known, -1) AS lift_low,
    newcombe(heard.followed_count, heard.known, unheard.followed_count, unheard.known, 1) AS lift_high,
    heard.turns AS needless_turns,
    unheard.turns AS withheld_needless_turns,
    unheard.turns - heard.turns AS turns_gain,
    welch_margin(heard.turns_variance, heard.counted, unheard.turns_variance, unheard.counted) AS turns_margin,
    unheard.dollars - heard.dollars AS dollars_gain,
    welch_margin(heard.dollars_variance, heard.priced, unheard.dollars_variance, unheard.priced) AS dollars_margin
FROM (FROM sides WHERE was_said) AS heard
FULL JOIN (FROM sides WHERE NOT was_said) AS unheard USING (suggestion_type, pattern_version, slice);
