-- version = 1
-- summary = "A commit after code edits, without the lint or test that this project usually runs."
-- priority = 15
-- fresh_for = 1
-- due = ["commit"]
-- modes = ["implement", "test", "free"]
-- message = "This commit has {{ unseen }} code edit{{ 's' if unseen > 1 }} that `{{ command }}` has not seen. {{ sessions }} earlier sessions in this project ran it; it could {{ 'still run' if is_pushed else 'run before the push' }}."
-- params = { min_sessions = 2, min_later_edits = 4 }

WITH calls AS (
    SELECT
        *,
        is_code_edit(actions, outcome, file, file_kind, changed_lines) AS is_edit,
        CASE WHEN regexp_matches(bare_command, 'git (add|commit (-\w*a|--all))') THEN NOT regexp_matches(
            regexp_replace(bare_command || ';', 'git add( \S+\.(md|rst|txt))+;', '', 'g'),
            'git (add|commit (-\w*a|--all))'
        ) END AS adds_only_prose,
        bool_or(did(actions, 'lint') OR did(actions, 'check')) OVER since AS is_linted,
        bool_or(did(actions, 'test') OR did(actions, 'check')) OVER since AS is_tested,
        bool_or(did(actions, 'build') AND outcome = 'ok') OVER since AS is_built,
        bool_or(turns_ago > 0 AND is_commit(actions, outcome, bare_command)) OVER since AS is_committed
    FROM recent_tool_calls(60)
    WINDOW since AS (ORDER BY calls_ago)
),

this_commit AS (
    SELECT
        count(*) FILTER (is_edit) AS edits,
        count(*) FILTER (is_edit AND NOT is_linted) AS unlinted_edits,
        count(*) FILTER (is_edit AND NOT is_tested) AS untested_edits,
        bool_and(is_built OR file_kind = 'test') FILTER (is_edit) AS needs_no_type_check,
        bool_or(turns_ago = 0 AND did(actions, 'push')) AS is_pushed
    FROM calls
    WHERE NOT is_committed
    HAVING edits > 0
        AND bool_or(turns_ago = 0 AND is_commit(actions, outcome, bare_command))
        -- Where only prose was added, the code is not in this commit.
        AND NOT coalesce(bool_and(adds_only_prose), false)
        -- A commit hook, a subagent or a run in another terminal may have done the checking.
        AND NOT bool_or(did(actions, 'commit') AND (coalesce(has_commit_hook, false) OR shows_commit_hook(output)))
        AND NOT bool_or(did(actions, 'delegate') AND calls_ago < 10)
        AND coalesce(max(outside_check_at) < max(called_at) FILTER (is_edit), true)
)

SELECT
    action,
    command,
    sessions,
    CASE action WHEN 'lint' THEN unlinted_edits ELSE untested_edits END AS unseen,
    is_pushed
FROM usual_checks(), this_commit
WHERE action IN ('lint', 'test')
    AND sessions >= $min_sessions
    AND sessions * 3 >= of_sessions
    AND NOT partial
    AND length(command) <= 80
    -- A build checks types as well, and type checks often leave the tests out.
    AND NOT (action = 'lint' AND needs_no_type_check AND regexp_matches(command, 'type|tsc|mypy|pyright|cargo check'))
    -- A touch or two after the check ran is not worth a word.
    AND (unseen = edits OR unseen >= $min_later_edits)
ORDER BY sessions DESC, action, command
LIMIT 1;

-- Followed when that kind of check runs, and no push comes first.
SELECT 1
FROM next_tool_calls(3)
HAVING min(calls_later) FILTER (list_has_any(actions, [hit.action, 'check']))
    <= coalesce(min(calls_later) FILTER (did(actions, 'push')), 3);
