"""What a name such as `DB_PASSWORD` or `apiKey` says of its value, and whether a given value is the secret itself."""

import re
from enum import IntEnum
from functools import lru_cache

from kibitzer.sources.secrets.words import is_plain, listed

_WORDS = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])")
# It names a secret that is kept elsewhere, or holds a place for one.
_STAND_IN = re.compile(
    r"""\$(?:[A-Z_][A-Z\d_]*+|[a-z_][A-Za-z_:]*+|\d)(?![\w!@#])|\$[({]|\{\{|\#?\{[\w.\[\]()'"]*+(?:\}|$)
    |<[\w\ -]++(?:>|$)|%(?:\w++%|[sqv]|\(\w++\)s)$|\[redacted\]$|\d{0,3}\W*+$|,?\s|\\[1-9nsSwd]\W*+$
    |\[\^|\.[*+]|(?:\.{0,2}|~)/[a-z.][\w.-]*+/|\./|process\.env\.
    |(?i:none|null|nil|true|false|undefined|yes|no|on|off|include|omit|same-origin|x{3,}|your[_-][a-z_-]++)$""",
    re.X,
)


class Holds(IntEnum):
    NOTHING = 0
    KEY = 1  # often no secret: a sort key, a cache key
    TOKEN = 2
    PASSWORD = 3


@lru_cache(maxsize=4096)
def what_it_holds(name: str) -> Holds:
    held, previous = Holds.NOTHING, ""
    for word in _words(name):
        held = Holds.NOTHING if word in listed("names", "about") else max(held, _held_by_word(word, previous))
        if name.isupper() and word in (*listed("names", "short_password"), "secret"):
            held = Holds.PASSWORD
        previous = word
    if name in ("PWD", "pin"):  # a folder, and as often a version or a wire
        return Holds.KEY
    # `pass` is a password at the end of a name, but not in passWithNoTests.
    return Holds.PASSWORD if previous in listed("names", "short_password") else held


@lru_cache(maxsize=4096)
def names_an_id(name: str) -> bool:
    return not listed("names", "id").isdisjoint(_words(name)[-1:]) and what_it_holds(name) < Holds.TOKEN


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.match(value))


def is_secret(held: Holds, value: str) -> bool:
    """For a value that is known to be text, not code."""
    if not held or is_stand_in(value):
        return False
    if held is Holds.PASSWORD:
        return " " not in value or "password" not in value.lower()  # a label or a message
    if all(map(is_plain, value[:300].split())):
        is_one_word = " " not in value and not value.isdigit()
        return held is Holds.TOKEN and is_one_word and len(value) >= 8
    return len(value) >= (6 if held is Holds.TOKEN else 12) and not (value.isdigit() and len(value) < 8)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name[-100:])]


def _held_by_word(word: str, previous: str) -> Holds:
    if word.endswith(tuple(listed("names", "password"))):
        return Holds.PASSWORD
    if word.endswith(tuple(listed("names", "token"))):
        return Holds.TOKEN
    if word in ("key", "keys") and previous in listed("names", "kinds_of_key"):
        return Holds.TOKEN
    return Holds.KEY if word in listed("names", "key") or word in listed("names", "short_password") else Holds.NOTHING
