-- summary = "Every pattern: what it looks for, whether it is muted, how often it spoke, and what was at stake."

WITH found AS (
    SELECT
        suggestion_type,
        count(*) FILTER (status = 'delivered') AS suggested,
        count(*) FILTER (status = 'withheld') AS withheld,
        count(*) FILTER (status = 'uncoached') AS would_have_suggested,
        round(sum(dollars_at_stake), 2) AS dollars_at_stake,
        count(*) FILTER (scored.wrong) AS wrong
    FROM scored_findings() AS scored
    WHERE status <> 'trial'
    GROUP BY ALL
)

SELECT
    suggestion_type, summary, NOT enabled AS muted, trial,
    coalesce(COLUMNS(['suggested', 'withheld', 'would_have_suggested', 'wrong']), 0), dollars_at_stake
FROM patterns FULL JOIN found USING (suggestion_type)
WHERE getvariable('pattern') IS NULL OR suggestion_type = getvariable('pattern')
ORDER BY dollars_at_stake DESC NULLS LAST, suggested + would_have_suggested DESC, suggestion_type;
