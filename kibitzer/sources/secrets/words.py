"""What the spelling of one word shows: that it is plain, or that a machine drew it at random."""

import re
from functools import cache, lru_cache
from itertools import product
from operator import add
from string import digits

from kibitzer.bundle import vocabulary

MARK = "[redacted]"
Span = tuple[int, int]

# The share of unusual neighbours that makes a string random. Each capital in a camelCase name makes one such pair.
_UNUSUAL_SHARE_IN_ONE_CASE = 0.38
_UNUSUAL_SHARE_IN_MIXED_CASE = 0.45
_PIECE = re.compile(r"[A-Za-z0-9]++")
_HEX = re.compile(r"(?:0x)?(?=[\d-]*+[a-f])(?=[a-f-]*+\d)[\da-f-]{10,}+", re.I)
_PATH = re.compile(r"[(\[<]?(?:\.{0,2}/|~/|[A-Z]:\\).*[/\\]|.*\w\.[a-z]{1,5}(?:\.?$|[:(),#\]])")
_PASSWORD_SYMBOL = re.compile(
    r"[A-Za-z0-9][!#%^]++[A-Za-z0-9]|[a-z]\$++[a-z0-9]|:[^/@:]{1,200}+@|://[^/@]{1,200}+(?<!//git)@"
    r"|[A-Za-z0-9]@(?![\w-]++\.\w|[\^~v]?\d{1,2}\b|latest|next|main|\{)"
)
# A count, a size, a date, a short commit hash, a version or the code of a diagnostic.
_NUMBER = re.compile(
    r"\d{1,5}[A-Za-z]{0,3}|20\d\d[01]\d[0-3]\d\d{0,6}|\d\dT\d\d|(?=\d*[a-f])[\da-f]{7,12}"
    r"|[a-z]{1,2}\d{1,5}|[A-Z]{1,4}\d{1,5}|\d+x\d+|[v\d]\d*(?:alpha|beta|rc|[abms])\d+s?"
)
_NUMBERED_WORD = re.compile(r"([A-Z]?[a-z]++|[A-Z]++)?\d++([a-z]?)")
_COUNTING = re.compile(r"[a-z]123|12345")  # a favourite of passwords
_LONGEST_PIECE = 100


@cache
def listed(table: str, name: str) -> frozenset[str]:
    """One of the lists in `sql/vocabulary/secrets.toml`."""
    return frozenset(vocabulary("secrets")[table][name].split())


def is_hex(text: str) -> bool:
    """A long hexadecimal number or a UUID. Only the words around it tell a key from a hash."""
    return bool(_HEX.fullmatch(text))


def is_prose(word: str) -> bool:
    """Whether it goes on with a sentence, as in "the password is wrong" and "password: must be longer"."""
    word = word.lower().strip(".,;:!?)")
    return word in listed("harmless", "prose") or (word.isalpha() and word.endswith(("ed", "ing", "ly", "ble")))


def looks_random(text: str, shortest: int) -> bool:
    """Punctuation counts for nothing, so `a_long-name/of.words` is judged by its words."""
    pairs = [pair for piece in _PIECE.findall(text[:200]) for pair in map(add, piece, piece[1:])]
    if len(pairs) < shortest - 1:
        return False
    is_one_word = text.isalnum() and (text.islower() or text.isupper())
    share = _UNUSUAL_SHARE_IN_ONE_CASE if is_one_word else _UNUSUAL_SHARE_IN_MIXED_CASE
    return len(pairs) - sum(map(_usual_pairs().__contains__, pairs)) >= share * len(pairs)


@lru_cache(maxsize=16384)
def is_plain(word: str) -> bool:
    """Whether it is ordinary words, a name from code, a path or a small number. `hunter2` is none of those."""
    word = word.replace(MARK + "@", "").replace(MARK, "x")
    pieces = _PIECE.findall(word)
    if _PASSWORD_SYMBOL.search(word):
        return False
    if "://" not in word and "=" not in word and _PATH.match(word):
        return not any(looks_random(piece, 14) and not is_hex(piece) for piece in pieces)
    return all(map(_is_plain_piece, pieces)) and not looks_random(word, 18)


@lru_cache(maxsize=16384)
def _is_plain_piece(piece: str) -> bool:
    if len(piece) > _LONGEST_PIECE or _COUNTING.search(piece):
        return False
    if piece.isalpha():
        return not looks_random(piece, 10 if piece.islower() or piece.isupper() else 8)
    if _NUMBER.fullmatch(piece) or piece.lower() in listed("harmless", "spelled_with_digits"):
        return True
    if (word := piece.rstrip(digits).lower()) in listed("harmless", "counted"):
        return len(piece) - len(word) <= 2
    numbered = _NUMBERED_WORD.findall(piece)
    return len(numbered) == 1 and _is_often_numbered(*numbered[0]) and not looks_random(piece, 10)


def _is_often_numbered(word: str, letter_after: str) -> bool:
    return not letter_after and (word == "V" or word.lower() in listed("harmless", "numbered"))


@cache
def _usual_pairs() -> frozenset[str]:
    letters = [first + then for first, next_ones in vocabulary("secrets")["next_letters"].items() for then in next_ones]
    numbers = map("".join, product(digits, digits))
    return frozenset([*letters, *map(str.upper, letters), *map(str.title, letters), *numbers])
