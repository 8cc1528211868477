-- version = 1
-- summary = "At the start of a context, what keeps failing in this project for reasons that are not the code's."
-- on = "session_start"
-- priority = 20
-- once_per = "context"
-- lines = 5
-- holdout = 0.2
-- message = "{{ trouble }} {{ advice }}"
-- params = { min_chance = 0.3, min_line_chance = 0.07, min_habit_share = 0.7 }

WITH stumbles AS (
    SELECT trouble, advice, word, complaint, if(agent_id IS NULL, chance, subagent_chance) AS chance_here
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

SELECT row_number() OVER (ORDER BY chance_here DESC, trouble) AS place, trouble, advice, word, complaint
FROM (FROM stumbles UNION ALL BY NAME FROM habit)
-- A brief must be likely to matter. A habit has a pattern of its own, so alone it must be in every recent session.
WHERE (SELECT sum(chance_here) FROM stumbles) >= $min_chance OR chance_here = 1
QUALIFY place <= 5;

-- Followed when the next 50 calls repeat none of the stumbles, and hold fewer than three turns of the habit.
WITH turns AS (
    SELECT
        turn_number,
        line.word,
        bool_or(output <> '' AND regexp_matches(concat(command, file, chr(10), output), line.complaint)) AS stumbled,
        bool_and(is_plain_edit(tags)) AND lag(bool_and(is_plain_edit(tags))) OVER earlier AS is_edit_after_edit,
        bool_and(is_todo_update(tags, tool_name)) AS is_todo,
        max(calls_later) AS calls_later
    FROM next_tool_calls(50), (SELECT unnest(lines) AS line FROM hit)
    GROUP BY turn_number, line.place, line.word
    WINDOW earlier AS (PARTITION BY line.place ORDER BY turn_number)
)

SELECT 1
FROM turns
HAVING max(calls_later) = 50
    AND bool_or(stumbled) IS NOT true
    AND count(*) FILTER (word = 'one_edit_per_turn' AND is_edit_after_edit) < 3
    AND count(*) FILTER (word = 'lone_todo_update' AND is_todo) < 3;

-- At stake: each later turn that is lost to a named stumble, or that shows the named habit.
WITH lines AS (
    SELECT unnest(lines) AS line FROM hit
),

turns AS (
    SELECT
        list(sequence_number) AS calls,
        bool_and(is_plain_edit(tags)) AS is_edits,
        is_edits AND lag(is_edits) OVER (PARTITION BY prompt_number ORDER BY turn_number) AS is_edit_after_edit,
        bool_and(is_todo_update(tags, tool_name)) AS is_todo
    FROM later_calls()
    GROUP BY prompt_number, turn_number
)

SELECT sequence_number, 'gone' AS saving
FROM later_calls(), lines
WHERE output <> '' AND regexp_matches(concat(command, file, chr(10), output), line.complaint)
UNION
SELECT unnest(calls), 'merged'
FROM turns, lines
WHERE (line.word = 'one_edit_per_turn' AND is_edit_after_edit) OR (line.word = 'lone_todo_update' AND is_todo);
