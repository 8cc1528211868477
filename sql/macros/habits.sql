-- What makes a turn needless. The habit patterns, the brief and the audit all count by these.
-- Each tests one call; a turn is of a kind if all its calls are.

-- An edit with a file tool that went through.
CREATE TEMP MACRO is_plain_edit(tags) AS
list_contains(tags, 'edit') AND list_contains(tags, 'file_tool') AND list_contains(tags, 'ok');

-- An update of the agent's own to-do list. Reading the list is not one, since the agent waits for the answer.
CREATE TEMP MACRO is_todo_update(tags, tool_name) AS
list_contains(tags, 'plan') AND list_contains(tags, 'ok') AND NOT regexp_matches(tool_name, '(?i)list|get|read');

-- What a shell command that passed did, if it was nothing but one kind of routine step.
CREATE TEMP MACRO routine_step(tags, steps) AS CASE
    WHEN NOT list_contains(tags, 'ok') OR list_contains(tags, 'failed') OR coalesce(len(steps), 0) = 0 THEN NULL
    WHEN list_has_any(tags, ['test', 'lint', 'build', 'check', 'format']) THEN CASE
        WHEN NOT list_has_any(tags, ['edit', 'git', 'commit', 'push', 'install', 'run', 'read', 'search', 'poll'])
            THEN 'check'
    END
    WHEN list_has_all(['git add'], [step.name FOR step IN steps]) THEN 'stage'
    WHEN list_has_all(['git push'], [step.name FOR step IN steps]) THEN 'push'
    WHEN list_contains(tags, 'commit')
        AND list_has_all(['git add', 'git commit', 'cat', 'git status', 'git log'], [step.name FOR step IN steps])
        THEN 'commit'
END;

-- Whether a routine step could have been joined with && to the one in the turn before.
CREATE TEMP MACRO could_be_joined(earlier, later) AS
coalesce((earlier, later) IN (('stage', 'commit'), ('commit', 'push'), ('check', 'check')), false)
AND earlier IS NOT NULL AND later IS NOT NULL;
