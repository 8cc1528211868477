-- What sessions of this project had learnt before this session began.

-- One row per check: how many of the latest `of_sessions` sessions ran it.
CREATE TEMP MACRO usual_checks() AS TABLE
SELECT recalled_checks.* EXCLUDE (session_id, project)
FROM recalled_checks JOIN recent_tool_calls(1) AS latest USING (session_id, project);

-- Fixes for the errors of the latest turn.
CREATE TEMP MACRO earlier_fixes() AS TABLE
SELECT recalled_fixes.* EXCLUDE (session_id, project)
FROM recalled_fixes
JOIN (SELECT DISTINCT session_id, project, error_signature FROM recent_tool_calls(8) WHERE turns_ago = 0) AS errors
    USING (session_id, project, error_signature);
