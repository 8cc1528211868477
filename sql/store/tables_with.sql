-- Every table that has these columns, so that a new table cannot be overlooked.
SELECT table_name
FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
WHERE database_name = 'store'
GROUP BY table_name
HAVING list_has_all(list(column_name), $1::VARCHAR[]);
