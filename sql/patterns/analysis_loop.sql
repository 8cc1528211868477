-- version = 2
-- summary = "Many turns of reading and searching, on a request for a change, with no edit."
-- priority = 50
-- fresh_for = 0
-- modes = ["writable"]
-- message = "{{ turns }} turns of reading and searching since the request, and no edit yet. The most likely change, checked by a test, may tell more than further reading."
-- plain_message = "You have read and searched for {{ turns }} turns without an edit. Trying the most likely fix and testing it may be quicker."
-- instruction = "Once you have a likely fix, make it and test it rather than reading on."
-- skip_unless = { at_least = "min_turns", of = ["read", "search", "list"], since = ["edit", "test"] }
-- params = { min_turns = 15, opus = { min_turns = 30 } }

SELECT count(DISTINCT turn_number) FILTER (is_looking(actions)) AS turns
FROM thread_calls()
WHERE prompts_ago = 0
HAVING turns >= $min_turns * if(is_large_gpt(any_value(model)), 2, 1)
    AND bool_or(calls_ago = 0 AND is_looking(actions))  -- and it is still at it
    AND NOT bool_or(list_has_any(actions, ['edit', 'commit', 'git', 'web', 'delegate']) OR is_check(actions))
    -- A subagent is usually sent to find something out.
    AND any_value(agent_id) IS NULL
    AND coalesce(asks_for_a_change(any_value(prompt)), true)
    -- To write about the code one has to read it, and no test tells more.
    AND regexp_matches(any_value(prompt), '(?i)\.md\b|\bdocs?\b|readme') IS NOT true;

-- Followed when an edit comes.
SELECT 1 FROM next_tool_calls(5) WHERE did(actions, 'edit');
