-- version = 1
-- summary = "Two uses of a command that Fledgling, blq or jetsam does better."
-- priority = 110
-- fresh_for = 3
-- advice = "insight"
-- requires = ["instead_of_search", "instead_of_read", "instead_of_diff", "instead_of_commit", "instead_of_push", "logged_tests"]
-- message = """{% if capability == 'logged_tests' %}Tests ran {{ uses }} times in the shell. `{{ tools[capability] }}` keeps each run's result, so it can be queried without running again.
--     {% elif capability in ['instead_of_commit', 'instead_of_push'] %}{{ uses }} raw git commands went to saving work. {{ tools[capability] }} does that in one step.
--     {% else %}{{ example }} or the like ran {{ uses }} times in the shell. {{ tools[capability] }} gives a structured answer to the same question.{% endif %}"""
-- instruction = "Use Fledgling, blq and jetsam, where they are set up, in place of the raw shell commands."
-- params = { min_uses = 2 }

WITH uses AS (
    SELECT
        sequence_number,
        step.name,
        offers,
        CASE
            WHEN list_has_any(step.actions, ['search', 'read']) AND names_no_code(step.text) THEN NULL
            WHEN did(step.actions, 'search') AND NOT step.piped THEN 'instead_of_search'
            WHEN step.name IN ('cat', 'head', 'tail') AND step.actions = ['read'] AND NOT step.piped
                THEN 'instead_of_read'
            WHEN step.name IN ('git diff', 'git log', 'git status', 'git show') THEN 'instead_of_diff'
            WHEN step.name IN ('git add', 'git commit') THEN 'instead_of_commit'
            WHEN step.name IN ('git push', 'git pull') THEN 'instead_of_push'
            WHEN did(step.actions, 'test') AND NOT step.partial THEN 'logged_tests'
        END AS capability
    FROM (SELECT sequence_number, offers, unnest(steps) AS step FROM recent_tool_calls(30))
)

SELECT capability, count(*) AS uses, arg_max(name, (sequence_number, name)) AS example
FROM uses
WHERE json_exists(offers, capability)
    -- An agent that has used the tool knows of it.
    AND NOT EXISTS (FROM recent_tool_calls(30) WHERE uses_provider_of(capability, tool_name, actions, bare_command))
GROUP BY capability
HAVING count(*) >= $min_uses AND bool_or(name <> 'git pull');  -- a sync would push too

-- Followed when that tool is used, by MCP or on the command line.
SELECT 1 FROM next_tool_calls(20) WHERE uses_provider_of(hit.capability, tool_name, actions, bare_command);
