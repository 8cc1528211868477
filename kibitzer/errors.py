"""Errors that are the user's to mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class KibitzerError(Exception):
    """Shown as its message, without a traceback. The message says what to do next."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    names = sorted(valid)
    if nearest := get_close_matches(name.lower(), names, n=1, cutoff=0.6):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(names) or 'none'}"
