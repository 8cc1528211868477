"""Secrets that their place gives away: after a name, in an address, behind an option, in a sentence about them.

One search finds the cue words. Each rule then reads a bounded stretch around its cue, so time is linear.
"""

import re
from collections.abc import Callable
from functools import cache, partial

from ahocorasick_rs import BytesAhoCorasick, Implementation

from kibitzer.bundle import vocabulary
from kibitzer.sources.secrets import assignments, programs, sentences
from kibitzer.sources.secrets.names import is_stand_in
from kibitzer.sources.secrets.words import Span, is_plain, listed

# A rule gets the text and where its cue starts and ends.
Rule = Callable[[str, int, int], list[Span]]

_URL_USER = re.compile(r"""(?P<user>[^\s:/@"']{0,200}+)(?::(?!\d{1,5}[/?])(?P<password>[^\s"']{1,200}))?@[\w$\[({]""")
_TOKEN = re.compile(r"(?<![\w/.-])[\w.=+-]{19,4000}\w")
_DSN_PASSWORD = re.compile(r"\w:([^\s:]++)$")
_PRIVATE_KEY = re.compile(r"(?: BLOCK)?-----(?P<body>(?>(?:[\w\s+/=:,\\]++|-(?!----))+))")


def structural_spans(text: str, as_ascii: bytes) -> list[Span]:
    finder, rules = _cues()
    spans: list[Span] = []
    done = 0
    for cue, start, end in finder.find_matches_as_indexes(as_ascii.lower(), overlapping=True):
        for rule in rules[cue] if start >= done else ():
            for span in rule(text, start, end):
                spans.append(span)
                done = span[1] if span[1] - span[0] > 200 else done  # a long value is read once
    if not text.isascii():
        for _, start, end in sentences.PASSWORD_IN_OTHER_SCRIPTS.find_matches_as_indexes(text):
            spans += sentences.password_nearby(text, start, end)
    return spans


def _url_credentials(text: str, _: int, cue_end: int) -> list[Span]:
    found = _URL_USER.match(text, cue_end)
    if not found:
        return []
    password, user = found["password"], found["user"]
    spans = [found.span("password")] if password and not is_stand_in(password) else []
    return [*spans, found.span("user")] if len(user) >= 16 and not is_plain(user) and not is_stand_in(user) else spans


def _dsn_password(text: str, cue_start: int, _: int) -> list[Span]:
    """As in `root:opensesame@tcp(db)`."""
    found = _DSN_PASSWORD.search(text, max(cue_start - 100, 0), cue_start)
    return [found.span(1)] if found and not is_stand_in(found[1]) else []


def _vendor_token(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """The prefix leaves no doubt, and the whole token goes even if dots divide it."""
    found = _TOKEN.match(text, cue_start)
    has_prefix = text[cue_start:cue_end] in listed("vendors", "prefixes")
    return [found.span()] if found and has_prefix and not is_plain(text[cue_end : found.end()][:200]) else []


def _private_key(text: str, _: int, cue_end: int) -> list[Span]:
    found = _PRIVATE_KEY.match(text, cue_end)
    is_start = found and "END" not in text[max(cue_end - 30, 0) : cue_end]
    return [found.span("body")] if found and is_start and len(found["body"].strip()) > 8 else []


# Cues are in lower case, with | between them.
_RULES: list[tuple[str, Rule]] = [
    ("pass|pw|psk|_pin|otp|mnemonic|secret|token|key|auth|cred|cookie", assignments.assigned_value),
    ("salt|pepper|_pat=|_sk|jwt|sig=|signature=|sessionid|appid", assignments.assigned_value),
    ("://", _url_credentials),
    ("@tcp(|@unix(", _dsn_password),
    ("private key", _private_key),
    ("password|passwd|passphrase|passcode|pass is|pwd|pw|creds|credential", sentences.password_nearby),
    ("login|log in|sign in|passwort|mot de passe|senha|wachtwoord", sentences.password_nearby),
    ("token|key|secret|bearer|basic", sentences.token_nearby),
    ("password|passphrase|passcode| pw| pwd|my pin|the pin", sentences.stated_password),
    (" -u | --user | --username ", programs.password_after_user),
    (programs.READ_A_SECRET, programs.standard_input),
    ("vault kv |secrets set |secret set ", programs.all_settings),
    ('sendline(|send-keys |send "|send \\"', programs.typed_word),
]


@cache
def _cues() -> tuple[BytesAhoCorasick, list[list[Rule]]]:
    arguments = vocabulary("secrets")["programs"].items()
    rules: list[tuple[str, Rule]] = [*_RULES, ("|".join(listed("vendors", "prefixes")).lower(), _vendor_token)]
    rules += [(names, partial(programs.argument, between)) for names, between in arguments]
    by_cue: dict[bytes, list[Rule]] = {}
    for cues, rule in rules:
        for cue in cues.split("|"):
            by_cue.setdefault(cue.encode(), []).append(rule)
    return BytesAhoCorasick(list(by_cue), implementation=Implementation.DFA), list(by_cue.values())
