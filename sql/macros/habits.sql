-- What makes a turn needless. The habit patterns, the brief and the audit all count by these.
-- Each tests one call; a turn is of a kind if all its calls are.

-- An edit with a file tool that went through.
CREATE TEMP MACRO is_plain_edit(tags) AS
list_contains(tags, 'edit') AND list_contains(tags, 'file_tool') AND list_contains(tags, 'ok');

-- An update of the agent's own to-do list. Reading the list is not one, since the agent waits for the answer.
CREATE TEMP MACRO is_todo_update(tags, tool_name) AS
list_contains(tags, 'plan') AND list_contains(tags, 'ok') AND NOT regexp_matches(tool_name, '(?i)list|get|read');

-- 1 for a command that only stages, 2 for one that commits, 3 for one that only pushes; NULL for any other.
CREATE TEMP MACRO git_step(tags, steps) AS CASE
    WHEN NOT list_contains(tags, 'git') OR NOT list_contains(tags, 'ok') OR list_contains(tags, 'failed') THEN NULL
    WHEN list_has_all(['git add'], [step.name FOR step IN steps]) THEN 1
    WHEN list_has_all(['git push'], [step.name FOR step IN steps]) THEN 3
    WHEN list_has_all(['git add', 'git commit', 'cat'], [step.name FOR step IN steps]) THEN 2
END;
