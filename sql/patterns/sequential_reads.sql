-- version = 1
-- summary = "Three turns running that each read one whole, different file."
-- priority = 40
-- fresh_for = 0
-- advice = "insight"
-- modes = ["writable"]
-- message = """{{ turns }} turns each read one file, and every turn resends the context.
--     {% if tools.overview %} {{ tools.overview }} gives an overview of many files in one call.
--     {% else %} Several reads can go in one turn.{% endif %}"""
-- plain_message = """You read {{ turns }} files one at a time.
--     {% if tools.overview %} {{ tools.overview }} shows many files in one call.
--     {% else %} You can read several files in the same turn.{% endif %}"""
-- instruction = "Read the files you need in one turn, with parallel calls."
-- skip_unless = { at_least = "min_turns", of = ["read"], since = ["edit", "search", "test", "git"] }
-- params = { min_turns = 3 }

WITH turns AS (
    SELECT
        turns_ago,
        any_value(path) AS path,
        count(*) = 1 AND bool_and(coalesce(read_range = 'all' AND outcome = 'ok', false)) AS is_single_read,
        count(*) FILTER (did(actions, 'read')) > 1 AS is_batch
    FROM recent_tool_calls(20)
    WHERE prompts_ago = 0
    GROUP BY turns_ago
)

SELECT count(DISTINCT path) FILTER (in_streak) AS turns
FROM (SELECT *, bool_and(is_single_read) OVER (ORDER BY turns_ago) AS in_streak FROM turns)
HAVING count(DISTINCT path) FILTER (in_streak) >= $min_turns
    -- An agent that has batched its reads knows how, and is following a trail.
    AND NOT bool_or(is_batch);

-- Followed when reads are batched, or an overview tool is used.
SELECT 1
FROM next_tool_calls(6)
GROUP BY turn_number
HAVING count(*) FILTER (did(actions, 'read')) > 1 OR bool_or(did(actions, 'semantic') OR tool_name LIKE '%read_batch');

-- At stake: the rest of this run of reads, after the one turn that would hold them all.
SELECT sequence_number, 'merged' AS saving
FROM next_tool_calls(20)
QUALIFY turns_later > 1 AND bool_and(
    coalesce(read_range = 'all' AND outcome = 'ok', false) AND prompt_number = (SELECT prompt_number FROM moment)
) OVER (ORDER BY sequence_number);
