-- summary = "A suggested frequency per model: rarer for one that ignores advice, and more often for one that takes it."

WITH heard AS (
    SELECT model, count(followed) AS known, count(*) FILTER (followed) AS followed_count
    FROM scored_findings()
    WHERE status = 'delivered'
    GROUP BY ALL
)

SELECT
    model,
    frequency,
    CASE
        WHEN known >= 20 AND wilson(followed_count, known, 1) < 0.4 THEN least(frequency * 2, greatest(frequency, 20))
        WHEN known >= 20 AND wilson(followed_count, known, -1) > 0.6
            THEN greatest(frequency * 2 // 3, least(frequency, 3))
        ELSE frequency
    END AS suggested_frequency,
    CASE sign(suggested_frequency - frequency) WHEN 0 THEN 'keep' ELSE 'change' END
    || ' frequency: ' || suggested_frequency AS verdict,
    format(
        'followed {} of {}{}',
        coalesce(followed_count, 0), coalesce(known, 0), if(known >= 20, '', '; too few to tell')
    ) AS evidence
FROM model_frequencies LEFT JOIN heard USING (model)
ORDER BY model;
