-- Write only the calls that differ. A session that goes on adds a few, so the file gathers no dead rows.
CREATE OR REPLACE TEMP TABLE stored_calls AS
SELECT rowid AS row_id, hash(tool_calls) AS content
FROM tool_calls
WHERE session_id IN (SELECT session_id FROM staged_sessions);

DELETE FROM tool_calls
WHERE rowid IN (
    SELECT row_id FROM stored_calls WHERE content NOT IN (SELECT hash(staged_tool_calls) FROM staged_tool_calls)
);

INSERT INTO tool_calls
FROM staged_tool_calls WHERE hash(staged_tool_calls) NOT IN (SELECT content FROM stored_calls);

DELETE FROM sessions WHERE session_id IN (SELECT session_id FROM staged_sessions);
INSERT INTO sessions FROM staged_sessions;

-- A finding is anchored to its call's id; an import can renumber the calls.
UPDATE findings SET sequence_number = call.sequence_number
FROM staged_tool_calls AS call
WHERE findings.session_id = call.session_id
    AND findings.agent_id IS NOT DISTINCT FROM call.agent_id
    AND findings.tool_use_id = call.tool_use_id
    AND findings.sequence_number <> call.sequence_number;

DELETE FROM moments WHERE session_id IN (SELECT session_id FROM staged_sessions);
INSERT INTO moments FROM staged_moments;
DELETE FROM prompts WHERE session_id IN (SELECT session_id FROM staged_sessions);
INSERT INTO prompts FROM staged_prompts;
