"""The warm process behind the hook."""
