-- version = 2
-- summary = "A commit of code edits with no check of any kind since the first of them."
-- priority = 16
-- fresh_for = 0
-- trial = true
-- due = ["commit"]
-- modes = ["implement", "test", "free"]
-- message = "This commit has {{ edits }} code edits that no test, build or lint has seen. One could run before the push."
-- skip_unless = { at_least = "min_edits", of = ["edit"], since = ["test", "build", "lint", "check", "run"] }
-- params = { min_edits = 3 }

SELECT count(*) FILTER (is_code_edit(actions, outcome, file, file_kind, changed_lines)) AS edits
FROM (
    SELECT *, bool_or(turns_ago > 0 AND did(actions, 'commit')) OVER (ORDER BY calls_ago) AS is_committed
    FROM recent_tool_calls(60)
)
WHERE NOT is_committed
HAVING edits >= $min_edits
    AND bool_or(turns_ago = 0 AND is_commit(actions, outcome, bare_command))
    AND NOT bool_or(may_have_checked(actions, tool_name, arguments, steps) OR coalesce(has_commit_hook, false))
    AND NOT bool_or(may_discard_edits(bare_command) OR (did(actions, 'commit') AND shows_commit_hook(output)));

-- Followed when a check runs.
SELECT 1 FROM next_tool_calls(3) WHERE is_check(actions);
