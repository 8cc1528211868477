-- version = 1
-- summary = "At the start of a context, what keeps failing in this project for reasons that are not the code's."
-- on = "session_start"
-- priority = 20
-- once_per = "context"
-- lines = 5
-- holdout = 0.2
-- message = "{{ trouble }} {{ advice }}"
-- params = { min_chance = 0.3, min_line_chance = 0.07, min_habit_share = 0.7, min_share_alone = 0.85 }

WITH stumbles AS (
    SELECT trouble, advice, word, complaints, if(agent_id IS NULL, chance, subagent_chance) AS chance_here
    FROM recall('stumbles'), moment
    WHERE chance_here >= $min_line_chance
        -- These subagents only read, and are soon done.
        AND NOT regexp_full_match(coalesce(agent_type, ''), '(?i)explorer?|plan|claude-code-guide|statusline-setup')
        AND NOT regexp_matches(instructions, said)
),

habit AS (
    SELECT trouble, advice, habit AS word, sessions / of_sessions AS chance_here
    FROM recall('habits') AS habits, moment
    WHERE habits.host = moment.host AND agent_id IS NULL
        AND of_sessions >= 5 AND chance_here >= $min_habit_share
        AND NOT regexp_matches(instructions, said)
    ORDER BY usual_times DESC, habit
    LIMIT 1
)

SELECT row_number() OVER (ORDER BY chance_here DESC, trouble) AS place, trouble, advice, word, complaints
FROM (FROM stumbles UNION ALL BY NAME FROM habit)
-- A brief must be likely to matter. A habit has a pattern of its own, so alone it must be in nearly every session.
WHERE (SELECT sum(chance_here) FROM stumbles) >= $min_chance OR chance_here >= $min_share_alone
QUALIFY place <= 5;

-- Followed when the next 50 calls repeat none of the stumbles, and hold fewer than three turns of the habit.
WITH named AS (
    SELECT [line.word FOR line IN lines] AS words, flatten([line.complaints FOR line IN lines]) AS complaints FROM hit
),

turns AS (
    SELECT
        bool_and(is_plain_edit(tags)) AS is_edits,
        is_edits AND lag(is_edits) OVER (ORDER BY turn_number) AS is_edit_after_edit,
        bool_and(is_todo_update(tags, tool_name)) AS is_todo,
        string_agg(concat(error_class, ' ', left(command, 40), file, chr(10), output)) FILTER (output <> '') AS results,
        count(*) AS calls
    FROM next_tool_calls(50)
    GROUP BY turn_number
)

SELECT 1
FROM named, (
    SELECT
        sum(calls) AS calls,
        count(*) FILTER (is_edit_after_edit) AS edit_turns,
        count(*) FILTER (is_todo) AS todo_turns,
        string_agg(results) AS results
    FROM turns
)
WHERE calls = 50
    AND list_bool_or([contains(results, complaint) FOR complaint IN complaints]) IS NOT true
    AND NOT (list_contains(words, 'one_edit_per_turn') AND edit_turns >= 3)
    AND NOT (list_contains(words, 'lone_todo_update') AND todo_turns >= 3);

-- At stake: each later turn that is lost to a named stumble, or that shows the named habit.
WITH named AS (
    SELECT [line.word FOR line IN lines] AS words, flatten([line.complaints FOR line IN lines]) AS complaints FROM hit
),

calls AS (
    SELECT
        sequence_number, prompt_number, turn_number,
        list_contains(words, 'one_edit_per_turn') AND is_plain_edit(tags) AS is_edit,
        list_contains(words, 'lone_todo_update') AND is_todo_update(tags, tool_name) AS is_todo,
        output <> '' AND list_bool_or([
            contains(concat(error_class, ' ', left(command, 40), file, chr(10), output), complaint)
            FOR complaint IN if(output <> '', complaints, [])
        ]) AS is_stumble
    FROM later_calls(), named
    WHERE is_edit OR is_todo OR is_stumble
)

SELECT sequence_number, if(is_stumble, 'gone', 'merged') AS saving
FROM calls
-- The turn before must have held edits too.
QUALIFY NOT is_edit OR bool_or(is_edit) OVER (
    PARTITION BY prompt_number ORDER BY turn_number RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING
);
