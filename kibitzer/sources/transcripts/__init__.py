"""The transcript formats."""
