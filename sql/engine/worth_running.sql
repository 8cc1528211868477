-- The calls at which a header's `skip_unless` is met. Only the calls that count or stop the count are sorted:
-- after each, the condition holds until the next, or until the oldest call that it needs leaves the window.
SELECT
    thread,
    unnest(range(
        greatest(sequence_number, last_barred + ${window}), least(next_call, oldest_needed + ${window})
    )) AS sequence_number
FROM (
    SELECT
        thread,
        sequence_number,
        lead(sequence_number) OVER in_order AS next_call,
        lag(sequence_number, ${least} - 1) OVER in_order AS oldest_needed,
        max(CASE WHEN is_stop THEN sequence_number ELSE 0 END) OVER in_order AS last_stop,
        max(CASE WHEN is_barred THEN sequence_number END) OVER in_order AS last_barred
    FROM (
        SELECT thread, sequence_number, ${barred} AS is_barred, ${stops} OR is_barred AS is_stop
        FROM tool_calls
        WHERE ${wanted} OR is_stop
    )
    WINDOW in_order AS (PARTITION BY thread ORDER BY sequence_number ROWS UNBOUNDED PRECEDING)
)
WHERE oldest_needed > last_stop
