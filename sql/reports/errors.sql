-- summary = "Errors that recur, and the turns and tokens spent on the calls that met them."

WITH failures AS (
    SELECT
        session_id,
        thread,
        turn_number,
        message_id,
        slice_of(model, project, host, called_at) AS slice,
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

turns AS (
    SELECT
        slice, tool_name, error, session_id, thread, turn_number,
        min(error_class) AS error_class, any_value(message_id) AS message_id, count(*) AS calls
    FROM failures
    GROUP BY ALL
)

SELECT
    slice,
    tool_name,
    error,
    min(error_class) AS error_class,
    sum(calls)::BIGINT AS times,
    count(DISTINCT session_id) AS sessions,
    count(*) AS turns,
    -- Known for imported sessions only. Cached input is cheaper, so it stands apart.
    sum(input_tokens + output_tokens + cache_write_tokens)::BIGINT AS tokens,
    sum(cache_read_tokens)::BIGINT AS cache_read_tokens
FROM turns
LEFT JOIN model_turns USING (session_id, message_id)
GROUP BY ALL
HAVING times > 1
ORDER BY sessions DESC, times DESC, slice, tool_name, error
LIMIT 50;
