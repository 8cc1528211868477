"""The DuckDB file and the journals: import, export and forget."""
