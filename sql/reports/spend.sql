-- summary = "What each project cost at list prices, and the tokens of models that have no price."

WITH by_model AS (
    SELECT
        session_id,
        model,
        sum(dollars) AS dollars,
        sum(input_tokens + cache_write_tokens + cache_read_tokens + output_tokens) AS tokens,
        list(DISTINCT epoch_ms(responded_at) // 300000) AS slots,
        min(responded_at) AS first_at,
        max(responded_at) AS last_at
    FROM model_turns JOIN sessions USING (session_id)
    WHERE in_scope(project, responded_at)
    GROUP BY ALL
),

-- A host that reports no tokens still has sessions.
by_session AS (
    SELECT
        project,
        -- A client's warm-up requests cost money, but are no session of the person's.
        any_value(calls + prompts > 0) AS is_listed,
        sum(dollars) AS dollars,
        sum(tokens) AS tokens,
        sum(tokens) FILTER (dollars IS NULL) AS unpriced_tokens,
        list(coalesce(model, 'unknown')) FILTER (dollars IS NULL AND tokens > 0) AS unpriced_models,
        -- Working time is the five-minute slots in which a model answered.
        list_unique(flatten(list(slots))) / 12 AS hours,
        coalesce(min(first_at), started_at) AS first_at,
        coalesce(max(last_at), ended_at) AS last_at
    FROM sessions LEFT JOIN by_model USING (session_id)
    WHERE tokens > 0 OR (calls + prompts > 0 AND in_scope(project, started_at))
    GROUP BY project, session_id, started_at, ended_at
)

SELECT
    project,
    project_name(project) AS project_name,
    count(*) FILTER (is_listed) AS sessions,
    round(sum(dollars), 6) AS dollars,
    coalesce(sum(tokens), 0)::BIGINT AS tokens,
    round(sum(hours), 2) AS hours,
    coalesce(sum(unpriced_tokens), 0)::BIGINT AS unpriced_tokens,
    list_sort(list_distinct(flatten(list(unpriced_models)))) AS unpriced_models,
    min(first_at) AS first_at,
    max(last_at) AS last_at
FROM by_session
GROUP BY project
ORDER BY sum(dollars) DESC NULLS LAST, sum(tokens) DESC, project;
