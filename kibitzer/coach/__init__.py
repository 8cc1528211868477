"""The live coach: a session's events in, advice out."""
