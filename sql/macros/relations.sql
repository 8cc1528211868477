-- What the macros are built on. In the sandbox these stand empty, and each run shadows or fills them.

-- The call that is "now".
CREATE TEMP VIEW anchor AS SELECT thread, sequence_number, turn_number, prompt_number FROM tool_calls LIMIT 0;

CREATE TABLE recalled_checks (
    session_id VARCHAR, project VARCHAR, action VARCHAR, name VARCHAR, command VARCHAR, partial BOOLEAN,
    sessions BIGINT, of_sessions BIGINT
);

CREATE TABLE recalled_fixes (
    session_id VARCHAR, project VARCHAR, error_signature VARCHAR, failed_command VARCHAR, fix VARCHAR
);
