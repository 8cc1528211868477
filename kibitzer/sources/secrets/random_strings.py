"""Random-looking strings, which are secrets unless they are plainly hashes, ids or paths."""

import re
from functools import lru_cache

from kibitzer.sources.secrets.names import names_an_id
from kibitzer.sources.secrets.words import Span, is_hex, listed, looks_random

_SHORTEST = 16
_SHORTEST_HEX = 24
# With every letter and digit turned into x, a plain search finds the few long runs that are worth a closer look.
_AS_RUNS = bytes(ord("x") if chr(byte).isalnum() else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * 10
# Most long runs are short words in camel case, which this shows at little cost.
_WORDS = re.compile(rb"(?=[a-z]{0,14}+(?![a-z]))[a-z]*+(?>(?:[A-Z](?=[a-z]{0,2}[aeiouy])[a-z]{2,14}+)*)")
_REST = re.compile(r"[A-Za-z0-9+/_-]*+")
_PATH_PART = re.compile(r"[^/]++")
_NAME_BEFORE = re.compile(r"""(?<![\w-])([\w-]++)\\?["']?( ?[:=] ?| )\\?["']?$""")
_IN_URL = re.compile(r"""(?<!file)://[^\s"']*+$""")
_FILE_ENDING = re.compile(r"(?:\.[a-z]{1,8})*?\.[a-z][a-z\d]{0,4}(?![\w.-])")
_PREFIXED_HEX = re.compile(
    r"(?:[A-Za-z][A-Za-z\d]{0,9}(?:[_-][A-Za-z\d]{1,6}){0,2}[_-]|[A-Z]{2}|dapi)"
    r"(?=[\w-]{28})[\dA-Fa-f]{16}[\dA-Fa-f_-]*+|[\da-f]{32}-us\d+"
)
_PUBLIC_ID = re.compile(r"01[\dA-HJKMNP-TV-Z]{24}|c[a-z\d]{24}|AAAA[BCE][\w+/]++")  # ULID, CUID, public SSH key
_PREFIX = re.compile(r"[A-Za-z\d]*+")


def random_spans(text: str, as_ascii: bytes) -> list[Span]:
    runs = as_ascii.translate(_AS_RUNS) + b" "
    spans: list[Span] = []
    end = word_end = 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        if _is_odd(as_ascii[start:end][:200]):
            start, end = start - _reach(text[word_end:start][::-1], 0), _reach(text, end)
            spans += _secrets_in(text, start, word_end := end)
    return spans


@lru_cache(maxsize=32768)
def _is_odd(run: bytes) -> bool:
    return not _WORDS.fullmatch(run) and (is_hex(run.decode()) or looks_random(run.decode(), len(_LONG_RUN)))


def _reach(text: str, position: int) -> int:
    rest = _REST.match(text, position)
    return rest.end() if rest else position


def _secrets_in(text: str, start: int, end: int) -> list[Span]:
    """A slash is part of a key in base64, and divides a path or an address."""
    word, before = text[start:end], text[max(start - 200, 0) : start]
    is_file = bool(_FILE_ENDING.match(text[end : end + 40]))
    if "/" in word and _IN_URL.search(before + word[:3]):
        parts = [part.span() for part in _PATH_PART.finditer(text, start, end)]
        return [(a, b) for a, b in parts[: -1 if is_file else None] if _is_secret_in_url(text[a:b], text[a - 4 : a])]
    if (
        is_file
        or len(word) < _SHORTEST
        or (before.endswith("\\") and ":\\" in before)
        or ("/" in word and not _is_base64(word))
    ):
        return []
    return [(start, end)] if _is_secret(word, before) else []


def _is_base64(word: str) -> bool:
    """Base64 has short runs of small letters by chance. A path starts with a word, or has a longer one or a hash."""
    first, pieces = word.lstrip("/").partition("/")[0], re.split("[/_-]", word[:400])
    is_path = _is_word(first, 3) or any(_is_word(piece, 5) or is_hex(piece) for piece in pieces)
    return not is_path and looks_random(word, 12)


def _is_word(piece: str, shortest: int) -> bool:
    return len(piece) >= shortest and piece.isalpha() and piece.islower() and not looks_random(piece, shortest)


def _is_secret_in_url(part: str, before: str) -> bool:
    is_key_after_version = len(part) == 32 and before[:2] == "/v"  # as in /v3/<key>
    return is_key_after_version if is_hex(part) else _is_secret(part, "")


def _is_secret(word: str, before: str) -> bool:
    named = _NAME_BEFORE.search(before[-60:])
    if named and names_an_id(named[1]) and (named[2] != " " or named[1][0] == "-" or named[1].lower() == "id"):
        return False
    if is_hex(word):
        return bool(named and named[2] == "=" and len(word) >= _SHORTEST_HEX)
    prefix = _PREFIX.match(word)
    if (prefix and prefix[0].lower() in listed("names", "id_prefixes")) or before.endswith("h1:"):
        return False
    if _PREFIXED_HEX.fullmatch(word):
        return True
    pieces = [piece for piece in re.split("[_-]", word[:400]) if not is_hex(piece)]
    # Each piece counts alone too, or a vendor's prefix would make a short key look like words.
    is_random = any(len(text) >= _SHORTEST and looks_random(text, 12) for text in ("-".join(pieces), *pieces))
    return is_random and not _PUBLIC_ID.fullmatch(word)
