-- summary = "How many needless turns of each kind a session's main agent took."
-- sessions = 30

WITH turns AS (
    SELECT
        turn_number,
        any_value(prompt_number) AS prompt_number,
        any_value(host) AS host,
        bool_and(is_plain_edit(tags)) AS is_edits,
        bool_and(is_todo_update(tags, tool_name)) AS is_todo
    FROM tool_calls
    WHERE agent_id IS NULL
    GROUP BY turn_number
)

SELECT
    host,
    count(*) AS turns,
    count(*) FILTER (is_edits AND follows_edits) AS one_edit_per_turn,
    count(*) FILTER (is_todo) AS lone_todo_update
FROM (SELECT *, lag(is_edits) OVER (PARTITION BY prompt_number ORDER BY turn_number) AS follows_edits FROM turns)
GROUP BY host;

-- Recalled: for each host and habit, how many of the latest ten sessions showed it three times or more.
SELECT
    host,
    habit,
    count(*) FILTER (times >= 3) AS sessions,
    count(*) AS of_sessions,
    median(times) AS usual_times,
    format(
        'Sessions here spend about {:.0f} turns {}.',
        usual_times,
        if(habit = 'one_edit_per_turn', 'on an edit straight after another', 'only updating the to-do list')
    ) AS trouble,
    if(
        habit = 'one_edit_per_turn',
        'Edits that are already decided, even of one file, can go in one response.',
        'An update can go in the same response as the next real call.'
    ) AS advice,
    -- Finds it in instructions.
    if(
        habit = 'one_edit_per_turn',
        '(?i)\bedits\b[^\n]*\b(one|single|same) (response|message|turn|patch)|\bbatch\w* (\w+ ){0,3}edits',
        '(?i)\b(to-?do|task)[^\n]*\b(same (response|message|turn)|turn of (its|their) own)'
    ) AS said
FROM (
    SELECT
        host,
        unnest(['one_edit_per_turn', 'lone_todo_update']) AS habit,
        unnest([one_edit_per_turn, lone_todo_update]) AS times
    FROM (FROM remembered QUALIFY row_number() OVER (PARTITION BY host ORDER BY sessions_ago) <= 10)
)
GROUP BY host, habit;
