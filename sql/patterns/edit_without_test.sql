-- version = 2
-- summary = "Several turns of code edits with no check since, at a commit, at a stop, or from an agent not known to check."
-- priority = 20
-- on = ["after_turn", "stop"]
-- due = ["cadence", "commit"]
-- fresh_for = 1
-- modes = ["implement", "test", "free"]
-- message = """{{ 'The agent has stopped after' if point == 'stop' else 'This commit follows' if point == 'commit' }}
--     {{ edits }} edits to {{ files }} file{{ 's' if files > 1 }} with no test, build or lint since.
--     {% if failure %} blq's last run failed ({{ failure }}).{% endif %}
--     {% if tools.logged_tests or test_command %} `{{ tools.logged_tests or test_command }}` would verify them.
--     {% else %} {{ tools.run_tests or 'Running the tests' }} would verify them.{% endif %}"""
-- plain_message = """{{ 'The agent' if point == 'stop' else 'You' }} made {{ edits }} edits and did not run the tests.
--     {% if tools.logged_tests or test_command %} `{{ tools.logged_tests or test_command }}` would show if they work.
--     {% else %} {{ tools.run_tests or 'Running them' }} would show if the edits work.{% endif %}"""
-- instruction = "Run the project's tests after every few code edits, not only at the end."
-- skip_unless = { at_least = "min_edits", of = ["edit"], since = ["test", "build", "lint", "check", "run"] }
-- params = { min_edits = 5, mid_change = true, opus = { min_edits = 8, mid_change = false } }

WITH calls AS (
    SELECT
        *,
        is_code_edit(actions, outcome, file, file_kind, changed_lines) AS is_edit,
        is_edit
        AND prompts_ago = 0  -- the person may have tried it before writing again
        AND bool_or(
            may_have_checked(actions, tool_name, arguments, steps) OR may_discard_edits(bare_command)
            OR (did(actions, 'commit') AND (turns_ago > 0 OR has_commit_hook OR shows_commit_hook(output)))
        ) OVER (ORDER BY calls_ago) IS NOT true
        AND coalesce(called_at > max(outside_check_at) OVER (ORDER BY calls_ago), true) AS is_unchecked
    FROM recent_tool_calls(40)
    -- In the middle of a long thread, the agent's last check may have left the window.
    WHERE (
        SELECT moment = 'stop' OR list_contains(triggers, 'commit')
            OR ($mid_change AND sequence_number <= 40 AND NOT is_large_gpt(model))
        FROM moment
    )
),

work AS (
    SELECT
        count(*) FILTER (is_unchecked) AS edits,
        list(DISTINCT file) FILTER (is_unchecked) AS edited,
        count(*) FILTER (is_unchecked AND json_exists(arguments, 'content')) AS whole_files,
        bool_or(turns_ago = 0 AND is_commit(actions, outcome, bare_command)) AS has_committed,
        min(sequence_number) FILTER (is_edit) < max(sequence_number) FILTER (is_check(actions)) AS has_checked_edits,
        bool_or(did(actions, 'test')) AS has_tested,
        flatten(list(
            [
                {'command': step.text, 'languages': []}
                FOR step IN steps IF did(step.actions, 'test') AND NOT step.partial
            ] ORDER BY calls_ago
        ) FILTER (did(actions, 'test') AND outcome = 'ok' AND NOT failed)) AS passed_here
    FROM calls
    HAVING count(DISTINCT turn_number) FILTER (is_unchecked) >= $min_edits  -- parallel edits count as one
        AND min(turns_ago) FILTER (is_unchecked) < 5  -- or the agent has moved on to something else
),

project AS (
    SELECT
        list({'command': command, 'languages': languages} ORDER BY sessions DESC, command)
            FILTER (action = 'test' AND NOT partial) AS passed_before,
        count(*) FILTER (action = 'test') > 0 AS has_tests,
        count(*) FILTER (sessions >= 2 AND languages <> []) > 0 AS is_usually_checked,
        count(*) FILTER (shows_hook) > 0 AS shows_hook
    FROM usual_checks()
)

SELECT
    edits,
    len(edited) AS files,
    [
        test.command FOR test IN list_concat(passed_here, passed_before) IF covers(test.command, test.languages, edited)
    ][1] AS test_command,
    outside_failure AS failure,
    CASE WHEN moment.moment = 'stop' THEN 'stop' WHEN has_committed THEN 'commit' ELSE 'change' END AS point
FROM work, project, moment
WHERE open_todos = 0  -- with a list open, the change is not ready to be checked
    AND regexp_matches(prompt, '(?i)\b(\w+n.t|not|no|skip|without) (\w+ ){0,2}test') IS NOT true
    -- With no sign that any test exists, new files and finished work leave nothing to run.
    AND (
        has_tested OR has_tests OR declared_test_command IS NOT NULL OR (point = 'change' AND whole_files * 2 <= edits)
    )
    AND CASE point
        -- The agent may have spoken of checks itself, or be waiting for an answer or a job.
        WHEN 'stop' THEN coalesce(background_jobs, 0) = 0
            AND regexp_matches(last_reply, '(?i)\btest|verif|\bbuild|compil|\btry\b|reload|\?') IS NOT true
        WHEN 'commit' THEN NOT shows_hook
        -- An agent that checks its edits, here or in earlier sessions, or has a plan or a long brief, may finish first.
        ELSE NOT list_contains(triggers, 'commit') AND has_checked_edits IS NOT true AND NOT is_usually_checked
            AND (length(prompt) >= 250 OR regexp_matches(prompt, '(?i)\bplan\b')) IS NOT true
    END;

-- Followed when a check runs.
SELECT 1
FROM next_tool_calls(5)
WHERE is_check(actions) OR outside_check_at > (SELECT called_at FROM moment);
