-- Every table that holds rows of a session, so that `forget` cannot overlook a new one.
SELECT table_name
FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
WHERE database_name = 'store' AND column_name = 'session_id';
