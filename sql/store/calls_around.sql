-- Each of `places` among the calls of its thread, `reach` on either side.
SELECT
    places.number,
    calls.session_id,
    calls.agent_id,
    calls.sequence_number,
    calls.turn_number,
    calls.tool_name,
    coalesce(calls.command, calls.search_term, calls.file, calls.path, '') AS subject,
    CASE WHEN calls.failed AND calls.outcome = 'ok' THEN 'failed' ELSE calls.outcome END AS outcome,
    CASE WHEN calls.failed THEN coalesce(calls.error_signature, calls.error_class) END AS error,
    calls.prompt,
    calls.sequence_number = places.anchor AS is_anchor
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
