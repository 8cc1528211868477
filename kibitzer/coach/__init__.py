"""The live coach: which patterns are due, and what they say."""
