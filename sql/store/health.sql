-- The store's size, the models with no price, and what the coach did in a project's latest live session.
WITH latest AS (
    SELECT arg_max(session_id, ended_at) AS session_id, arg_max(calls, ended_at) AS session_calls
    FROM sessions
    WHERE seen_live AND project = $project
)

SELECT *
FROM
    latest,
    (SELECT count(*) AS sessions, coalesce(sum(calls), 0) AS calls FROM sessions),
    (
        SELECT
            coalesce(arg_max(model, called_at), 'unknown') AS model,
            coalesce(arg_max(mode, called_at), 'free') AS mode
        FROM tool_calls
        WHERE session_id = (SELECT session_id FROM latest) AND agent_id IS NULL
    ),
    (
        SELECT list(model ORDER BY model) AS unpriced_models
        FROM prices
        -- Claude Code files its own notices under a model that uses no tokens.
        WHERE input_price IS NULL AND model IN (SELECT model FROM model_turns WHERE output_tokens > 0)
    ),
    (SELECT count(*) AS runs FROM pattern_runs WHERE session_id = (SELECT session_id FROM latest)),
    (
        SELECT count(*) FILTER (status = 'delivered') AS delivered, count(*) FILTER (status <> 'delivered') AS silent
        FROM findings
        WHERE session_id = (SELECT session_id FROM latest)
    );
