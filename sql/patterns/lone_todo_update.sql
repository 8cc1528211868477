-- version = 1
-- summary = "The third turn in a context that held only updates of the to-do list."
-- priority = 45
-- due = ["plan"]
-- once_per = "context"
-- holdout = 0.2
-- message = """{{ times }} turns have only updated the to-do list, and each turn resends
--     {{ (thousands ~ 'k tokens') if thousands else 'the whole context' }}. {{ tool_name }} can go in the same response
--     as the next real call."""
-- instruction = "Send to-do list updates in the same response as the next real tool call, not in a turn of their own."
-- skip_unless = { at_least = 2, of = ["plan"] }
-- params = { min_times = 3 }

SELECT
    count(*) FILTER (is_lone) AS times,
    arg_min(tool_name, turns_ago) AS tool_name,
    arg_min(context_tokens, turns_ago) // 1000 AS thousands
FROM (
    SELECT
        turns_ago,
        bool_and(is_todo_update(tags, tool_name)) AS is_lone,
        max(tool_name) AS tool_name,
        max(context_tokens) AS context_tokens,
        max(open_todos) AS open_todos
    FROM recent_tool_calls(200)
    WHERE contexts_ago = 0
    GROUP BY turns_ago
    HAVING bool_or(is_todo_update(tags, tool_name))
)
-- Where a third of the project's sessions show the habit, it takes one time less to be sure of it.
HAVING times >= $min_times - (
    SELECT count(*) > 0 FROM recall('habits')
    WHERE habit = 'lone_todo_update' AND sessions >= 2 AND sessions * 3 >= of_sessions
)::INTEGER
    -- With the list done, or all but done, there is nothing left to update.
    AND bool_or(turns_ago = 0 AND is_lone AND open_todos > 0)
    -- An agent that often sends them with its work knows how.
    AND count(*) FILTER (NOT is_lone) * 2 <= times;

-- Followed when the next update goes with a real call.
SELECT 1
FROM (
    SELECT turn_number, bool_and(did(actions, 'plan')) AS is_lone
    FROM next_tool_calls(30)
    GROUP BY turn_number
    HAVING bool_or(is_todo_update(tags, tool_name))
)
HAVING NOT arg_min(is_lone, turn_number);

-- At stake: each later turn of that kind.
SELECT sequence_number, 'merged' AS saving FROM later_calls() WHERE is_todo_update(tags, tool_name);
