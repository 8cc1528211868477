-- One chunk's calls and moments, with only the columns that the queries name.
-- Finding the row ids first lets DuckDB skip the rest of the store, which is three times faster.
CREATE OR REPLACE TABLE tool_calls AS
SELECT ${call_columns}
FROM store.tool_calls
WHERE rowid IN (SELECT rowid FROM store.tool_calls SEMI JOIN chunk USING (session_id));

CREATE OR REPLACE TABLE moments AS
SELECT ${moment_columns}
FROM situated_moments
WHERE row_id IN (SELECT rowid FROM store.moments SEMI JOIN chunk USING (session_id) WHERE ${moments});
