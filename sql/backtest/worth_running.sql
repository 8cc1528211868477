-- The calls at which a header's `skip_unless` is met. A running count stands in for each call's window.
SELECT thread, sequence_number
FROM (
    SELECT
        thread,
        sequence_number,
        list_has_any(tags, ${stops}::VARCHAR[]) AS is_stop,
        sum(list_has_any(tags, ${wanted}::VARCHAR[])::INTEGER) OVER in_order AS so_far
    FROM tool_calls
    WINDOW in_order AS (PARTITION BY thread ORDER BY sequence_number ROWS UNBOUNDED PRECEDING)
)
WINDOW in_order AS (PARTITION BY thread ORDER BY sequence_number ROWS UNBOUNDED PRECEDING)
QUALIFY so_far - greatest(
    last(CASE WHEN is_stop THEN so_far END IGNORE NULLS) OVER in_order, lag(so_far, ${window}) OVER in_order, 0
) >= ${least}
