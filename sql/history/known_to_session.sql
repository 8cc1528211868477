-- The history that one session could recall, for a case that is made from it.
WITH this AS (FROM sessions WHERE session_id = $session),

checks AS (
    SELECT session_checks.*, dense_rank() OVER (ORDER BY earlier.started_at DESC, earlier.session_id) AS number
    FROM session_checks
    JOIN this USING (project)
    JOIN sessions AS earlier ON earlier.session_id = session_checks.session_id
    WHERE learned_at < this.started_at
)

SELECT
    'session_checks',
    json_group_array({
        'session_id': number::VARCHAR, 'action': action, 'name': name, 'command': command, 'partial': partial
    })
FROM checks
WHERE number <= 20

UNION ALL

SELECT
    'session_fixes',
    json_group_array({'error_signature': error_signature, 'failed_command': failed_command, 'fix': fix})
FROM session_fixes JOIN this USING (project)
WHERE learned_at < started_at
    AND error_signature IN (SELECT error_signature FROM tool_calls WHERE session_id = $session);
