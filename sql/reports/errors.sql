-- summary = "Errors that recur, and what the turns that they wasted cost."

WITH failures AS MATERIALIZED (
    SELECT
        session_id,
        thread,
        turn_number,
        sequence_number,
        message_id,
        slice_of(model, project, host, called_at, session_id) AS slice,
        tool_name,
        coalesce(error_class, 'hidden_by_pipe') AS error_class,
        -- The host's own errors differ only in the text that they quote, so their class names them.
        coalesce(
            CASE WHEN list_contains(actions, 'shell') OR error_class = 'other' THEN error_signature END,
            steps[-1].name || ' failed',
            replace(error_class, '_', ' ')
        ) AS error
    FROM tool_calls
    WHERE failed AND in_scope(project, called_at)
),

-- A turn is wasted if all its calls failed, and is charged to the first. It costs its output, and its context at the
-- cache-read price. What it wrote to the cache would have been written by the next turn anyway.
wasted AS (
    SELECT
        thread,
        sequence_number,
        true AS is_wasted,
        output_tokens,
        context_tokens,
        (context_tokens * cache_read_price + output_tokens * output_price) / 1e6 AS dollars
    FROM (
        SELECT
            thread, min(sequence_number) AS sequence_number,
            any_value(session_id) AS session_id, any_value(message_id) AS message_id
        FROM failures ANTI JOIN (FROM tool_calls WHERE NOT failed) USING (thread, turn_number)
        GROUP BY thread, turn_number
    )
    LEFT JOIN priced_turns USING (session_id, message_id)
)

SELECT
    slice,
    tool_name,
    error,
    min(error_class) AS error_class,
    count(*) AS times,
    count(DISTINCT session_id) AS sessions,
    count(is_wasted) AS turns,
    sum(output_tokens)::BIGINT AS tokens,
    sum(context_tokens)::BIGINT AS cache_read_tokens,
    round(sum(dollars), 4) AS dollars_at_stake,
    count(*) OVER () AS of_all
FROM failures LEFT JOIN wasted USING (thread, sequence_number)
GROUP BY slice, tool_name, error
HAVING times > 1
ORDER BY sessions DESC, times DESC, slice, tool_name, error
LIMIT 50;
