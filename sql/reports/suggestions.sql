-- summary = "The latest suggestions: given, withheld by the holdout, or found by backtest in uncoached sessions."

SELECT
    suggested_at, suggestion_type, status, message, followed, project, model, session_id, agent_id, sequence_number,
    found.moment, listener, wrong, dollars_at_stake, count(*) OVER () AS of_all
FROM scored_findings() AS found
WHERE status <> 'trial'
    AND (getvariable('pattern') IS NULL OR suggestion_type = getvariable('pattern'))
    AND (getvariable('session') IS NULL OR session_id = getvariable('session'))
ORDER BY suggested_at DESC, session_id, agent_id, sequence_number, suggestion_type
LIMIT coalesce(getvariable('rows'), 100) OFFSET coalesce(getvariable('skip'), 0);
