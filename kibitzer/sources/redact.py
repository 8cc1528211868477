"""Secrets out of text, before anything is written.

Every expression is bounded or possessive, so time is linear in the input. Each runs only when one of
its cue words is present, which most text lacks.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

MARK = "[redacted]"
# Read this far past a cut, so that a secret lying across it is still recognised.
_MARGIN = 300

_SECRET_WORD = (
    r"pass(?:word|wd|phrase)|(?:store|key)pass|(?<![a-z])(?:pass|auth)|(?<=[_;])pwd|secret|token|credentials?|cookie"
    r"|(?:api|access|private|secret|signing|encryption|master|account|auth|license)[_-]?key"
    r"|(?-i:(?<=[A-Z]_)KEY)"
)
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORD}|authorization)$", re.I)
_VALUE = r"""(?P<secret>\\?"[^"\n]{1,300}+"?|'[^'\n]{1,300}+'?|[^\s"'`]++)"""
_OPTIONS = r"[^\n|;&]{0,200}?(?<= )"  # up to a later word of the same command
_NOT_A_SECRET = re.compile(
    r"""[$<{(\[%*=>&|~]|\\?["'](?:[$<{%\[]|\s)|\.{0,2}/[\w.-]+/|[\w.:]{1,80}+[(\[<]|-{1,2}[a-z]
    |\W{0,3}(?:none|null|nil|true|false|undefined|str|string|bytes|int|number|bool|boolean|any|await|new
       |required|optional|include|omit|same-origin|\d{1,3})\W{0,3}$|\W{0,20}$""",
    re.I | re.X,
)
_NAME_IN_CODE = re.compile(r"[A-Za-z_][A-Za-z_.?!]*[,;)}\]:]*")
_SOUNDS_LIKE_A_NAME = re.compile(r"pass|secret|token|key|auth|cred|\w\.\w|[,;)]$", re.I)


def _is_literal(match: re.Match[str]) -> bool:
    """Tell `password=hunter2` from `token = next_token()` and `password: str`."""
    value, name, sign = match["secret"], match["name"], match["sign"]
    if _NOT_A_SECRET.match(value) or (name in ("PASS", "Pass") and ":" in sign):
        return False
    if not _NAME_IN_CODE.fullmatch(value) or (sign == "=" and name.isupper()):
        return True
    if _SOUNDS_LIKE_A_NAME.search(value):
        # `f(token=token)` is code; `password=opensesamekey` is not.
        return sign == "=" and len(value) >= 12 and value.isalpha() and "pass" in name.lower()
    return name.lower().startswith(("passw", "passp", "pwd")) or len(value) >= 16


def _is_given(match: re.Match[str]) -> bool:
    return not _NOT_A_SECRET.match(match["secret"])


def _is_no_word(match: re.Match[str]) -> bool:
    value = match["secret"].rstrip(".,;:)")
    odd = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#%^&*+]", value)
    return _is_given(match) and len(value) >= 6 and bool(odd) and not re.search(r"/|\.\w{1,4}\b", value)


def _has_digit(match: re.Match[str]) -> bool:
    value = match["secret"]
    return any(map(str.isdigit, value)) or value != value.lower()


def _always(_: re.Match[str]) -> bool:
    return True


class _Rule(NamedTuple):
    cues: tuple[str, ...]
    expression: str  # compiled on first use, since most processes use none
    applies: Callable[[re.Match[str]], bool]
    # What must follow a cue. It spares a scan of text that merely speaks of keys and tokens.
    after_cue: str = ""


_NAMED = ("pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie")
_PREFIXES = (
    "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_",
    "github_pat_", "glpat-", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "AIza", "ya29.", "GOCSPX-", "npm_",
    "pypi-", "hf_", "dop_v1_", "shpat_", "gsk_", "xai-", "SG.", "hvs.", "lin_api_", "dckr_pat_", "sbp_",
)  # fmt: skip
_RULES = [
    _Rule(
        ("private key",),
        r"PRIVATE KEY(?: BLOCK)?-----(?P<secret>(?:[^-]++|-(?!----))++)",
        lambda match: len(match["secret"].strip()) > 8,
    ),
    _Rule(("-----end",), r"(?m)^(?P<secret>[A-Za-z0-9+/=]{16,}+)\r?$", _always),
    _Rule(
        tuple(prefix.lower() for prefix in _PREFIXES),
        rf"(?<![A-Za-z0-9/.-])(?P<secret>(?:{'|'.join(map(re.escape, _PREFIXES))})[\w.-]{{16,}}+)",
        _has_digit,
        r"[\w.-]{16}",
    ),
    _Rule(("akia", "asia"), r"\b(?P<secret>A[KS]IA[A-Z0-9]{16})\b", _always),
    _Rule(("eyj",), r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{4,}+\.[\w-]*+)", _always),
    _Rule(("://",), r"://[^\s:/@]{0,100}+:(?P<secret>[^\s/]{1,200})@", _is_given),
    _Rule(
        ("hooks.slack", "/webhooks/", "sig=", "signature=", "?key=", "&key="),
        r"(?:slack\.com/services/|/api/webhooks/|[?&-](?i:sig|signature)=|[?&]key=)(?P<secret>[\w/%+=-]{10,}+)",
        _always,
    ),
    _Rule(
        ("authorization",),
        r"(?i)authorization\\?[\"']?\s?[:=]\s?\\?[\"']?(?:(?:bearer|basic|token) )?+" + _VALUE,
        lambda match: _is_given(match) and len(match["secret"]) >= 8,
    ),
    _Rule(("bearer ",), r"(?i)bearer (?P<secret>[\w.~+/=-]{8,}+)", _has_digit),
    _Rule(
        _NAMED,
        rf"(?i)(?P<name>{_SECRET_WORD})(?:_?\d|_base)?\\?[\"']?\]?(?:: ?str(?:ing)?(?= ?=))?"
        rf"(?P<sign>[ \t]{{0,20}}+(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,20}}+){_VALUE}",
        _is_literal,
        r"""\w{0,11}+[\\"'\] \t]{0,23}+[:=]""",
    ),
    _Rule(
        ("-pass", "-secret", "-token", "-key", "-apikey", "-auth", "-credential", "-cookie", "storepass", "keypass"),
        rf"(?i)(?:--|(?<!\S)-)[a-z-]{{0,30}}?(?:{_SECRET_WORD}|secret-string) {_VALUE}",
        _is_given,
    ),
    _Rule(
        _NAMED,
        rf"(?i)(?:{_SECRET_WORD}|api key)(?: for [\w@.-]{{1,40}})?(?: is| was| to)?:? {_VALUE}",
        _is_no_word,
        r"\w{0,6}+(?: for \S{1,40})?(?: is| was| to)?:? \S{0,300}?[\d!@#%^&*+]",
    ),
    _Rule(
        ("password", "passphrase", "identified by"),
        rf"(?i:pass(?:word|phrase) is:? |(?:password|identified by) (?=')){_VALUE}",
        lambda match: _is_given(match) and (len(match["secret"]) >= 13 or match["secret"][0] in "'\""),
    ),
    _Rule(("curl",), r"\s(?:-u|--user) ?[\"']?[^\s:]{1,100}+:(?P<secret>[^\s\"']++)", _is_given),
    _Rule(
        ("mysql", "mariadb", "sshpass", " login", "redis-cli", "mongo"),
        rf"(?:(?:mysql\w{{0,5}}|mariadb) {_OPTIONS}-p|(?:sshpass|login|mongosh|mongo) {_OPTIONS}-p ?"
        rf"|redis-cli {_OPTIONS}-a ){_VALUE}",
        _is_given,
    ),
    # A name in one place and its value in the next: XML, and the name and value pairs of YAML, JSON and XML.
    _Rule(_NAMED, rf"(?i)<[\w:.-]{{0,30}}?(?:{_SECRET_WORD})>(?P<secret>[^<\n]{{1,300}}+)</", _is_given, r"\w{0,6}+>"),
    _Rule(
        _NAMED,
        rf"(?i)(?:{_SECRET_WORD})[\\\"',\s]{{1,40}}+value\\?[\"']? ?[:=] ?{_VALUE}",
        _is_given,
        r"""\w{0,6}+[\\"',\s]{1,40}+value""",
    ),
    # Programs that take a secret as a bare word, or behind an option whose name does not say so.
    _Rule(
        ("configure set ", "config set ", "config:set ", "setx ", "setenv "),
        rf"(?i)set(?:x|env)? \S{{0,100}}?(?:{_SECRET_WORD}) {_VALUE}",
        _is_given,
    ),
    _Rule(
        ("--from-literal", "vault ", "htpasswd", "sqlcmd", "curl", "secret set", "secret create", "secrets set"),
        r"(?:--from-literal[= ][\"']?[\w.-]{1,100}+=|vault (?:login|operator unseal) (?!\w{1,20}=)"
        r"|htpasswd -\w{0,5}?b\w{0,5}+ (?:\S{1,200}+ ){1,2}(?=[^\s|;&>])"
        rf"|sqlcmd {_OPTIONS}-P ?|curl {_OPTIONS}-b [\"']?\w{{1,100}}+="
        rf"|secrets? (?:set|create) {_OPTIONS}(?:-b|--body|--value)[ =])" + _VALUE,
        _is_given,
    ),
    _Rule(("vault kv ", "secrets set "), r"(?<= )[\w.]{1,100}+=" + _VALUE, _is_given),
    _Rule(
        ("-stdin", "sudo -s", "passwd", "--with-token", "secret ", "secrets ", "passphrase-fd"),
        rf"(?:echo|printf) (?:-\w+ |[\"']?%s(?:\\n)?[\"']? )?+{_VALUE} ?\|{_OPTIONS}"
        r"(?:--pass[a-z]{4,6}-(?:stdin|fd)|sudo -S|(?:ch)?passwd|--with-token|secrets? (?:set|put|create|versions))",
        _is_given,
    ),
    _Rule((".env",), r"echo [\"']?(?:export )?\w{1,100}+=(?P<secret>[^\s>]++) ?>>? ?\S{0,100}?\.env", _is_given),
]
_CUES = [(cue, number) for number, rule in enumerate(_RULES) for cue in rule.cues]
_compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)
_CUE_FINDER = AhoCorasick([cue for cue, _ in _CUES])


@lru_cache(maxsize=1000)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name[-40:]))


def speaks_of_a_secret(label: str) -> bool:
    return any(map(is_secret_name, re.findall(r"\w+", label[:100].lower().replace("api key", "api_key"))))


def redact(text: str) -> str:
    text = well_formed(text)
    lowered = text.lower()
    if not (cues := _CUE_FINDER.find_matches_as_indexes(lowered, overlapping=True)):
        return text
    cued = {
        number for index, _, end in cues if _compiled(_RULES[number := _CUES[index][1]].after_cue).match(lowered, end)
    }
    for number in sorted(cued):
        text = _mask(text, _RULES[number].expression, _RULES[number].applies)
    return text


def _mask(text: str, expression: str, applies: Callable[[re.Match[str]], bool]) -> str:
    kept, position = [], 0
    for match in filter(applies, _compiled(expression).finditer(text)):
        start, end = match.span("secret")
        # Quotes and separators stay, so that a command still parses.
        value = match["secret"]
        start += len(value) - len(value.lstrip("\\\"'"))
        end -= len(value) - len(value.rstrip("\\\"';)"))
        kept += [text[position:start], MARK]
        position = max(start, end)
    return "".join(kept) + text[position:]


def well_formed(text: str) -> str:
    """Without the lone surrogates that JavaScript hosts leave where they cut a string."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def excerpt(text: str, limit: int) -> str:
    """The start of a text, redacted."""
    kept = redact(text[: limit + _MARGIN])
    return kept if len(text) <= limit else kept[:limit] + "…"


def tail_excerpt(text: str, limit: int) -> str:
    return redact(text[-limit - _MARGIN :])[-limit:]
