"""Tells a string that a machine drew at random from one that is made of words."""

import re
from functools import cache
from itertools import product
from operator import add
from string import digits

from kibitzer.bundle import vocabulary

# Of neighbouring characters, about 70% are unusual pairs in a random string, and about 15% in a name from code.
_UNUSUAL_SHARE = 0.45
_PIECE = re.compile(r"[A-Za-z0-9]{2,}")


def looks_random(text: str, shortest: int) -> bool:
    """Punctuation counts for nothing, so `a_long-name/of.words` is judged by its words."""
    pairs = [pair for piece in _PIECE.findall(text[:200]) for pair in map(add, piece, piece[1:])]
    if len(pairs) < shortest - 1:
        return False
    return len(pairs) - sum(map(_usual_pairs().__contains__, pairs)) >= _UNUSUAL_SHARE * len(pairs)


@cache
def _usual_pairs() -> frozenset[str]:
    letters = [first + then for first, next_ones in vocabulary("secrets")["next_letters"].items() for then in next_ones]
    numbers = map("".join, product(digits, digits))
    return frozenset([*letters, *map(str.upper, letters), *map(str.title, letters), *numbers])
