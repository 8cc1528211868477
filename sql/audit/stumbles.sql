-- summary = "Commands that keep failing for reasons that are not the code's, where another form is known to work."

SELECT
    project,
    arg_max(host, called_at) AS host,
    'The same command fails in session after session' AS title,
    sum(dollars) AS dollars_at_stake,
    sum(tokens) AS tokens_at_stake,
    count(tokens) AS turns,
    format('{} times in {} sessions', count(*), count(DISTINCT session_id)) AS example,
    arg_max(session_id, called_at) AS session_id,
    max(called_at) AS happened_at,
    format('Add to {}: "{} {}"', instructions_file(arg_max(host, called_at)), trouble, advice) AS fix
FROM stumble_turns() AS met
JOIN project_stumbles AS known USING (project, kind, subject)
-- A Python that lacks one of the project's modules lacks the others.
WHERE kind = 'module' OR met.word = known.word
GROUP BY project, trouble, advice;
