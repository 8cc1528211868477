-- Every table and view of the store, with its columns and their comments.
SELECT
    columns.table_name,
    relations.comment AS table_comment,
    column_name,
    data_type,
    coalesce(
        columns.comment,
        (
            SELECT arg_min(comment, own.table_name = 'tool_calls') FROM duckdb_columns() AS own
            WHERE own.table_name IN ('findings', 'tool_calls') AND own.column_name = columns.column_name
        )
    ) AS comment
FROM duckdb_columns() AS columns
JOIN (
    SELECT table_oid, comment FROM duckdb_tables() UNION ALL SELECT view_oid, comment FROM duckdb_views()
) AS relations USING (table_oid)
WHERE database_name = current_database() AND relations.comment IS NOT NULL
ORDER BY columns.table_name, column_index
