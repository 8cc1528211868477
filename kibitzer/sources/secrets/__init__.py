"""The ways of finding a secret in text. `sources/redact.py` puts them together."""
