-- version = 1
-- summary = "A slow, whole test suite after each of several small edits, while it keeps passing."
-- priority = 140
-- fresh_for = 0
-- due = ["test"]
-- modes = ["implement", "free"]
-- message = "The whole suite, about {{ seconds }} s, passed after each of {{ runs }} small edits. Several edits per run, or only the nearest tests, would be quicker."
-- instruction = "The whole test suite is slow: run the nearest tests while you work, and all of them once at the end."
-- skip_unless = { at_least = "min_runs", of = ["test"], since = ["failed"] }
-- params = { min_runs = 3, slow_seconds = 15, small_lines = 20 }

WITH calls AS (
    SELECT
        *,
        -- Each test run, with the calls that led up to it.
        count(*) FILTER (did(actions, 'test')) OVER (ORDER BY calls_ago) AS round,
        seconds_taken(duration_ms, output, called_at - lag(called_at) OVER (ORDER BY sequence_number)) AS seconds
    FROM recent_tool_calls(24)
    WHERE prompts_ago = 0
),

rounds AS (
    SELECT
        round,
        max(seconds) FILTER (did(actions, 'test')) AS seconds,
        bool_or(
            did(actions, 'test') AND outcome = 'ok' AND NOT failed
            AND NOT list_bool_or([step.partial FOR step IN steps IF did(step.actions, 'test')])
        ) AS passed_whole,
        any_value([step.text FOR step IN steps IF did(step.actions, 'test')]) FILTER (did(actions, 'test')) AS suite,
        count(*) FILTER (is_code_edit(actions, outcome, file, file_kind, changed_lines)) BETWEEN 1 AND 2
        AND coalesce(sum(changed_lines), 0) <= $small_lines AS after_small_edit
    FROM calls
    WHERE round > 0
    GROUP BY round
)

SELECT count(*) FILTER (round <= $min_runs) AS runs, min(seconds) FILTER (round <= $min_runs)::INTEGER AS seconds
FROM rounds
-- A failure anywhere in view makes it a red-to-green loop, and the person may have asked for just this.
HAVING count(*) FILTER (
    round <= $min_runs AND passed_whole AND after_small_edit AND rounds.seconds >= $slow_seconds
) = $min_runs
    AND count(DISTINCT suite) FILTER (round <= $min_runs) = 1
    AND NOT EXISTS (FROM calls WHERE failed OR regexp_matches(prompt, '(?i)after (each|every)'));

-- Followed when the edits are batched, or the next run is of part of the suite.
SELECT 1
FROM (
    SELECT *, count(*) FILTER (did(actions, 'test')) OVER (ORDER BY sequence_number) AS runs_since
    FROM next_tool_calls(8)
)
HAVING count(*) FILTER (runs_since = 0 AND did(actions, 'edit')) >= 3
    OR bool_or(runs_since = 1 AND list_bool_or([step.partial FOR step IN steps IF did(step.actions, 'test')]));
