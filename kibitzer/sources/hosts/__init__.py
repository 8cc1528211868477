"""The hook hosts: their payloads, replies and settings files."""
