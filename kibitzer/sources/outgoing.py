"""The test for whatever Kibitzer passes on: advice, instructions, pages and cases.

Redaction removes what looks like a secret. This keeps only what looks harmless, so it also covers history that was
stored under weaker rules.
"""

import re
from functools import lru_cache

from kibitzer.sources.redact import redact, without
from kibitzer.sources.secrets.files import written_spans
from kibitzer.sources.secrets.words import MARK, is_plain, listed

# A shell word. A quote that is followed by a space closes a text around the word, and opens none.
_VALUE = r"""(?P<value>(?>(?:"(?![\s;])[^"]*+"?|'(?![\s;])[^']*+'?|\\.|[^\s"'`;&|\\]++)+))"""
_VARIABLE = re.compile(rf"(?<![\w.-])(?P<name>-{{0,2}}[A-Za-z_][\w.-]*+)=(?![=>~]){_VALUE}")
_OPTION = re.compile(rf"(?<!\S)(?P<name>--?[A-Za-z][\w-]*+) ++(?!-){_VALUE}")
_SHORT_OPTION = re.compile(rf"(?<!\S)-[pP] *+(?!-){_VALUE}")
_HEADER = re.compile(r"""(?<!\S)(?:-H|--header)[ =]?["']?(?P<name>[\w-]++): ?(?P<value>[^"'\n]++)""")
_SIMPLE_COMMAND = re.compile(r"[^;&|\n]++")
_WORD = re.compile(r"""[^\s"'`]++""")

_MAY_NAME_A_SECRET = re.compile(
    r"(?i)pass(?!with|-with|ed|thr|ive)|secret|token(?!s|iz)|auth(?!or(?!iz))|cred|cookie|bearer|keys?(?![a-z])"
    r"|(?<![a-z])(?:pwd?|pin|otp|pat|salt|jwt|sig|signature|login|mnemonic)(?![a-z])"
)
_PLAIN_HEADER = re.compile(r"(?i)accept[\w-]*|content-\w+|cache-control|host|origin|user-agent|[\w-]+-version")
_REFERENCE = re.compile(r"\$[A-Z_][A-Z_\d]*|\$\{\w+\}|\$\(.*", re.S)
_PLACE = re.compile(r"(?:\.{0,2}/|~/|[A-Z]:\\|\$\{?\w+\}?/|\w+://).*|\.{1,2}|[\w./-]+\.[a-z]{1,4}", re.S)
_SMALL_NUMBER = re.compile(r"\d{1,5}(?:[.:]\d{1,5}){0,3}[a-z]{0,2}")
_ONE_CHARACTER = re.compile(r"\W*+\w?\W*+")
_USER_AND_PASSWORD = re.compile(r"[\w.@-]++[:%](?![\d$/])")
_LEADING_NAME = re.compile(r"-{0,2}[A-Za-z_][A-Za-z_.-]*+=")
_TAKES_A_SECRET = re.compile(
    r"(?i)(?:^|[;&|] ?|(?<!\S)[^\s-]\S*+ )(?:login|passw(?:or)?d|secrets?|token|unlock) [^\s;&|]"
)


@lru_cache(maxsize=4096)
def masked(text: str) -> str:
    """Session text with each word that is not plainly harmless masked."""
    text = redact(without(text, written_spans(text)))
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
    name, value = found["name"], found["value"].strip("\"'")
    if _may_be_secret(name, value) or not (name.startswith("-") or _is_plain_setting(name.lower(), value)):
        return _without_value(found)
    # The value may be an assignment itself, as in `--env=NAME=value`. A third level is masked unread.
    return f"{name}={_VARIABLE.sub(_checked_inner_variable, found['value'])}"


def _checked_inner_variable(found: re.Match[str]) -> str:
    return _without_value(found) if "=" in found["value"] else _checked_variable(found)


def _checked_option(found: re.Match[str]) -> str:
    return _without_value(found) if _may_be_secret(found["name"], found["value"].strip("\"'")) else found[0]


def _may_be_secret(name: str, value: str) -> bool:
    if _REFERENCE.fullmatch(value) or value in ("0", "1", "true", "false"):
        return False
    if name in ("-u", "-U", "--user"):
        return bool(_USER_AND_PASSWORD.match(value))
    return bool(_MAY_NAME_A_SECRET.search(name)) and not name.lower().endswith(("file", "path", "dir"))


def _is_plain_setting(name: str, value: str) -> bool:
    """Any word could be a password, so a variable keeps its value only if the name or the value is well known."""
    if not listed("harmless", "settings").isdisjoint((name, name.rpartition("_")[2])):
        return True
    return value.lower() in listed("harmless", "values") or _is_no_word(value)


def _checked_header(found: re.Match[str]) -> str:
    is_plain = _PLAIN_HEADER.fullmatch(found["name"]) or _REFERENCE.fullmatch(found["value"].removeprefix("Bearer "))
    return found[0] if is_plain else _without_value(found)


def _checked_short_options(command: re.Match[str]) -> str:
    words = [word.rpartition("/")[2] for word in command[0].partition(" -p")[0].split()]
    if "login" not in words and not listed("harmless", "plain_p").isdisjoint(words):
        return command[0]
    return _SHORT_OPTION.sub(_checked_short_option, command[0])


def _checked_short_option(found: re.Match[str]) -> str:
    value = found["value"].strip("\"'")
    return found[0] if _is_no_word(value) else _without_value(found)


def _without_value(found: re.Match[str]) -> str:
    """A quote that closes around the whole assignment stays."""
    value = found["value"]
    closing = value[-1] if value[-1] in "\"'" and value.count(value[-1]) % 2 else ""
    return found.string[found.start() : found.start("value")] + MARK + closing


def _is_no_word(value: str) -> bool:
    return any(shape.fullmatch(value) for shape in (_SMALL_NUMBER, _REFERENCE, _PLACE, _ONE_CHARACTER))


@lru_cache(maxsize=16384)
def _checked_word(word: str) -> str:
    if is_plain(word):
        return word
    name = _LEADING_NAME.match(word)
    return name[0] + MARK if name and is_plain(name[0]) else MARK
