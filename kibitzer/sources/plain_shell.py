"""Most command lines are words, pipes and lists. Splitting those takes a quarter of the time that parsing them does."""

import re

from kibitzer.sources import shell
from kibitzer.sources.shell import SimpleCommand

_MAX_CHARS = 2000
_VARIABLE = r"\$(?:[\w?!]|\{\w++\})"
_BARE = rf"(?:[\w./:@%+,*~=-]++|{_VARIABLE})"
_WORD = rf"""(?>(?:{_BARE}|'[^']*+'|"(?>(?:[^"$`\\]++|\\.|{_VARIABLE})*)")+)"""
_COMMAND = re.compile(
    rf"""(?>(?:[A-Za-z_]\w*+={_WORD}[;\n]\s*+)*)
    (?P<text>(?>(?:[A-Za-z_]\w*+={_WORD}\ ++)*) (?P<words>[\w./][\w./-]*+(?>(?:\ ++(?!\d++>){_WORD})*)))
    (?P<redirections>(?>(?:\ ++\d?>(?:&\d|>?\ ?(?>{_BARE}+)))*)) \ *+
    (?: (?P<pipe>\|)\ *+(?!\||\Z) | (?:&&|\|\|)\s*+(?!\Z) | [;\n]\s*+ | \Z )""",
    re.VERBOSE | re.ASCII,
)
_WORDS = re.compile(_WORD)
_QUOTED = re.compile(r"""'([^']*+)'|"((?>(?:[^"\\]++|\\.)*))\"""")
_TARGET = re.compile(rf" >>? ?((?>{_BARE}+))")
# The parser gives these a meaning of their own.
_KEYWORDS = frozenset({
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case", "esac", "function",
    "export", "declare", "typeset", "readonly", "local", "unset", "unsetenv",
})  # fmt: skip


def simple_commands(line: str) -> list[SimpleCommand]:
    return plain_commands(line) or shell.simple_commands("\n".join(map(_closed, line.split("\n"))))


def _closed(line: str) -> str:
    """After a pipeline of three, the grammar takes the next line for more arguments, unless a `;` comes between."""
    is_open = line.count("| ") > 1 and "<<" not in line and (line[-1].isalnum() or line[-1] in "'\"")
    return line + ";" if is_open and not line.endswith((" do", " then")) else line


def plain_commands(line: str) -> list[SimpleCommand] | None:
    """None if the line needs the parser."""
    commands: list[SimpleCommand] = []
    position, after_pipe = 0, False
    while position < len(line) < _MAX_CHARS:
        if not (found := _COMMAND.match(line, position)):
            return None
        text, written, redirections, pipe = found.groups()
        words = _words(written) if "'" in written or '"' in written else written.split()
        if words[0] in _KEYWORDS:
            return None
        writes = _TARGET.findall(redirections) if redirections else []
        commands.append(SimpleCommand(words, text, after_pipe, after_pipe or bool(pipe), writes))
        position, after_pipe = found.end(), bool(pipe)
    return commands


def _words(text: str) -> list[str]:
    words = ["".join(filter(None, _QUOTED.split(word))) for word in _WORDS.findall(text)]
    return list(filter(None, words))
