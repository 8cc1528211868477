"""Secrets that their place gives away: after a name, in an address, behind an option, in a sentence about them.

One search finds the cue words. Each rule then reads a bounded stretch around its cue, so time is linear.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial

from ahocorasick_rs import BytesAhoCorasick, Implementation

from kibitzer.bundle import vocabulary
from kibitzer.sources.secrets.names import Holds, is_secret, is_stand_in, what_it_holds
from kibitzer.sources.secrets.words import Span, is_hex, is_plain

# A rule gets the text and where its cue starts and ends.
Rule = Callable[[str, int, int], Iterable[Span]]

# Long expressions are compiled on first use, since most processes use none.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

# A quoted text, or a shell word. `;` and `&` end a word only where a command or another field follows.
VALUE = r"""(?:\\"(?P<escaped>(?:[^\\\n]|\\(?!")){1,500}+)|\$?'(?P<single>(?:[^'\n]|'\\'')++)
    |"(?P<double>(?:[^"\\\n]|\\.)++)|(?P<bare>(?:[^\s"'`;&|\\]|\\[^"n\n]|[;&](?![\s&"']|$|[\w ]{1,30}=))++))"""
_REACH = 600  # how far past its cue a rule reads
_OTHER_WORDS = r"(?:(?<= )|(?= ))(?:[^\n|;&]|(?<=\\)\n){0,300}?(?<= )"

_NAME_START = re.compile(r"[\w.-]{0,60}+")
_AFTER_NAME = rf"""(?x)(?P<rest>[\w-]{{0,40}}+)(?:
        (?P<paired>[\\"',\s]{{1,40}}+value\\?["']?\ ?[:=]\ ?     # name: X, value: ...
          | \\?["'](?:,\ ?|[\])]{{1,3}}\.(?:fill|type|send_keys|sendKeys)\()(?=\\?["'])     # getenv("X", "...")
          | ["'\])]{{0,2}}\ (?:\|\||\?\?|or)\ (?=["']) | :-)     # a default value
      | (?:\\?["']\]?)?(?::\ ?&?[sS]tr(?:ing)?(?=\ ?=))?
        (?P<sign>[ \t]{{0,30}}+(?::=|=>|\?=|=(?!=)|:(?!:))[ \t]{{0,30}}+)
      | (?P<tag>>)(?=[^<\n]{{1,300}}+</) | (?P<space>["']?\ ++)(?!-)
    )(?P<scheme>["']?(?i:bearer|basic|token|bot|ssws|api-?key|key)\ )?{VALUE}"""
_SETS_A_NAME = re.compile(
    r"(?:(?:config\w*|env|secrets?|vars|variables)[ :]set|\bset -\w+|setx|setenv|ENV|git config(?: --\w+)?) \S*$"
)
_CODE = re.compile(
    r"""[&*!]?[A-Za-z_][A-Za-z_]*+(?:\d\d)?(?:(?:\??\.|::|->)[A-Za-z_]++)*+(?:[(\[<].*|[?!,;)}\]:]*+)|[(\[{<].*|\d{1,3}\W*""",
    re.S,
)
_NAME_IN_CODE = re.compile(
    r"(?i)pass|secret|token|key|auth|cred|[.(\[<{_,;)}]|^(?:str|string|bytes|int|number|bool|boolean|any|text|await|new"
    r"|required|optional|\d+)$"
)
_MORE_WORDS = re.compile(r"[ \t]++[A-Za-z(]")
_HEADER_LINE = re.compile(r"""[^"'\n\\]{1,4000}+""")
_URL_USER = re.compile(r"""(?P<user>[^\s:/@"']{0,200}+)(?::(?!\d{1,5}[/?])(?P<password>[^\s"']{1,200}))?@[\w$\[({]""")
_DSN_PASSWORD = re.compile(r"\w:([^\s:]++)$")
_PRIVATE_KEY = re.compile(r"(?: BLOCK)?-----(?P<body>(?:[\w\s+/=:,\\]++|-(?!----))++)")
PRINTED = rf"""(?x)\b(?:echo|printf)\ (?:-\w++\ |["']%s(?:\\n)?["']\ |%s\ )?+{VALUE}"""
_PIPED = PRINTED + r"""(?:\\n)?\\?["']?\ ?\|[^\n|;&]*+$"""
_HERE_STRING = rf"(?x)[^\n|;&<]{{0,200}}+<<<\ ?{VALUE}"
_SETTING = rf"""(?x)(?<=\ )["']?[\w.]{{1,100}}+={VALUE}"""
_TYPED = re.compile(r"""(?:-t \S++ )?["']?([^\s"'\\]++)(?=["'\\]| Enter)""")

_PASSWORD_IN_OTHER_SCRIPTS = re.compile(
    "密码|密碼|口令|密钥|パスワード|비밀번호|[Пп]ароль|[Cc]ontraseña|[Hh]asło|şifre"
)
_SENTENCE = re.compile(r"s?(?![A-Za-z0-9_/-]|\.\w)(?:[^\n]{0,60}?[:\uff1a]\s{1,4}+)?[^\n]{0,80}+[!-~]{0,200}+")
_SENTENCE_WORD = re.compile(r"""(?<![!#-&(-_a-~])[!#-&(-_a-~]{6,}+""")
_CODE_OR_PLACE = re.compile(r"[=/\\{}<>]|\[\d*[;m]|\(\)|\w\.[a-z]{1,4}\b|:\d|\w@\w{3,}\.|^[(\[]*+[-$:]|[a-z]\([a-z]{2}")
_STATED = r"""(?ix)(?:\ (?:for|of|on)(?:\ \S{1,40}+){1,4}?)?\ (?:(?:is|to):?\ (?:["'`](?P<quoted>[^"'`\n]{3,100}+)["'`]
      | (?!\w*(?:ed|ing|ly|ble)\b|wrong|(?:in)?correct\b(?!-)|(?:in)?valid
          |empty|blank|optional|weak|strong|unknown|hidden|secure|present)
        (?P<bare>[\w-]{5,100}+)(?=[.,;]?(?:\n|$)|[.,;]\ |\ (?:and|for|so|if)\ ))
      | '(?P<sql>[^'\s]{1,100}+)')"""
_NETRC = re.compile(r"\b(?:login|user) \S+\s+$")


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
        for word in _PASSWORD_IN_OTHER_SCRIPTS.finditer(text):
            spans += _password_in_sentence(text, *word.span())
    return spans


def value_span(found: re.Match[str]) -> Span:
    """Of a match of `VALUE`. A bracket that closes around the value stays, so that a command still parses."""
    start, end = found.span(found.lastgroup or 0)
    if found.lastgroup == "bare":
        value = found["bare"]
        kept = value.rstrip(",)}]") if not any(bracket in value for bracket in "({[") else value.rstrip(",")
        end = start + len(kept.partition("</")[0])
    return start, end


def _given(found: re.Match[str] | None) -> list[Span]:
    if not found:
        return []
    start, end = value_span(found)
    return [] if is_stand_in(found.string[start:end]) else [(start, end)]


def _named_value(text: str, cue_start: int, cue_end: int) -> list[Span]:
    found = compiled(_AFTER_NAME).match(text, cue_end, cue_end + _REACH)
    if not found:
        return []
    head = _NAME_START.match(text[max(cue_start - 60, 0) : cue_start][::-1])
    name_start = cue_start - (head.end() if head else 0)
    name = text[name_start : found.end("rest")]
    held = what_it_holds(name.rpartition(".")[2]) or (what_it_holds(name) if name.endswith(".key") else Holds.NOTHING)
    before = text[max(name_start - 30, 0) : name_start]
    if not held or not _is_assigned(found, name, before):
        return []
    start, end = value_span(found)
    value = text[start:end]
    if name.lower().endswith("cookie") and "=" in value and (line := _HEADER_LINE.match(text, start)):
        return [line.span()] if "$" not in line[0] else []
    if found["scheme"] and held >= Holds.TOKEN and found["scheme"].lower().endswith(("bearer ", "basic ")):
        return _given(found) if len(value) >= 8 else []
    if found.lastgroup == "bare" and _is_code_or_prose(found, name, held):
        return []
    is_in_list = (found["paired"] or "").rstrip().endswith(",") and not (name.isupper() or "fill(" in before)
    if is_in_list and is_plain(value):
        return []
    return [(start, end)] if is_secret(held, value) else []


def _is_assigned(found: re.Match[str], name: str, before: str) -> bool:
    if found["space"]:
        return (name.startswith("-") and not name.startswith("--no-")) or bool(_SETS_A_NAME.search(before))
    if found["sign"] == ":" and found.lastgroup == "bare":  # test:auth:unit, or auth.py:12
        return not before.endswith((":", "/")) and not is_plain(found["bare"])
    return True


def _is_code_or_prose(found: re.Match[str], name: str, held: Holds) -> bool:
    """Tell `password: opensesame` from `password: str`, `token = next_token()` and `password: must be longer`."""
    sign, value = found["sign"], found["bare"]
    if not sign or (sign == "=" and (name.isupper() or name[0] == "-")):
        return False
    if (
        sign.strip() == ":"
        and is_plain(value)
        and (held < Holds.PASSWORD or _MORE_WORDS.match(found.string, found.end()))
    ):
        return True
    return bool(_CODE.fullmatch(value) and _NAME_IN_CODE.search(value) and is_plain(value.partition("(")[0]))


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


def _private_key(text: str, _: int, cue_end: int) -> list[Span]:
    found = _PRIVATE_KEY.match(text, cue_end)
    is_start = found and "END" not in text[max(cue_end - 30, 0) : cue_end]
    return [found.span("body")] if found and is_start and len(found["body"].strip()) > 8 else []


def _in_sentence(text: str, cue_start: int, cue_end: int, shortest: int) -> list[Span]:
    """Words that are not plain, soon after a word such as "password" or "token"."""
    is_own_word = not text[cue_start].isascii() or text[cue_start - 1 : cue_start] in " \n\t(*"
    sentence = is_own_word and _SENTENCE.match(text, cue_end)
    if not sentence:
        return []
    spans = []
    for found in _SENTENCE_WORD.finditer(text, cue_end, sentence.end()):
        word = found[0].rstrip(".,;:)")
        if len(word) >= shortest and not is_plain(word) and not _CODE_OR_PLACE.search(word):
            is_commit = len(word) == 40 and is_hex(word) and "commit" in sentence[0]
            spans += [] if is_commit else [(found.start(), found.start() + len(word))]
    return spans


_password_in_sentence = partial(_in_sentence, shortest=6)


def _stated_password(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """As in "the password is opensesame", where only the wording shows it."""
    if (
        _NETRC.search(text, max(cue_start - 60, 0), cue_start)
        and "machine " in text[max(cue_start - 200, 0) : cue_start]
    ):
        return _given(_value_after(" ").match(text, cue_end))
    found = compiled(_STATED).match(text, cue_end)
    if not found or text[cue_start - 1 : cue_start] in ("'", '"') or is_stand_in(found[found.lastgroup or 0]):
        return []
    return [found.span(found.lastgroup or 0)]


def _standard_input(text: str, cue_start: int, cue_end: int) -> list[Span]:
    """What is piped into a program that reads a secret, or handed to it as a here-string."""
    start = max(cue_start - 400, 0)
    piped = compiled(_PIPED).search(text, start, cue_start) if "|" in text[start:cue_start] else None
    return _given(piped or compiled(_HERE_STRING).match(text, cue_end, cue_end + _REACH))


def _all_settings(text: str, _: int, cue_end: int) -> list[Span]:
    """Every NAME=value that is handed to a store of secrets."""
    line = text[cue_end : cue_end + _REACH].partition("\n")[0].partition(" && ")[0]
    return [
        span for found in compiled(_SETTING).finditer(text, cue_end - 1, cue_end + len(line)) for span in _given(found)
    ]


def _typed(text: str, _: int, cue_end: int) -> list[Span]:
    """One odd word that a script types into a terminal."""
    found = _TYPED.match(text, cue_end, cue_end + 300)
    return [found.span(1)] if found and not is_plain(found[1]) and not is_stand_in(found[1]) else []


def _password_after_user(text: str, _: int, cue_end: int) -> list[Span]:
    """In `-u ann -p X`, whatever the program. A plain word stays: to mysql, for one, it is a database."""
    spans = _program_argument(r"\S{1,100}+...-p ", text, _, cue_end)
    return [(start, end) for start, end in spans if not is_plain(text[start:end])]


def _program_argument(between: str, text: str, _: int, cue_end: int) -> list[Span]:
    found = _value_after(between).match(text, cue_end, cue_end + _REACH)
    is_port = found and re.fullmatch(r"[\d.]{2,15}(?::\d{2,5}){1,2}|\d{1,5}", found["bare"] or "")
    return [] if is_port else _given(found)


@cache
def _value_after(between: str) -> re.Pattern[str]:
    return re.compile(f"(?i:{between.replace('...', _OTHER_WORDS)})(?x:{VALUE})")


# Commands that read a secret from their standard input.
READ_A_SECRET = (
    "-stdin|-fd 0|--with-token|sudo -s|sudo -k|passwd| login|kinit|cryptsetup|env add"
    "|secret set|secret put|secret create|secrets set|secrets create|secrets versions"
)
_RULES: list[tuple[str, Rule]] = [
    ("pass|pw|psk|_pin|otp|mnemonic|secret|token|key|auth|cred|cookie", _named_value),
    ("salt|pepper|_pat=|_sk|jwt|sig=|signature=|sessionid|appid", _named_value),
    (" -u | --user | --username ", _password_after_user),
    ("://", _url_credentials),
    ("@tcp(|@unix(", _dsn_password),
    ("private key", _private_key),
    ("password|passwd|passphrase|passcode|pass is|pwd|pw|creds|credential|login|log in|sign in", _password_in_sentence),
    ("passwort|mot de passe|senha|wachtwoord", _password_in_sentence),
    ("token|key|secret|bearer", partial(_in_sentence, shortest=12)),
    ("password|passphrase|passcode", _stated_password),
    (READ_A_SECRET, _standard_input),
    ("vault kv |secrets set |secret set ", _all_settings),
    ('sendline(|send-keys |send "|send \\"', _typed),
]


@cache
def _cues() -> tuple[BytesAhoCorasick, list[list[Rule]]]:
    programs = vocabulary("secrets")["programs"].items()
    rules = _RULES.copy()
    rules += [(names, partial(_program_argument, between)) for names, between in programs]
    by_cue: dict[bytes, list[Rule]] = {}
    for cues, rule in rules:
        for cue in cues.split("|"):
            by_cue.setdefault(cue.encode(), []).append(rule)
    return BytesAhoCorasick(list(by_cue), implementation=Implementation.DFA), list(by_cue.values())
