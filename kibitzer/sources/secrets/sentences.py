"""A secret that a person names in a sentence, as in "the password is opensesame"."""

import re

from ahocorasick_rs import AhoCorasick

from kibitzer.sources.secrets.names import is_stand_in
from kibitzer.sources.secrets.values import REACH, VALUE, compiled, given_value
from kibitzer.sources.secrets.words import Span, is_hex, is_plain, is_prose

_FOREIGN_CUES = "密码 密碼 口令 密钥 パスワード 비밀번호 Пароль пароль Contraseña contraseña Hasło hasło şifre"
PASSWORD_IN_OTHER_SCRIPTS = AhoCorasick(_FOREIGN_CUES.split())
# What follows a cue that is a word of its own: the next 80 characters, or those after a colon, to the end of a word.
_SENTENCE = re.compile(r"s?(?![A-Za-z0-9_/=-]|\.\w)(?:[^\n]{0,60}?[:\uff1a]\s{1,4}+)?[^\n]{0,80}+[!-~]{0,200}+")
_WORD = re.compile(r"(?<![!#-&(-_a-~])[!#-&(-_a-~]{6,}+")  # ASCII without quotes
_CODE_OR_PLACE = re.compile(r"[=/\\{}<>]|\[\d*[;m]|\(\)|\w\.[a-z]{1,4}\b|:\d|\w@\w{3,}\.|^[(\[]*+[-$:]|[a-z]\([a-z]{2}")
_STATED = r"""(?ix) (?:\ (?:for|of|on)(?:\ \S{1,40}+){1,4}?)? \ (?:is|to):?\ (?:now\ )?
        (?: ["'`](?P<quoted>[^"'`\n]{3,100}+)["'`] | (?P<word>[!-~]{4,100}+) )
    | \ '(?P<sql>[^'\s]{1,100}+)'"""
_END_OF_CLAUSE = re.compile(r"(?<=[.,;])|\r?\n|$| (?:and|for|so|if) | [-(]")
_NETRC = re.compile(r"machine \S++\s++(?:login|user) \S++\s++$")


def password_nearby(text: str, cue_start: int, cue_end: int) -> list[Span]:
    return _odd_words(text, cue_start, cue_end, shortest=6)


def token_nearby(text: str, cue_start: int, cue_end: int) -> list[Span]:
    return _odd_words(text, cue_start, cue_end, shortest=12)


def _odd_words(text: str, cue_start: int, cue_end: int, shortest: int) -> list[Span]:
    before = text[cue_start - 1 : cue_start]
    starts_a_word = before in " \n\t(*" or (before in "\"'" and text.startswith(" ", cue_end))
    sentence = (starts_a_word or not text[cue_start].isascii()) and _SENTENCE.match(text, cue_end)
    if not sentence:
        return []
    words = [(found.start(), found[0].rstrip(".,;:)=")) for found in _WORD.finditer(text, cue_end, sentence.end())]
    return [
        (start, start + len(word))
        for start, word in words
        if len(word) >= shortest and not is_plain(word) and not _CODE_OR_PLACE.search(word)
        if not (is_hex(word) and "commit" in sentence[0])
    ]


def stated_password(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """Here the wording alone shows it, so even a plain word goes if it ends the clause."""
    if _NETRC.search(text, max(cue_start - 200, 0), cue_start):
        return given_value(compiled(" " + VALUE).match(text, cue_end, cue_end + REACH))
    found = compiled(_STATED).match(text, cue_end)
    if not found or (found["sql"] and text[cue_start - 1 : cue_start] in ("'", '"')):
        return []
    start, value = found.start(found.lastgroup or 0), found[found.lastgroup or 0]
    if found["word"]:
        value = value.rstrip(".,;\"'`")
        if is_plain(value) and (is_prose(value) or not _END_OF_CLAUSE.match(text, found.end())):
            return []
    return [] if is_stand_in(value) else [(start, start + len(value))]
