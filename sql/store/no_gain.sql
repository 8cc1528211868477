-- Patterns whose advice clearly gains nothing with a model. It is asked again and again, so it needs more than the
-- lack of a proven gain: enough threads on both sides, and an interval that leaves no room for a worthwhile one.
WITH drawn AS (SELECT * EXCLUDE (message, follow_up), coalesce(model, '') AS slice FROM findings)

SELECT suggestion_type AS pattern, pattern_version AS version, slice AS model, said, withheld
FROM holdout_comparison('drawn')
WHERE least(said, withheld) >= 20
    AND NOT coalesce(turns_gain > turns_margin, false)
    AND (
        -- At most a fifth fewer needless turns.
        (withheld_needless_turns > 0 AND turns_gain + turns_margin < 0.2 * withheld_needless_turns)
        -- At most 15 points more of what it advises.
        OR (fewest_known >= 20 AND lift_high < 0.15 AND lift_low <= 0)
    )
ORDER BY ALL;
