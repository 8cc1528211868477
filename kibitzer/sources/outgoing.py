"""The test for whatever Kibitzer passes on: advice, instructions, pages and cases."""

from kibitzer.sources.redact import redact


def masked(text: str) -> str:
    """Session text with each word that is not plainly harmless masked."""
    return redact(text)


def is_harmless(text: str) -> bool:
    """Whether a command can be repeated as it is."""
    return masked(text) == text
