-- Sessions that were derived from their first event on.
DELETE FROM tool_calls WHERE session_id IN (FROM restarted);
DELETE FROM moments WHERE session_id IN (FROM restarted);
DELETE FROM prompts WHERE session_id IN (FROM restarted);
DELETE FROM memories WHERE session_id IN (FROM restarted);

-- The others only grow, but for a call whose result came late.
DELETE FROM tool_calls WHERE (thread, sequence_number) IN (SELECT thread, sequence_number FROM staged_tool_calls);
DELETE FROM sessions WHERE session_id IN (FROM touched);
DELETE FROM session_states WHERE session_id IN (FROM touched);

INSERT INTO tool_calls FROM staged_tool_calls;
INSERT INTO moments FROM staged_moments;
INSERT INTO prompts FROM staged_prompts;
INSERT INTO sessions BY NAME FROM staged_sessions;
INSERT INTO session_states FROM staged_session_states;
