-- summary = "Turns in which Codex only asked again whether a job had ended, where one longer wait would do."

SELECT
    project,
    host,
    'Running jobs are polled turn after turn' AS title,
    sum(dollars) AS dollars_at_stake,
    sum(tokens) AS tokens_at_stake,
    sum(turns) AS turns,
    arg_max(format('{} polls of one job in {} min', turns, minutes), turns) AS example,
    arg_max(session_id, turns) AS session_id,
    arg_max(began_at, turns) AS happened_at,
    format('Add to AGENTS.md: "{}"', against_polling()) AS fix,
    'The agent reports no progress while it waits.' AS trade
FROM polled_jobs()
GROUP BY project, host
HAVING sum(turns) >= 5;
