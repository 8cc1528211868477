"""A value as it is written in a command or in code: quoted, or one shell word."""

import re
from collections.abc import Callable
from functools import cache

from kibitzer.sources.secrets.names import is_stand_in
from kibitzer.sources.secrets.words import Span

# How far past its cue a rule reads. This keeps time linear.
REACH = 600
# Long expressions are compiled on first use, since most processes use none.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

# `;` and `&` end a word only where a command or another field follows.
VALUE = r"""(?x:
    \\"(?P<escaped>(?>(?:[^\\\n]++|\\(?!"))+))
  | \$?'(?P<single>(?>(?:[^'\n]++|'\\'')+))
  | "(?P<double>(?>(?:[^"\\\n]++|\\.)+))
  | (?P<bare>(?>(?:[^\s"'`;&|\\]++ | \\[^"n\n] | [;&](?![\s&"']|$|[\w ]{1,30}=))+))
)"""
PRINTED_VALUE = rf"""\b(?:echo|printf|yes) (?>(?:-\w++ |["']%s(?:\\n)?["'] |%s )?){VALUE}"""
_INNER_COMMAND = re.compile(r"\$\([\w./-]++ ")  # it runs, so it must stay for the call to be classified


def value_span(found: re.Match[str]) -> Span:
    """Of a match whose last group is `VALUE`. A bracket that closes around it stays, so a command still parses."""
    start, end = found.span(found.lastgroup or 0)
    if found.lastgroup == "double" and (command := _INNER_COMMAND.search(found.string, start + 1, end)):
        return start, command.start()
    if found.lastgroup == "bare":
        value = found["bare"].partition("</")[0]
        end = start + len(value.rstrip("," if any(bracket in value for bracket in "({[") else ",)}]"))
    return start, end


def given_value(found: re.Match[str] | None) -> list[Span]:
    """The value's place, unless it only stands in for a secret."""
    if not found:
        return []
    start, end = value_span(found)
    return [] if is_stand_in(found.string[start:end]) else [(start, end)]
