-- blq's latest run, from any terminal, and what went wrong in it.
-- Without its parser extension blq has no events, and the exit code is all there is to quote.
WITH latest AS (SELECT * FROM invocations ORDER BY timestamp DESC LIMIT 1)

SELECT
    latest.timestamp,
    CASE WHEN latest.exit_code <> 0 THEN coalesce(
        (
            SELECT min(concat_ws(': ', ref_file || coalesce(':' || ref_line, ''), message))
            FROM events
            WHERE invocation_id = latest.id AND severity = 'error'
        ),
        'exit code ' || latest.exit_code
    ) END AS failure
FROM latest;
