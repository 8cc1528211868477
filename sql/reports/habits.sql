-- summary = "Fixes that a project keeps needing, and checks that its sessions often skip, as instructions."

WITH fixes AS (
    SELECT project, error_signature, fix, count(DISTINCT session_id) AS sessions
    FROM session_fixes
    WHERE in_scope(project, learned_at)
    GROUP BY project, error_signature, fix
    -- Where different steps have cleared an error, its text does not say which to take.
    QUALIFY sessions >= 2 AND sessions * 2 > sum(sessions) OVER (PARTITION BY project, error_signature)
),

committing AS (
    SELECT
        project,
        session_id,
        bool_or(list_has_any(actions, ['test', 'check'])) AS tested,
        bool_or(list_has_any(actions, ['lint', 'check'])) AS linted,
        -- A commit hook runs the checks itself.
        bool_or(has_commit_hook OR (did(actions, 'commit') AND shows_commit_hook(output))) AS has_hook
    FROM tool_calls
    WHERE in_scope(project, called_at) AND list_has_any(actions, ['edit', 'commit', 'test', 'lint', 'check'])
    GROUP BY project, session_id
    HAVING bool_or(is_code_edit(actions, outcome, file, file_kind, changed_lines))
        AND bool_or(is_commit(actions, outcome, bare_command))
    QUALIFY row_number() OVER (PARTITION BY project ORDER BY max(called_at) DESC) <= 30
),

skipped AS (
    SELECT
        project,
        unnest(['test', 'lint']) AS action,
        unnest([count(*) FILTER (NOT tested), count(*) FILTER (NOT linted)]) AS skipped_in,
        count(*) AS of_sessions
    FROM committing
    GROUP BY project
    HAVING bool_or(has_hook) IS NOT true
),

checks AS (
    SELECT project, action, command, skipped_in, of_sessions, count(DISTINCT session_id) AS sessions
    FROM session_checks
    SEMI JOIN committing USING (project, session_id)
    JOIN skipped USING (project, action)
    -- A check in a subfolder says nothing about commits elsewhere.
    WHERE NOT partial AND length(command) <= 80 AND command NOT LIKE 'cd %'
    GROUP BY project, action, command, skipped_in, of_sessions
    -- It is the project's way, and yet it is often left out.
    HAVING least(sessions, skipped_in) >= 3 AND sessions * 3 >= of_sessions AND skipped_in * 4 >= of_sessions
    QUALIFY row_number() OVER (PARTITION BY project, action ORDER BY sessions DESC, command) = 1
)

SELECT
    'known_fix' AS kind,
    fix AS subject,
    project,
    'promote' AS verdict,
    format('cleared the same error in {} sessions', sessions) AS evidence,
    format(
        'When a command fails with {}, the fix is {}.', as_code(left(error_signature, 100)), as_code(fix)
    ) AS instruction,
    'error ' || error_signature AS topic
FROM fixes

UNION ALL

SELECT
    'project_check',
    command,
    project,
    'promote',
    format(
        'passed in {} of the last {} sessions that committed code; {} ran no {} at all',
        sessions, of_sessions, skipped_in, action
    ),
    format('Run {} before committing code.', as_code(command)),
    'commit without ' || action
FROM checks

ORDER BY project, kind, subject, instruction;
