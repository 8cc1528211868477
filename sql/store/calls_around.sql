-- The key of each call within `reach` of each of `places`, in its thread, whether or not it was made.
SELECT number, hash(thread, sequence_number) AS call_key, sequence_number = anchor AS is_anchor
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
ORDER BY number, sequence_number;
