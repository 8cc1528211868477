"""The test for whatever Kibitzer passes on: advice, instructions, pages and cases.

Redaction removes what looks like a secret. This keeps only what looks harmless, so it also covers history that was
stored under weaker rules.
"""

import re
from functools import cache, lru_cache

from kibitzer.bundle import vocabulary
from kibitzer.sources.randomness import looks_random
from kibitzer.sources.redact import MARK, redact

_VALUE = r"""(?P<value>(?:"[^"]*+"?|'[^']*+'?|\\.|[^\s"'`;&|\\])++)"""
_VARIABLE = re.compile(rf"(?<![\w.-])(?P<name>-{{0,2}}[A-Za-z_][\w.-]*+)=(?![=>~]){_VALUE}")
_OPTION = re.compile(rf"(?<!\S)(?P<name>--?[A-Za-z][\w-]++) ++(?!-){_VALUE}")
_SHORT_OPTION = re.compile(rf"(?<!\S)-[pP] *+(?!-){_VALUE}")
_HEADER = re.compile(r"""(?<!\S)(?:-H|--header)[ =]?["']?(?P<name>[\w-]++): ?(?P<value>[^"'\n]++)""")
_SIMPLE_COMMAND = re.compile(r"[^;&|\n]++")
_WORD = re.compile(r"""[^\s"'`]++""")
_PIECE = re.compile(r"[A-Za-z0-9]++")

_MAY_NAME_A_SECRET = re.compile(
    r"(?i)pass(?!with|-with|ed|thr|ive)|secret|token(?!s|iz)|auth(?!or(?!iz))|cred|cookie|bearer|keys?(?![a-z])"
    r"|(?<![a-z])(?:pwd?|pin|otp|pat|salt|jwt|sig|signature|login|mnemonic)(?![a-z])"
)
_PLAIN_HEADER = re.compile(r"(?i)accept[\w-]*|content-\w+|cache-control|host|origin|user-agent|[\w-]+-version")
_REFERENCE = re.compile(r"\$[A-Z_][A-Z_\d]*|\$\{\w+\}|\$\(.*", re.S)
_PLACE = re.compile(r"(?:\.{0,2}/|~/|[A-Z]:\\|\$\{?\w+\}?/|\w+://).*|\.{1,2}|[\w./-]+\.[a-z]{1,4}", re.S)
_SMALL_NUMBER = re.compile(r"\d{1,5}(?:[.:]\d{1,5}){0,3}[a-z]{0,2}")
_PATH = re.compile(r"[(\[<]?(?:\.{0,2}/|~/|[A-Z]:\\).*[/\\]|.*\w\.[a-z]{1,5}(?:$|[:(),.#\]])")
_LEADING_NAME = re.compile(r"-{0,2}[A-Za-z_][A-Za-z_.-]*+=")
_PASSWORD_SYMBOL = re.compile(
    r"[A-Za-z0-9][!#%^]++[A-Za-z0-9]|[a-z]\$++[a-z0-9]|:[^/@]{1,200}+@|://[^/@]{1,200}+(?<!//git)@"
    r"|[A-Za-z0-9]@(?![\w-]++\.\w|[\^~v]?\d|latest|next|main|\{)"
)
# A count, a date, a short commit hash, a size, a version or the code of a diagnostic.
_NUMBER = re.compile(
    r"\d{1,5}[A-Za-z]{0,3}|20\d\d[01]\d[0-3]\d\d{0,6}|\d\dT\d\d|(?=\d*[a-f])[\da-f]{7,12}|[a-z]{1,2}\d{1,5}|[A-Z]{1,4}\d{1,5}"
    r"|\d+x\d+|[v\d]\d*(?:alpha|beta|rc|[abms])\d+s?"
)
_HASH = re.compile(r"[\da-f]+")
_NUMBERED_WORD = re.compile(r"([A-Z]?[a-z]++|[A-Z]++)?\d++([a-z]?)")
_TAKES_A_SECRET = re.compile(
    r"(?i)(?:^|[;&|] ?|(?<!\S)[^\s-]\S*+ )(?:login|passw(?:or)?d|secrets?|token|unlock) [^\s;&|]"
)


@lru_cache(maxsize=4096)
def masked(text: str) -> str:
    """Session text with each word that is not plainly harmless masked."""
    text = redact(text)
    if "=" in text:
        text = _VARIABLE.sub(_checked_variable, text)
    if "-" in text:
        text = _HEADER.sub(_checked_header, _OPTION.sub(_checked_option, text))
    if "-p" in text or "-P" in text:
        text = _SIMPLE_COMMAND.sub(_checked_short_options, text)
    return _WORD.sub(lambda word: _checked_word(word[0]), text)


def is_harmless(text: str) -> bool:
    """Whether a command can be repeated as it is. In `tool login ann opensesame`, no single word shows the risk."""
    return MARK not in text and masked(text) == text and not _TAKES_A_SECRET.search(text)


def _checked_variable(found: re.Match[str]) -> str:
    """Any word could be a password, so a variable keeps its value only if the name or the value is well known."""
    name, value = found["name"], found["value"].strip("\"'")
    if _MAY_NAME_A_SECRET.search(name):
        return _checked_option(found)
    is_known = name.startswith("-") or _is_setting(name.lower()) or value.lower() in _listed("values")
    if is_known or not _PIECE.search(value) or _SMALL_NUMBER.fullmatch(value) or _points_elsewhere(value):
        return found.string[found.start() : found.start("value")] + _checked_inner(found["value"])
    return _without_value(found)


def _checked_inner(value: str) -> str:
    """As in `--env=NAME=value`. One level is looked into; anything deeper is masked."""
    return _VARIABLE.sub(
        lambda found: _without_value(found) if "=" in found["value"] else _checked_variable(found), value
    )


def _checked_option(found: re.Match[str]) -> str:
    value = found["value"].strip("\"'")
    if (
        not _MAY_NAME_A_SECRET.search(found["name"])
        or _REFERENCE.fullmatch(value)
        or value in ("0", "1", "true", "false")
    ):
        return found[0]
    return found[0] if found["name"].lower().endswith(("file", "path", "dir")) else _without_value(found)


def _checked_header(found: re.Match[str]) -> str:
    is_plain = _PLAIN_HEADER.fullmatch(found["name"]) or _REFERENCE.fullmatch(found["value"].removeprefix("Bearer "))
    return found[0] if is_plain else _without_value(found)


def _checked_short_options(command: re.Match[str]) -> str:
    words = [word.rpartition("/")[2] for word in command[0].partition(" -p")[0].split()]
    if "login" not in words and not _listed("plain_p").isdisjoint(words):
        return command[0]
    return _SHORT_OPTION.sub(_checked_short_option, command[0])


def _checked_short_option(found: re.Match[str]) -> str:
    value = found["value"].strip("\"'")
    return found[0] if _SMALL_NUMBER.fullmatch(value) or _points_elsewhere(value) else _without_value(found)


def _without_value(found: re.Match[str]) -> str:
    """A quote that closes around the whole assignment stays."""
    value = found["value"]
    closing = value[-1] if value[-1] in "\"'" and value.count(value[-1]) % 2 else ""
    return found.string[found.start() : found.start("value")] + MARK + closing


def _points_elsewhere(value: str) -> bool:
    return bool(_REFERENCE.fullmatch(value) or _PLACE.fullmatch(value))


def _is_setting(name: str) -> bool:
    return name in _listed("settings") or name.rpartition("_")[2] in _listed("settings")


@lru_cache(maxsize=16384)
def _checked_word(word: str) -> str:
    if _is_plain(word):
        return word
    name = _LEADING_NAME.match(word)
    return name[0] + MARK if name and _is_plain(name[0]) else MARK


def _is_plain(word: str) -> bool:
    word = word.replace(MARK + "@", "").replace(MARK, "x")
    pieces = _PIECE.findall(word)
    if _PASSWORD_SYMBOL.search(word):
        return False
    if "://" not in word and "=" not in word and _PATH.match(word):
        return not any(looks_random(piece, 14) and not _HASH.fullmatch(piece) for piece in pieces)
    return all(map(_is_plain_piece, pieces)) and not looks_random(word, 18)


def _is_plain_piece(piece: str) -> bool:
    if piece.isalpha():
        return not looks_random(piece, 10 if piece.islower() or piece.isupper() else 8)
    if _NUMBER.fullmatch(piece) or piece.lower() in _listed("spelled_with_digits"):
        return True
    numbered = _NUMBERED_WORD.findall(piece)
    return len(numbered) == 1 and _is_often_numbered(*numbered[0]) and not looks_random(piece, 10)


def _is_often_numbered(word: str, letter_after: str) -> bool:
    return not letter_after and (word == "V" or word.lower() in _listed("numbered"))


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(vocabulary("secrets")["harmless"][name].split())
