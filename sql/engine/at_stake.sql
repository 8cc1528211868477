-- What the findings in `judged` would save if they were followed, from the `savings` that their patterns name.
-- It is an upper bound, and no turn counts twice.
WITH saved_calls AS (
    SELECT thread, savings.sequence_number, arg_min(id, (is_trial, id)) AS id, bool_or(saving = 'gone') AS is_gone
    FROM savings JOIN judged USING (id)
    WHERE saving IN ('merged', 'gone') AND savings.sequence_number > judged.sequence_number
    GROUP BY ALL
),

-- A turn counts only if all its calls are saved.
saved_turns AS (
    SELECT
        min(id) AS id,
        bool_and(is_gone) AS is_gone,
        any_value(session_id) AS session_id,
        any_value(message_id) AS message_id,
        any_value(model) AS model,
        max(called_at) AS called_at,
        max(context_tokens) AS context_tokens
    FROM store.tool_calls LEFT JOIN saved_calls USING (thread, sequence_number)
    WHERE thread IN (SELECT thread FROM saved_calls)
    GROUP BY thread, turn_number
    HAVING count(id) = count(*)
),

-- A merged turn saves its resent context, at the cache-read price. A turn that is gone also saves its output.
turn_gains AS (
    SELECT
        id,
        count(*) AS turns,
        sum(context_tokens + output) AS tokens,
        sum(context_tokens * cache_read_price + output * output_price) / 1e6 AS dollars
    FROM (
        SELECT saved_turns.*, if(is_gone, coalesce(output_tokens, 0), 0) AS output
        FROM saved_turns LEFT JOIN store.model_turns USING (session_id, message_id)
    ) AS turn
    LEFT JOIN store.prices ON prices.model = turn.model
        AND called_at >= valid_from AND called_at < valid_until
        AND context_tokens > above_tokens AND context_tokens <= up_to_tokens
    GROUP BY id
),

asked AS (
    SELECT id, is_trial, moments.*
    FROM judged JOIN store.moments USING (thread, moment_number)
    WHERE id IN (SELECT id FROM savings WHERE saving = 'compacted') AND context_tokens IS NOT NULL
),

responses AS MATERIALIZED (
    SELECT * EXCLUDE (agent_id), coalesce(agent_id, '') AS agent
    FROM store.priced_turns
    WHERE session_id IN (SELECT session_id FROM asked) AND is_turn AND context_tokens > 0
),

-- A compaction keeps the opening context, at most 45,000 tokens, and 30,000 more, as real ones do.
compactions AS (
    SELECT
        id,
        session_id,
        agent,
        model,
        happened_at,
        context_tokens,
        least(opening, 45000) + 30000 AS kept,
        -- A second one in a context drops only what has come since the first.
        greatest(context_tokens - coalesce(lag(context_tokens) OVER in_context, kept), 0) AS dropped,
        coalesce(ends_at, 'infinity') AS ends_at
    FROM (SELECT *, coalesce(agent_id, '') AS agent FROM asked)
    JOIN (SELECT session_id, agent, arg_min(context_tokens, responded_at) AS opening FROM responses GROUP BY ALL)
        USING (session_id, agent)
    LEFT JOIN (
        SELECT thread, context_number - 1 AS context_number, min(happened_at) AS ends_at
        FROM store.moments
        WHERE thread IN (SELECT thread FROM asked)
        GROUP BY ALL
    ) USING (thread, context_number)
    WINDOW in_context AS (PARTITION BY thread, context_number, is_trial ORDER BY moment_number, id)
),

later_responses AS (
    SELECT
        id,
        dropped,
        cache_read_price,
        -- A context that has shrunk by half was compacted or rewound, whether or not the transcript says so.
        min(responses.context_tokens) OVER (PARTITION BY id ORDER BY responded_at) * 2 > compactions.context_tokens
        AND NOT EXISTS (
            FROM saved_turns
            WHERE saved_turns.session_id = responses.session_id AND saved_turns.message_id = responses.message_id
        ) AS counts,
        greatest(responses.context_tokens - kept, 0) AS droppable
    FROM compactions JOIN responses USING (session_id, agent)
    WHERE responded_at > happened_at AND responded_at < ends_at
),

-- It costs one read of the context, a summary of 5,000 tokens, writing the 30,000, and three turns.
compaction_gains AS (
    SELECT
        id,
        coalesce(later.tokens, 0) - (dropped + 4 * kept + 35000) AS tokens,
        (
            coalesce(later.cost, 0)
            - (dropped + 4 * kept) * cache_read_price - 5000 * output_price - 30000 * cache_write_price
        ) / 1e6 AS dollars
    FROM compactions
    LEFT JOIN (
        SELECT id, sum(least(dropped, droppable)) AS tokens, sum(least(dropped, droppable) * cache_read_price) AS cost
        FROM later_responses
        WHERE counts
        GROUP BY id
    ) AS later USING (id)
    LEFT JOIN store.prices ON prices.model = compactions.model
        AND happened_at >= valid_from AND happened_at < valid_until
        AND context_tokens > above_tokens AND context_tokens <= up_to_tokens
)

SELECT id, coalesce(sum(turns), 0)::BIGINT, sum(tokens)::BIGINT, round(sum(dollars), 6)
FROM (FROM turn_gains UNION ALL BY NAME FROM compaction_gains)
GROUP BY id;
