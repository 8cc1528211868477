-- Every table and view of the store, with its columns. A column with no comment has that of its first namesake.
SELECT
    columns.table_name,
    relations.comment AS table_comment,
    column_name,
    data_type,
    coalesce(columns.comment, namesakes.comment) AS comment
FROM duckdb_columns() AS columns
JOIN (
    SELECT table_oid, comment FROM duckdb_tables() UNION ALL SELECT view_oid, comment FROM duckdb_views()
) AS relations USING (table_oid)
LEFT JOIN (
    SELECT column_name, arg_min(comment, (table_name <> 'tool_calls', table_name <> 'findings', table_name)) AS comment
    FROM duckdb_columns()
    WHERE database_name = current_database() AND comment IS NOT NULL
    GROUP BY ALL
) AS namesakes USING (column_name)
WHERE database_name = current_database() AND relations.comment IS NOT NULL
ORDER BY columns.table_name, column_index
