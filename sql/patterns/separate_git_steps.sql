-- version = 1
-- summary = "The second time in a context that staging, committing or pushing took a turn of its own after the step before."
-- priority = 46
-- due = ["commit", "push"]
-- once_per = "context"
-- holdout = 0.2
-- message = """{{ times }} turns have held only a git step that followed straight from the one before, and each turn resends
--     {{ (thousands ~ 'k tokens') if thousands else 'the whole context' }}. Steps that are already decided can be one command,
--     joined with &&."""
-- instruction = "Join git add, commit and, when it is wanted, push with && in one command rather than one per turn."
-- skip_unless = { at_least = 2, of = ["commit"] }
-- params = { min_times = 2 }

SELECT count(*) AS times, max(context_tokens) // 1000 AS thousands
FROM (
    SELECT turns_ago, max(context_tokens) AS context_tokens, max(git_step(tags, steps)) AS step
    FROM recent_tool_calls(200)
    WHERE contexts_ago = 0
    GROUP BY prompt_number, turns_ago
    HAVING count(*) = count(git_step(tags, steps))
    WINDOW earlier AS (PARTITION BY prompt_number ORDER BY turns_ago DESC)
    QUALIFY lag(turns_ago) OVER earlier = turns_ago + 1 AND lag(step) OVER earlier = step - 1
)
HAVING times >= $min_times AND min(turns_ago) = 0;

-- Followed when a commit shares its command or its turn with the push.
SELECT 1 FROM next_tool_calls(60) GROUP BY turn_number HAVING bool_or(did(actions, 'commit')) AND bool_or(did(actions, 'push'));

-- At stake: each later turn of that kind.
SELECT unnest(calls) AS sequence_number, 'merged' AS saving
FROM (
    SELECT list(sequence_number) AS calls, max(git_step(tags, steps)) AS step
    FROM later_calls()
    GROUP BY prompt_number, turn_number
    HAVING count(*) = count(git_step(tags, steps))
    WINDOW earlier AS (PARTITION BY prompt_number ORDER BY turn_number)
    QUALIFY lag(turn_number) OVER earlier = turn_number - 1 AND lag(step) OVER earlier = step - 1
);
