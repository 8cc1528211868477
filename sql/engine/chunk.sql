-- One chunk's calls and moments, with only the columns that the queries name.
-- The last chunk goes first, or both would be in memory at once.
DROP TABLE IF EXISTS memory.tool_calls;
DROP TABLE IF EXISTS memory.moments;

CREATE TABLE tool_calls AS
SELECT ${call_columns} FROM store.tool_calls SEMI JOIN chunk USING (session_id);

CREATE TABLE moments AS
SELECT ${moment_columns} FROM situated_moments SEMI JOIN chunk USING (session_id) WHERE ${moments};
