-- summary = "What advice saved: the needless turns and dollars that came after it, against threads where it was withheld."

WITH drawn AS (
    SELECT *, slice_of(model, project, host, suggested_at, session_id) AS slice FROM scored_findings()
),

compared AS (
    SELECT *, least(said, withheld) >= 10 AS is_enough FROM holdout_comparison('drawn')
)

SELECT
    suggestion_type,
    pattern_version,
    slice,
    said,
    withheld,
    round(follow_rate, 3) AS follow_rate,
    round(withheld_follow_rate, 3) AS withheld_follow_rate,
    round(lift_low, 3) AS lift_low,
    round(lift_high, 3) AS lift_high,
    -- Per thread, in the rest of the context.
    round(needless_turns, 2) AS needless_turns,
    round(withheld_needless_turns, 2) AS withheld_needless_turns,
    -- In all the threads that heard it.
    if(is_enough, round(said * turns_gain), NULL) AS turns_saved,
    if(is_enough, round(said * (turns_gain - turns_margin)), NULL) AS turns_saved_low,
    if(is_enough, round(said * (turns_gain + turns_margin)), NULL) AS turns_saved_high,
    if(is_enough, round(said * dollars_gain, 2), NULL) AS dollars_saved,
    if(is_enough, round(said * (dollars_gain - dollars_margin), 2), NULL) AS dollars_saved_low,
    if(is_enough, round(said * (dollars_gain + dollars_margin), 2), NULL) AS dollars_saved_high,
    CASE
        WHEN NOT is_enough THEN 'too few to tell'
        WHEN turns_gain > turns_margin THEN 'saves'
        WHEN turns_gain < -turns_margin THEN 'costs'
        ELSE 'no clear effect'
    END AS reading
FROM compared
WHERE coalesce(needless_turns, withheld_needless_turns) IS NOT NULL
ORDER BY dollars_saved DESC NULLS LAST, said DESC, suggestion_type, pattern_version, slice;
