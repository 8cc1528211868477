-- One chunk's calls and moments, with only the columns that the queries name.
CREATE OR REPLACE TABLE tool_calls AS
SELECT ${call_columns} FROM store.tool_calls SEMI JOIN chunk USING (session_id);

CREATE OR REPLACE TABLE moments AS
SELECT ${moment_columns} FROM situated_moments SEMI JOIN chunk USING (session_id) WHERE ${moments};
