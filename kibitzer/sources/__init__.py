"""Where events come from: hook hosts, transcript formats and the workspace. All text is trimmed and redacted here."""
