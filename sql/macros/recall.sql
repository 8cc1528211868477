-- What this project's earlier sessions had learnt before this session began.

-- `anchor` is one row. A semi join would do, but in bulk DuckDB makes a cross product of that.
CREATE TEMP MACRO recall(memory_name) AS TABLE
SELECT recalled.* EXCLUDE (_recaller)
FROM query_table('recalled_' || lower(memory_name)) AS recalled, anchor
WHERE recalled._recaller = anchor._recaller;

-- DuckDB checks a macro without parameters when it is made, so these stand in until a query shadows them.
CREATE TEMP VIEW recalled_session_checks AS SELECT 0 AS _recaller, '' AS name LIMIT 0;
CREATE TEMP VIEW recalled_session_fixes AS SELECT 0 AS _recaller, '' AS error_signature LIMIT 0;

-- One row per check: how many of the latest `of_sessions` sessions ran it.
CREATE TEMP MACRO usual_checks() AS TABLE
FROM recall('session_checks');

-- Fixes for the errors of the latest turn.
CREATE TEMP MACRO earlier_fixes() AS TABLE
FROM recall('session_fixes')
WHERE error_signature IN (SELECT error_signature FROM recent_tool_calls(8) WHERE turns_ago = 0);
