-- The base rate is how often the advised thing happened with no coach, among the cases whose outcome is known.
SELECT
    pattern AS suggestion_type,
    count(DISTINCT session_id) AS sessions,
    count(session_id) AS suggestions,
    round(100 * count(session_id) / nullif($calls, 0), 3) AS per_100_calls,
    sum(turns_at_stake)::BIGINT AS turns_at_stake,
    sum(tokens_at_stake)::BIGINT AS tokens_at_stake,
    round(sum(dollars_at_stake), 2) AS dollars_at_stake,
    count(followed) AS known,
    round(avg(followed::INTEGER), 2) AS base_rate,
    coalesce(bool_or(trial), false) AS trial
FROM unnest($patterns::VARCHAR[]) AS patterns (pattern)
LEFT JOIN found ON found.suggestion_type = pattern
GROUP BY pattern
ORDER BY trial, sum(found.dollars_at_stake) DESC NULLS LAST, suggestions DESC, pattern;
