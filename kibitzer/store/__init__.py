"""Journals and the DuckDB file."""
