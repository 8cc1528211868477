-- summary = "Fixes and checks that recur in a project, as instructions for its agents."

WITH fixes AS (
    SELECT project, error_signature, fix, count(DISTINCT session_id) AS sessions
    FROM session_fixes
    WHERE in_scope(project, learned_at)
    GROUP BY ALL
    HAVING sessions >= 2
),

checks AS (
    SELECT
        project,
        action,
        first(command ORDER BY length(command), command) AS command,
        count(DISTINCT session_id) AS sessions,
        any_value(of_sessions) AS of_sessions
    FROM (
        SELECT *, count(DISTINCT session_id) OVER (PARTITION BY project) AS of_sessions
        FROM session_checks
        WHERE in_scope(project, learned_at)
    )
    WHERE action IN ('test', 'lint', 'check', 'format') AND NOT partial AND length(command) <= 80
        AND NOT contains(command, '[redacted]')
    GROUP BY project, action, name
    HAVING sessions >= 3 AND sessions * 3 >= any_value(of_sessions)
    QUALIFY row_number() OVER (PARTITION BY project, action ORDER BY sessions DESC, name) = 1
)

SELECT
    'known_fix' AS kind,
    fix AS subject,
    project,
    'promote' AS verdict,
    format('cleared the same error in {} sessions', sessions) AS evidence,
    format(
        'When a command fails with {}, the fix is {}.', as_code(left(error_signature, 100)), as_code(fix)
    ) AS instruction
FROM fixes

UNION ALL

SELECT
    'project_check',
    command,
    project,
    'promote',
    format('run in {} of {} sessions that checked or committed', sessions, of_sessions),
    format('Run {} before committing code.', as_code(command))
FROM checks

ORDER BY project, kind, subject, instruction;
