"""Files whose whole content is secret, and the ways in which that content gets into a command or its output."""

import re
from fnmatch import translate
from functools import cache, lru_cache

from ahocorasick_rs import BytesAhoCorasick

from kibitzer.sources.secrets.names import is_stand_in
from kibitzer.sources.secrets.values import PRINTED_VALUE, compiled, value_span
from kibitzer.sources.secrets.words import MARK, Span, listed

_FILE_NAME = re.compile(r"""[^\s"'`;&|<>()=,]++""")
_PRINTS_SECRETS = re.compile(r"printenv|^\s*+env ?\||auth token|print-access-token|get secret|get-secret-value")
_PRINTING_CUES = ("printenv", "env |", "env|", "auth token", "access-token", "get secret", "secret-value")
_CONTENT = r"""(?mx) (?<=[A-Za-z\d]=)(?!=|\d{1,3}(?:\s|$))[^\n]++ | (?<=\w\ =\ )[^\n]++
    | ^(?P<name>[-+\d:\s]*+"?[\w.-]++"?:\ )(?:"[^"\n]*+",?|[^\s:]++)$
    | ^(?:[^\s:]++:){4}\S++$ | ^\w[^\s=:]{5,}+$     # a line of .pgpass, or of one word
    | ^(?P<place>\S*env\S*+\ line\ \d++:\ )[^\s:]++     # a value that the shell tried to run"""
_STATEMENT = re.compile(r"""(?>(?:[^\n;&"'\\]++|"(?>(?:[^"\\]++|\\.)*)"|'[^']*+'|\\.|["'])+)""", re.S)
_TARGET = re.compile(r"""(?:>|\btee (?:-a )?) ?["']?([^\s"'<>|]++)""")
_REPLACEMENT = re.compile(r"""["' ]s([/|#,@])(?>(?:(?!\1).){0,300})\1(?:\w++=)?((?>(?:(?!\1).){1,500}))\1""")
_IN_PLACE = re.compile(r"\b(?:sed|perl) (?:-\w++ )?-\w?i")
_QUOTED_SETTING = re.compile(r"""(?:["']|echo |\\n)[A-Z][A-Z\d_]*+=([^\s"'\\;]++)""")
_CMDLET = re.compile(r"(?i)\b(?:set-content|add-content|out-file)\b")
_QUOTED = re.compile(r"""'([^']++)'|"([^"]++)\"""")
_PATCHED_FILE = re.compile(r"(?m)^(?:\*\*\* \w++ File:|\+\+\+) ([^\t\n]++).*+\n((?>(?:(?!\+\+\+ )[-+ @].*+\n?)+))")
_LEADING_NAME = re.compile(r"(?>(?:\\n|\s)*)(?:export )?(?:\w++=)?")


@lru_cache(maxsize=4096)
def is_secret_file(path: str) -> bool:
    parts = path[-200:].lower().replace("\\", "/").split("/")
    endings = parts[-1], "/".join(parts[-2:]), "/".join(parts[-3:])
    is_listed = _globs("secret").match(parts[-1]) or any(map(_globs("secret", with_folder=True).match, endings[1:]))
    return bool(is_listed) and not _globs("templates").match(parts[-1])


def _may_touch_secrets(command: str) -> bool:
    """A quick test that most commands fail."""
    return bool(_hints().find_matches_as_indexes(command.encode("ascii", "replace").lower()))


def prints_secrets(command: str) -> bool:
    """Whether it reads a secret file, or prints the environment or a token."""
    if command.strip() == "env":
        return True
    for statement in _STATEMENT.findall(command) if _may_touch_secrets(command) else ():
        words = _FILE_NAME.findall(statement)
        reads = not listed("files", "readers").isdisjoint(map(str.lower, words))
        if _PRINTS_SECRETS.search(statement) or (reads and any(map(is_secret_file, words))):
            return True
    return False


def _names_secret_file(text: str) -> bool:
    return any(map(is_secret_file, _FILE_NAME.findall(text)))


def writes_secret_file(statement: str) -> bool:
    return any(map(is_secret_file, _TARGET.findall(statement)))


def written_spans(command: str) -> list[Span]:
    """What a command puts into a secret file, apart from the name that it is given there."""
    if not (_may_touch_secrets(command) and _names_secret_file(command)):
        return []
    spans = [found.span(1) for found in _QUOTED_SETTING.finditer(command) if not is_stand_in(found[1])]
    spans += _patched_spans(command)
    for statement in _STATEMENT.finditer(command):
        if _CMDLET.search(statement[0]) and _names_secret_file(statement[0]):
            texts = (found.span(found.lastindex or 0) for found in _QUOTED.finditer(command, *statement.span()))
            spans += [(start, end) for start, end in texts if not is_secret_file(command[start:end])]
        elif writes_secret_file(statement[0]) and (
            printed := compiled(PRINTED_VALUE).search(command, *statement.span())
        ):
            start, end = value_span(printed)
            name = _LEADING_NAME.match(command, start, end)
            spans.append((name.end() if name else start, end))
        elif _IN_PLACE.search(statement[0]) and _names_secret_file(statement[0]):
            spans += [found.span(2) for found in _REPLACEMENT.finditer(command, *statement.span())]
    return [(start, end) for start, end in spans if start < end]


def _patched_spans(command: str) -> list[Span]:
    sections = (found for found in _PATCHED_FILE.finditer(command) if is_secret_file(found[1].strip()))
    return [(found.start(2), found.start(2) + len(found[2].rstrip())) for found in sections]


def without_content(output: str) -> str:
    """The output of a command that prints secrets. Messages stay; whatever could be a line of the file goes."""
    return compiled(_CONTENT).sub(rf"\g<name>\g<place>{MARK}", output)


@cache
def _globs(name: str, with_folder: bool = False) -> re.Pattern[str]:
    return re.compile("|".join(translate(glob) for glob in listed("files", name) if ("/" in glob) == with_folder))


@cache
def _hints() -> BytesAhoCorasick:
    """The longest fixed part of each name, which spares most commands a closer look."""
    parts = {max(glob.split("*"), key=len) for glob in listed("files", "secret")}
    return BytesAhoCorasick([part.encode() for part in {*parts, *_PRINTING_CUES}])
