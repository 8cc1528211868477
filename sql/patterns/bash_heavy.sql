-- version = 2
-- summary = "Six turns of shell commands that a structured tool on offer would do, with no structured call between."
-- priority = 90
-- fresh_for = 2
-- advice = "insight"
-- modes = ["writable"]
-- message = "{{ commands }} shell commands such as {{ example }} worked on files. {{ tools[action] }} does that with {{ 'a check that the text matched' if action == 'edit' else 'line numbers' }}."
-- instruction = "Read and edit files with the structured tools rather than cat and sed."
-- skip_unless = { at_least = "min_commands", of = ["shell"], since = ["file_tool"] }
-- params = { min_commands = 6 }

SELECT
    count(*) AS commands,
    arg_max(steps[1].name, sequence_number) AS example,
    arg_max(steps[1].actions[1], sequence_number) AS action
FROM (
    -- A window, since calls_since() is slow in bulk at so common a moment.
    SELECT *, bool_or(did(tags, 'file_tool')) OVER (ORDER BY calls_ago) AS is_older
    FROM recent_tool_calls(20)
    WHERE prompts_ago = 0
)
WHERE NOT is_older
    -- One plain command: a pipeline or a chain does what no single tool call can.
    AND len(steps) = 1
    AND NOT steps[1].piped
    AND (file IS NOT NULL OR steps[1].actions = ['search'])
    AND json_exists(offers, steps[1].actions[1])
    AND steps[1].name NOT IN ('find', 'tail')  -- no structured tool starts from a file's end
HAVING count(DISTINCT turn_number) >= $min_commands  -- parallel commands count as one
    -- Among builds and git work, the shell is where the agent already is.
    AND NOT EXISTS (
        FROM recent_tool_calls(20)
        WHERE calls_ago < $min_commands AND (is_check(actions) OR list_has_any(actions, ['git', 'commit']))
    )
    -- When the structured tool has just failed, the shell is the way round it.
    AND NOT EXISTS (
        FROM recent_tool_calls(20)
        WHERE outcome <> 'ok' AND did(tags, 'file_tool')
    );

-- Followed when a structured tool is used.
SELECT 1 FROM next_tool_calls(5) WHERE did(tags, 'file_tool');
