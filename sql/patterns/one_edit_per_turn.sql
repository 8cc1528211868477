-- version = 1
-- summary = "The third time in a context that a turn of edits came straight after another, with nothing learnt between."
-- priority = 44
-- due = ["edit"]
-- once_per = "context"
-- holdout = 0.2
-- modes = ["writable"]
-- message = """{{ times }} turns have held only an edit, straight after another edit, and each turn resends
--     {{ (thousands ~ 'k tokens') if thousands else 'the whole context' }}. Edits that are already decided, even of one file,
--     can go together in one {{ 'patch' if tools.edit == 'apply_patch' else 'response' }}."""
-- instruction = "When several edits are already decided, even of one file, make them all in one response rather than one per turn."
-- skip_unless = { at_least = 2, of = ["edit"], since = ["read", "search", "shell", "plan", "error"] }
-- params = { min_times = 3 }

WITH turns AS (
    SELECT
        turns_ago,
        any_value(prompt_number) AS prompt_number,
        bool_and(is_plain_edit(tags)) AS is_edits,
        count(*) FILTER (is_plain_edit(tags)) AS edits,
        arg_min(path, sequence_number) AS path,
        arg_min(added_text, sequence_number) AS added_text,
        arg_min(removed_text, sequence_number) AS removed_text,
        max(context_tokens) AS context_tokens
    FROM recent_tool_calls(200)
    WHERE contexts_ago = 0
    GROUP BY turns_ago
    -- Only the turns with edits matter from here on, and that keeps the query cheap.
    HAVING edits > 0
),

marked AS (
    SELECT
        *,
        is_edits AND lag(is_edits) OVER earlier AND lag(turns_ago) OVER earlier = turns_ago + 1
        AND lag(prompt_number) OVER earlier = prompt_number
        -- Changing what the turn before wrote is a second thought, which could not have gone with it.
        AND NOT coalesce(
            path = lag(path) OVER earlier AND contains(lag(added_text) OVER earlier, removed_text), false
        ) AS is_needless
    FROM turns
    WINDOW earlier AS (ORDER BY turns_ago DESC)
)

SELECT count(*) FILTER (is_needless) AS times, arg_min(context_tokens, turns_ago) // 1000 AS thousands
FROM marked
-- Where a third of the project's sessions show the habit, it takes one time less to be sure of it.
HAVING times >= $min_times - (
    SELECT count(*) > 0 FROM recall('habits')
    WHERE habit = 'one_edit_per_turn' AND sessions >= 2 AND sessions * 3 >= of_sessions
)::INTEGER
    AND bool_or(turns_ago = 0 AND is_needless AND edits = 1)
    -- An agent that often puts edits together knows how.
    AND count(*) FILTER (edits > 1) * 2 < times;

-- Followed when a turn soon holds several edits, or one patch of several files.
SELECT 1
FROM next_tool_calls(20)
WHERE did(actions, 'edit') AND did(tags, 'file_tool')
GROUP BY turn_number
HAVING count(*) > 1 OR bool_or(json_array_length(arguments, 'files') > 1 OR json_array_length(arguments, 'edits') > 1);

-- At stake: each later turn of edits that comes straight after another.
SELECT unnest(calls) AS sequence_number, 'merged' AS saving
FROM (
    SELECT
        list(sequence_number) AS calls,
        turn_number - lag(turn_number) OVER (PARTITION BY prompt_number ORDER BY turn_number) AS turns_since_edits
    FROM later_calls()
    GROUP BY prompt_number, turn_number
    HAVING bool_and(is_plain_edit(tags))
)
WHERE turns_since_edits = 1;
