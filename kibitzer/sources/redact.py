"""Secrets out of text, before anything is written. `outgoing.py` has the stricter test for what is passed on."""

from functools import lru_cache

from kibitzer.sources.secrets.random_strings import random_spans
from kibitzer.sources.secrets.structure import structural_spans
from kibitzer.sources.secrets.words import MARK, Span

# Read this far past a cut, so that a secret lying across it is still recognised.
_MARGIN = 100
_LONGEST_REMEMBERED = 400


def redact(text: str) -> str:
    """Short texts such as paths and test commands come again and again, so their results are remembered."""
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _redacted(text)


def _redacted(text: str) -> str:
    if not text.isascii():
        text = well_formed(text)
    as_ascii = text.encode("ascii", "replace")  # one byte a character, so that positions agree
    spans = structural_spans(text, as_ascii) + random_spans(text, as_ascii)
    return without(text, spans) if spans else text


_remembered = lru_cache(maxsize=4096)(_redacted)


def without(text: str, spans: list[Span]) -> str:
    """Spans that overlap become one mark."""
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept += [text[position:start], MARK]
        position = max(position, end)
    return "".join(kept) + text[position:]


def well_formed(text: str) -> str:
    """Without the lone surrogates that JavaScript hosts leave where they cut a string."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def excerpt(text: str, limit: int) -> str:
    """The start of a text, redacted."""
    if len(text) <= limit:
        return redact(text)
    kept = redact(text[: limit + _MARGIN])
    # Marks can be shorter than what they replace. That must not bring the margin's raw edge into view.
    return kept[: min(limit, len(kept) - _MARGIN // 2) if len(text) > limit + _MARGIN else limit] + "…"


def tail_excerpt(text: str, limit: int) -> str:
    """The end of a text, redacted."""
    kept = redact(text[-limit - _MARGIN :])
    return kept[_MARGIN // 2 if len(text) > limit + _MARGIN else 0 :][-limit:]
