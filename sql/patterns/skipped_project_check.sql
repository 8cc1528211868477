-- version = 2
-- summary = "A commit of code that nothing has checked, in a project whose sessions mostly run a check that covers it."
-- priority = 15
-- fresh_for = 0
-- due = ["commit"]
-- modes = ["implement", "test", "free"]
-- message = "This commit has {{ edits }} code edit{{ 's' if edits > 1 }} that no check has seen. `{{ command }}` passed in {{ sessions }} earlier sessions of this project; it could {{ 'still run' if is_pushed else 'run before the push' }}."
-- skip_unless = { at_least = "min_edits", of = ["edit"], since = ["test", "build", "lint", "check", "run"] }
-- params = { min_sessions = 2, min_edits = 3, min_later_edits = 4 }

WITH calls AS (
    SELECT
        *,
        NOT bool_or(
            may_have_checked(actions, tool_name, arguments, steps) OR may_discard_edits(bare_command)
            OR (turns_ago > 0 AND is_commit(actions, outcome, bare_command))
        ) OVER (ORDER BY calls_ago) AS is_new
    FROM recent_tool_calls(60)
),

this_commit AS (
    SELECT
        list({'file': file, 'added': added_text, 'removed': removed_text})
            FILTER (is_new AND is_code_edit(actions, outcome, file, file_kind, changed_lines)) AS changes,
        string_agg(command, '; ') FILTER (is_new AND regexp_matches(bare_command, 'git (add|commit)')) AS staging,
        regexp_matches(staging, 'git (add ([^;&]* )?(-[Au]|--all|\.)(\s|;|$)|commit -\w*a)') AS adds_all,
        [
            change.file FOR change IN changes
            IF (adds_all OR contains(staging, parse_filename(change.file)))
            -- Neither an edit that was undone, nor the one that undid it.
            AND NOT list_contains(changes, {'file': change.file, 'added': change.removed, 'removed': change.added})
            -- Words with none of the punctuation of code are a docstring or a block comment.
            AND regexp_matches(concat(change.added, change.removed), '[=(){};\[<]')
        ] AS files,
        bool_or(turns_ago = 0 AND did(actions, 'push')) AS is_pushed,
        bool_or(is_check(actions)) AS has_checked,
        string_agg(bare_command, '; ') FILTER (outcome = 'error') AS failed_commands
    FROM calls
    HAVING bool_or(turns_ago = 0 AND is_commit(actions, outcome, bare_command))
        -- A commit hook may have done the checking, or have been skipped on purpose.
        AND NOT bool_or(
            did(actions, 'commit')
            AND (coalesce(has_commit_hook, false) OR shows_commit_hook(output) OR contains(command, '--no-verify'))
        )
        -- So may a run in another terminal.
        AND coalesce(max(outside_check_at) < max(called_at) FILTER (did(actions, 'edit')), true)
)

SELECT command, sessions, len(files) AS edits, is_pushed
FROM (SELECT *, bool_or(shows_hook) OVER () AS has_hook FROM usual_checks()), this_commit
WHERE edits >= if(has_checked, $min_later_edits, $min_edits)  -- a few touches after a check are not worth a word
    AND action IN ('lint', 'test', 'check')
    AND sessions >= $min_sessions
    AND sessions * 2 >= of_sessions
    AND NOT partial
    AND NOT has_hook
    AND covers(command, languages, files)
    AND contains(failed_commands, name) IS NOT true  -- it may not work today
ORDER BY sessions DESC, action DESC, command
LIMIT 1;

-- Followed when a check runs, and no push comes first.
SELECT 1
FROM next_tool_calls(3)
HAVING min(calls_later) FILTER (is_check(actions)) <= coalesce(min(calls_later) FILTER (did(actions, 'push')), 3);
