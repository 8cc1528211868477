-- version = 1
-- summary = "Finding code by reading and searching, with a semantic tool on offer and unused."
-- priority = 30
-- fresh_for = 3
-- advice = "insight"
-- requires = ["semantic"]
-- message = "{{ lookups }} of {{ calls }} calls were reads or searches. {{ tools.semantic }} finds definitions across the codebase in one call."
-- instruction = "Find definitions with the semantic code tools before reading or searching file by file."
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
    AND NOT bool_or(did(actions, 'semantic'))
    -- Later in a session the tool may have been used before the window.
    AND min(sequence_number) = 1;

-- Followed when a semantic tool is called.
SELECT 1 FROM next_tool_calls(10) WHERE did(actions, 'semantic');
