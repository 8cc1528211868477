-- version = 1
-- summary = "Several turns of code edits with no check since."
-- priority = 20
-- fresh_for = 0
-- modes = ["implement", "test", "free"]
-- message = """{{ edits }} edits to {{ files }} file{{ 's' if files > 1 }} since the last check.
--     {% if failure %} blq's last run failed ({{ failure }}).{% endif %}
--     {% if tools.logged_tests or test_command %} `{{ tools.logged_tests or test_command }}` would verify them.
--     {% else %} {{ tools.run_tests or 'Running the tests' }} would verify them.{% endif %}"""
-- plain_message = """You made {{ edits }} edits and have not run the tests.
--     {% if tools.logged_tests or test_command %} `{{ tools.logged_tests or test_command }}` would show if they work.
--     {% else %} {{ tools.run_tests or 'Running them' }} would show if the edits work.{% endif %}"""
-- instruction = "Run the project's tests after every few code edits, not only at the end."
-- skip_unless = { at_least = "min_edits", of = ["edit"], since = ["test", "build", "lint", "check", "run"] }
-- params = { min_edits = 5, opus = { min_edits = 16 } }

WITH calls AS (FROM recent_tool_calls(40)),

streak AS (
    SELECT
        count(*) AS edits,
        count(DISTINCT file) AS files,
        count(*) FILTER (json_exists(arguments, 'content')) AS whole_files
    FROM (
        SELECT
            *,
            bool_or(may_have_checked(actions, tool_name, arguments, steps)) OVER (ORDER BY calls_ago) AS is_checked
        FROM calls
        WHERE prompts_ago = 0  -- the person may have tried it before writing again
    ), (SELECT open_todos AS todos_now, outside_check_at AS checked_elsewhere_at FROM moment)
    WHERE is_code_edit(actions, outcome, file, file_kind, changed_lines)
        AND NOT is_checked
        AND coalesce(called_at > checked_elsewhere_at, true)
        AND todos_now = 0  -- with a list open, the change is not ready to be checked
    HAVING count(DISTINCT turn_number) >= $min_edits  -- parallel edits count as one
        AND min(turns_ago) < 5  -- or the agent has moved on to something else
),

-- This project's own command: as this agent ran it, as earlier sessions did, or as the manifests declare it.
test_commands AS (
    SELECT step.partial AS is_partial, 1 AS source, calls_ago AS rank, step.text AS command
    FROM (
        SELECT calls_ago, unnest(steps) AS step
        FROM calls
        WHERE did(actions, 'test') AND coalesce(error_class, 'exit_code') = 'exit_code'
    )
    WHERE did(step.actions, 'test')
    UNION ALL
    SELECT partial, 2, -sessions, command FROM usual_checks() WHERE action = 'test'
    UNION ALL
    SELECT false, 3, 0, declared_test_command FROM moment
)

SELECT
    edits,
    files,
    test_command,
    (SELECT outside_failure FROM moment) AS failure
FROM streak, (
    SELECT first(command ORDER BY is_partial, source, rank, command) AS test_command
    FROM test_commands
    WHERE length(command) <= 80
)
-- Laying out new files, with no sign that any test exists, leaves nothing to run yet.
WHERE whole_files * 2 <= edits OR test_command IS NOT NULL;

-- Followed when a check runs.
SELECT 1
FROM next_tool_calls(5)
WHERE is_check(actions) OR outside_check_at > (SELECT called_at FROM moment);
