-- What the live coach needs of each touched project's history. It is small whatever the history's size.
WITH projects AS (SELECT DISTINCT project FROM sessions WHERE session_id IN (FROM touched) AND project IS NOT NULL),

checks AS (
    SELECT project, list(session_checks) AS rows
    FROM session_checks
    WHERE session_id IN (
        SELECT session_id
        FROM session_checks SEMI JOIN projects USING (project)
        GROUP BY project, session_id
        QUALIFY row_number() OVER (PARTITION BY project ORDER BY min(learned_at) DESC) <= $sessions
    )
    GROUP BY project
),

fixes AS (
    SELECT project, list(fix ORDER BY fix.learned_at DESC)[1 : $fixes] AS rows
    FROM (
        SELECT project, arg_min(session_fixes, learned_at) AS fix
        FROM session_fixes SEMI JOIN projects USING (project)
        GROUP BY project, error_signature, failed_command, session_fixes.fix
    )
    GROUP BY project
)

SELECT project, json_object('session_checks', coalesce(checks.rows, []), 'session_fixes', coalesce(fixes.rows, []))
FROM projects LEFT JOIN checks USING (project) LEFT JOIN fixes USING (project);
