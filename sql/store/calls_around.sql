-- The row of each call within `reach` of each of `places`, in its thread.
SELECT places.number, calls.rowid AS row_id, calls.sequence_number = places.anchor AS is_anchor
FROM (
    SELECT
        given.number,
        given.thread,
        given.sequence_number AS anchor,
        unnest(range(given.sequence_number - $reach, given.sequence_number + $reach + 1)) AS sequence_number
    FROM (
        SELECT unnest(
            from_json($places, '[{"number": "BIGINT", "thread": "BIGINT", "sequence_number": "BIGINT"}]')
        ) AS given
    )
) AS places
JOIN tool_calls AS calls USING (thread, sequence_number)
ORDER BY places.number, calls.sequence_number;
