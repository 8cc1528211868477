"""The one event shape that every host's payloads become, trimmed and redacted."""
