-- version = 1
-- summary = "The fourth time in a context that a check or a git step took a turn of its own, right after one that passed."
-- priority = 46
-- due = ["commit", "push", "test", "lint", "build", "check"]
-- once_per = "context"
-- holdout = 0.2
-- message = """{{ times }} turns have held only a {{ 'check' if step == 'check' else 'git step' }} or the like, straight after
--     one that passed, and each turn resends {{ (thousands ~ 'k tokens') if thousands else 'the whole context' }}.
--     Checks or git steps that are already decided can be one command, joined with &&."""
-- instruction = "Join checks, or git steps, that are already decided with && in one command rather than one per turn."
-- skip_unless = { at_least = 2, of = ["git", "commit", "push", "test", "lint", "build", "check", "format"], since = ["file_tool", "failed"] }
-- params = { min_times = 4 }

SELECT count(*) AS times, arg_min(step, turns_ago) AS step, arg_min(context_tokens, turns_ago) // 1000 AS thousands
FROM (
    SELECT
        turns_ago,
        max(context_tokens) AS context_tokens,
        max(routine_step(tags, steps)) AS step,
        max(steps[-1].name) AS name
    FROM recent_tool_calls(80)
    WHERE contexts_ago = 0
    GROUP BY prompt_number, turns_ago
    HAVING count(*) = 1 AND step IS NOT NULL
    WINDOW earlier AS (PARTITION BY prompt_number ORDER BY turns_ago DESC)
    QUALIFY lag(turns_ago) OVER earlier = turns_ago + 1 AND could_be_joined(lag(step) OVER earlier, step)
        -- The same program again is a wider run or another filter, chosen after seeing the first.
        AND lag(name) OVER earlier <> name
)
HAVING times >= $min_times AND min(turns_ago) = 0;

-- Followed when one turn holds a commit and its push, or two kinds of check.
SELECT 1
FROM next_tool_calls(40)
GROUP BY turn_number
HAVING (bool_or(did(actions, 'commit')) AND bool_or(did(actions, 'push')))
    OR len(list_intersect(flatten(list(actions)), ['test', 'lint', 'build', 'check'])) > 1;

-- At stake: each later turn of that kind.
SELECT min(sequence_number) AS sequence_number, 'merged' AS saving
FROM (SELECT *, routine_step(tags, steps) AS step, steps[-1].name AS name FROM later_calls())
GROUP BY prompt_number, turn_number
HAVING count(*) = 1 AND max(step) IS NOT NULL
WINDOW earlier AS (PARTITION BY prompt_number ORDER BY turn_number)
QUALIFY lag(turn_number) OVER earlier = turn_number - 1 AND could_be_joined(lag(max(step)) OVER earlier, max(step))
    AND lag(max(name)) OVER earlier <> max(name);
