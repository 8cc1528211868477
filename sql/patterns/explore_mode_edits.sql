-- version = 2
-- summary = "An edit of the project in explore mode."
-- priority = 80
-- fresh_for = 0
-- due = ["edit"]
-- modes = ["explore"]
-- message = """The edit of {{ file }} came in {{ 'plan' if in_plan_mode else 'explore' }} mode, which is for reading.
--     {% if is_subagent %} The change could go in the report instead.
--     {% elif in_plan_mode %} The change could go in the plan, to be made once that is approved.
--     {% elif tools.change_mode %} {{ tools.change_mode }} can switch to implement.
--     {% else %} Describing the change would leave the choice with the user.{% endif %}"""
-- instruction = "In plan or explore mode, describe changes instead of making them."

SELECT file, permission_mode = 'plan' AS in_plan_mode, agent_id IS NOT NULL AS is_subagent, mode
FROM recent_tool_calls(10)
WHERE turns_ago = 0
    AND did(actions, 'edit')
    AND outcome <> 'cancelled'
    -- The host enforces its own plan mode, so an edit that it let through was permitted.
    AND (permission_mode IS DISTINCT FROM 'plan' OR error_class = 'plan_mode')
    -- Plans, and scratch files outside the project, are what exploring is meant to write.
    AND file IS NOT NULL
    AND NOT regexp_matches(file, '(?i)(^|/)\.(claude|codex|gemini|context)/|(^|[^a-z])plan(s|ning)?([^a-z].*)?\.md$')
    -- The mode is read after the turn, so the edit may have come before a switch in the same turn.
    AND NOT EXISTS (
        FROM recent_tool_calls(10) WHERE turns_ago = 0 AND (did(actions, 'mode') OR tool_name = 'EnterPlanMode')
    );

-- Followed when the mode changes before any further edit, or the edits stop.
SELECT 1
FROM next_tool_calls(5)
HAVING NOT bool_or(did(actions, 'edit') AND file IS NOT NULL AND mode = hit.mode)
    AND (count(*) = 5 OR bool_or(mode <> hit.mode));
