-- version = 2
-- summary = "Finding code by reading and searching, with a semantic tool on offer and unused."
-- priority = 30
-- fresh_for = 3
-- advice = "insight"
-- requires = ["semantic"]
-- message = "{{ lookups }} of {{ calls }} calls were reads or searches. {{ tools.semantic }} finds definitions across the codebase in one call."
-- instruction = "Find definitions with the semantic code tools before reading or searching file by file."
-- skip_unless = { at_least = "min_lookups", of = ["read", "search"], none_of = ["semantic"] }
-- params = { min_calls = 10, min_lookups = 5 }

SELECT
    count(*) AS calls,
    count(*) FILTER (
        list_has_any(actions, ['read', 'search']) AND coalesce(file_kind, '') NOT IN ('prose', 'config')
        AND NOT names_no_code(coalesce(file, path, bare_command))
    ) AS lookups
FROM recent_tool_calls(40)
HAVING calls >= $min_calls
    AND lookups >= $min_lookups
    AND NOT EXISTS (FROM thread_calls() WHERE did(tags, 'semantic'));

-- Followed when a semantic tool is called.
SELECT 1 FROM next_tool_calls(10) WHERE did(actions, 'semantic');
