"""A secret that is handed to a program with no name to show it: as an argument, or on its standard input."""

import re

from kibitzer.sources.secrets.names import is_stand_in
from kibitzer.sources.secrets.values import PRINTED_VALUE, REACH, VALUE, compiled, given_value
from kibitzer.sources.secrets.words import Span, is_plain

# Parts of commands that read a secret from their standard input.
READ_A_SECRET = (
    "-stdin|-fd 0|--with-token|sudo -s|sudo -k|passwd| login|kinit|ssh-add|cryptsetup|env add"
    "|secret set|secret put|secret create|secrets set|secrets create|secrets versions"
)
_OTHER_WORDS = r"(?:(?<= )|(?= ))(?:[^\n|;&]|(?<=\\)\n){0,300}?(?<= )"
_PORT = re.compile(r"[\d.]{2,15}(?::\d{2,5}){1,2}|\d{1,5}")
# What is printed into the pipe: by one command, or by each of a group, as `passwd` asks twice.
_PIPED = PRINTED_VALUE + r"""(?=(?:\\n)?\\?["']?(?:(?:;| &&) echo [^\n|)]{1,200}+)?\)? ?\|[^\n|;&]*+$)"""
_HERE_STRING = rf"[^\n|;&<]{{0,200}}+<<< ?{VALUE}"
_SETTING = rf"""(?<= )["']?[\w.]{{1,100}}+={VALUE}"""
_TYPED = re.compile(r"""(?:-t \S++ )?["']?([^\s"'\\]++)(?=["'\\]| Enter)""")


def argument(between: str, text: str, _: int, cue_end: int) -> list[Span]:
    """`between` is an entry of the table `programs` in `sql/vocabulary/secrets.toml`."""
    found = compiled(f"(?i:{between.replace('...', _OTHER_WORDS)}){VALUE}").match(text, cue_end, cue_end + REACH)
    return [] if found and _PORT.fullmatch(found["bare"] or "") else given_value(found)


def password_after_user(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """In `-u ann -p X`, whatever the program. A plain word stays: to mysql, for one, it is a database."""
    spans = argument(r"\S{1,100}+...-p ", text, cue_start, cue_end)
    return [(start, end) for start, end in spans if not is_plain(text[start:end])]


def standard_input(text: str, cue_start: int, cue_end: int) -> list[Span]:
    start = max(cue_start - REACH, 0)
    piped = compiled(_PIPED).finditer(text, start, cue_start) if "|" in text[start:cue_start] else ()
    spans = [span for found in piped for span in given_value(found)]
    return spans or given_value(compiled(_HERE_STRING).match(text, cue_end, cue_end + REACH))


def all_settings(text: str, _: int, cue_end: int) -> list[Span]:
    """Every NAME=value that is handed to a store of secrets."""
    line = text[cue_end : cue_end + REACH].partition("\n")[0].partition(" && ")[0]
    settings = compiled(_SETTING).finditer(text, cue_end - 1, cue_end + len(line))
    return [span for found in settings for span in given_value(found)]


def typed_word(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """One word that a script types into a terminal, if it is odd or answers a password prompt."""
    found = _TYPED.match(text, cue_end, cue_end + REACH)
    is_asked_for = "assword" in text[max(cue_start - 40, 0) : cue_start]
    return [found.span(1)] if found and (is_asked_for or not is_plain(found[1])) and not is_stand_in(found[1]) else []
