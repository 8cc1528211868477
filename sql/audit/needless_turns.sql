-- summary = "Turns that could have gone with another: single edits, lone to-do updates, single checks and git steps."

WITH by_prompt AS (
    SELECT
        project, host, habit, session_id, count(*) AS turns, sum(tokens) AS tokens, sum(dollars) AS dollars,
        min(called_at) AS began_at,
        arg_min(subject, called_at) AS subject,
        arg_min(earlier_subject, called_at) AS earlier
    FROM needless_turns()
    GROUP BY project, host, habit, session_id, thread, prompt_number
),

by_project AS (
    SELECT
        project, host, habit, sum(turns) AS turns, sum(tokens) AS tokens, sum(dollars) AS dollars,
        arg_max(by_prompt, (turns, tokens)) AS worst
    FROM by_prompt
    GROUP BY project, host, habit
    -- Fewer make no habit.
    HAVING sum(turns) >= 3
)

SELECT
    project,
    host,
    CASE habit
        WHEN 'one_edit_per_turn' THEN 'Edits go one to a turn, and each turn resends the context'
        WHEN 'lone_todo_update' THEN 'To-do updates take turns of their own'
        ELSE 'Checks and git steps go one to a turn'
    END AS title,
    dollars AS dollars_at_stake,
    tokens AS tokens_at_stake,
    turns,
    if(worst.turns = 1, 'a turn for ', format('{} such turns under one prompt, the first for ', worst.turns))
    || if(worst.earlier IS NULL, worst.subject, format('`{}` after `{}`', worst.subject, worst.earlier)) AS example,
    worst.session_id,
    worst.began_at AS happened_at,
    format('Add to {}: "{}"', instructions_file(host), instruction) AS fix,
    'Agents do not always follow such a line.' AS trade
FROM by_project JOIN patterns ON suggestion_type = habit
WHERE instruction IS NOT NULL;
