"""A value that is given to a name: a variable, an option, a header, a field of JSON, YAML or XML."""

import re

from kibitzer.sources.secrets.names import Holds, is_secret, what_it_holds
from kibitzer.sources.secrets.values import REACH, VALUE, compiled, given_value, value_span
from kibitzer.sources.secrets.words import Span, is_plain, is_prose

_NAME_START = re.compile(r"[\w.-]{0,60}+")
_AFTER_CUE = rf"""(?x) (?P<rest_of_name>[\w-]{{0,40}}+)
    (?: [\\"',\s]{{1,40}}+value\\?["']?\ ?[:=]\ ?                       # name: X, value: ...
      | \\?["'](?P<comma>,\ ?)(?=\\?["'])                              # getenv("X", "...")
      | \\?["'][\])]{{1,3}}\.(?:fill|type|send_?[kK]eys)\((?=\\?["'])    # field("X").fill("...")
      | ["'\])]{{0,2}}\ (?:\|\||\?\?|or)\ (?=["']) | :-                  # a default
      | >(?=[^<\n]{{1,300}}+</)                                        # <X>...</X>
      | (?:\*\*:|:\*\*)\ (?=\S++[ \t]*+(?:\n|$))                         # **X:** in Markdown
      | (?:\\?["'`]\]?)?(?::\ ?&?[sS]tr(?:ing)?(?=\ ?=))?
        (?P<sign>[ \t]{{0,30}}+(?::=|=>|\?=|=(?!=)|:(?!:))[ \t]{{0,30}}+)
      | (?P<space>["']?\ ++)(?!-)
    ) (?P<scheme>["']?(?i:bearer|basic|token|bot|ssws|api-?key|key)\ )?(?:(?<=\ )`(?=[^\s`]++`))?{VALUE}"""
_SETS_A_NAME = re.compile(
    r"(?:(?:config\w*|env|secrets?|vars|variables)[ :]set|\bset -\w+|setx|setenv|ENV|git config(?: --\w+)?) \S*$"
)
_EXPRESSION = re.compile(
    r"[&*!]?[A-Za-z_]++(?:\d\d)?(?>(?:(?:\??\.|::|->)[A-Za-z_]++)*)(?:[(\[<].*|[?!,;)}\]:]*+)|[(\[{<].*"
)
_MARK_OF_CODE = re.compile(r"[.(\[<{_,;)}]|^(?:str|[sS]tring|bytes|int|number|bool|boolean|any|text|await|new)$")
_MORE_WORDS = re.compile(r"(?>(?: [a-z]++){2,7})(?=\r?\n|$)")
_ONE_TOKEN = re.compile(r"[A-Za-z\d][\w!#+-]{7,}+")
_REST_OF_HEADER = re.compile(r"""[^"'\n\\]++""")


def assigned_value(text: str, cue_start: int, cue_end: int) -> list[Span]:
    found = compiled(_AFTER_CUE).match(text, cue_end, cue_end + REACH)
    if not found:
        return []
    head = _NAME_START.match(text[max(cue_start - 60, 0) : cue_start][::-1])
    name_start = cue_start - (head.end() if head else 0)
    name, before = text[name_start : found.end("rest_of_name")], text[max(name_start - 30, 0) : name_start]
    held = what_it_holds(name if name.endswith(".key") else name.rpartition(".")[2])
    if name == "PWD" and before.endswith(";"):  # in a connection string, and not the shell's folder
        held = Holds.PASSWORD
    if not held or not _is_assigned(found, name, before):
        return []
    return _header_value(found, name, held) or _literal_value(found, name, before, held)


def _is_assigned(found: re.Match[str], name: str, before: str) -> bool:
    if found["space"]:
        is_option = name.startswith("-") and not name.startswith("--no-")
        return is_option or bool(_SETS_A_NAME.search(before)) or _is_key_after_its_name(name, found["bare"] or "")
    if found["comma"]:  # or else it is the next item of a list
        return name.isupper() or name[0] == "-" or "fill(" in before or not is_plain(found[found.lastgroup or 0])
    if found["sign"] == ":" and found.lastgroup == "bare":  # or else it is test:auth:unit, or auth.py:12
        return _is_windows_option(name, before) or not (before.endswith((":", "/")) or is_plain(found["bare"]))
    is_verb = name in ("PASS", "Pass") or (name == "pass" and "`" in found[0])
    return not is_verb or found["sign"] == "="  # or else it is a test's result


def _is_key_after_its_name(name: str, word: str) -> bool:
    """As in `ngrok authtoken X`. Sentences, where the name is a word such as "token", have rules of their own."""
    is_compound = "_" in name or name.lower().endswith(("authtoken", "apikey"))
    is_odd = bool(_ONE_TOKEN.fullmatch(word)) and not is_plain(word)
    return is_compound and is_odd and is_plain(name) and what_it_holds(name) >= Holds.TOKEN


def _is_windows_option(name: str, before: str) -> bool:
    return before.endswith(" /") and what_it_holds(name) is Holds.PASSWORD


def _header_value(found: re.Match[str], name: str, held: Holds) -> list[Span]:
    start, end = value_span(found)
    if name.lower().endswith("cookie") and "=" in found.string[start:end]:
        cookies = _REST_OF_HEADER.match(found.string, start, start + 8 * REACH)
        return [cookies.span()] if cookies and "$" not in cookies[0] else []
    return given_value(found) if found["scheme"] and held is Holds.TOKEN and end - start >= 8 else []


def _literal_value(found: re.Match[str], name: str, before: str, held: Holds) -> list[Span]:
    start, end = value_span(found)
    sign, word = found["sign"], found["bare"]
    is_shell_or_form = sign == "=" and (name.isupper() or name[0] == "-" or before.endswith(("?", "&", "'", '"')))
    if sign and word and not is_shell_or_form:
        reads_as_prose = is_prose(word) if held is Holds.PASSWORD else is_plain(word)
        if _is_code(word, name) or (sign.strip() == ":" and reads_as_prose):
            return []
        if held is Holds.PASSWORD and (phrase := _MORE_WORDS.match(found.string, end)) and word.isalpha():
            return [(start, phrase.end())]
    return [(start, end)] if is_secret(held, found.string[start:end]) else []


def _is_code(word: str, name: str) -> bool:
    """Tell `password: str` and `token = nextToken` from `password: supersecret`."""
    if not _EXPRESSION.fullmatch(word) or not is_plain(word.partition("(")[0].partition(".")[0]):
        return False
    is_name_of_a_secret = not word.islower() or word in name or word in ("password", "token", "key")
    return bool(_MARK_OF_CODE.search(word) or (is_name_of_a_secret and what_it_holds(word) and not name.isupper()))
