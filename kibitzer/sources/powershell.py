"""A PowerShell command line taken apart into its simple commands."""

import re

from kibitzer.sources.shell import SimpleCommand

_MAX_COMMANDS = 100
_QUOTED = r"""@'\r?\n.*?(?:\n'@|\Z) | @"\r?\n.*?(?:\n"@|\Z) | '(?>(?:[^']++|'')*)'? | "(?>(?:[^"`]++|`.|"")*)"?"""
_TOKEN = re.compile(
    rf"""(?sx) (?P<comment> <\#.*?(?:\#>|\Z) | \#[^\n]* | `\r?\n )
    | (?P<end> && | \|\| | [;|\n{{}}] | [$@]?\( | \) | & )
    | (?P<redirection> [1-6*]?>>?(?:&[12])? )
    | (?P<word> (?>(?: {_QUOTED} | `[^\r\n] | [^\s;|&{{}}()'"`>]++ )+) )"""
)
_QUOTED_PART = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_KEYWORDS = frozenset({
    "if", "else", "elseif", "for", "foreach", "while", "do", "try", "catch", "finally", "switch", "exit", "throw",
    "return", "break", "continue", "param", "function",
})  # fmt: skip


def simple_commands(line: str) -> list[SimpleCommand]:
    commands: list[SimpleCommand] = []
    words: list[re.Match[str]] = []
    writes: list[str] = []
    before = redirection = ""
    for token in _TOKEN.finditer(line + "\n;"):
        if token.lastgroup == "word" and redirection:
            writes += [_unquoted(token[0])] if redirection[0] == ">" and token[0] != "$null" else []
            redirection = ""
        elif token.lastgroup == "word":
            words.append(token)
        elif token.lastgroup == "redirection":
            redirection = "" if "&" in token[0] else token[0]
        elif token.lastgroup == "end" and (words or token[0] != "\n"):
            if words := _program_and_arguments(words, is_called=before == "&"):
                text = line[words[0].start() : words[-1].end()]
                unquoted = [each for word in words if (each := _unquoted(word[0]))]
                is_piped = "|" in (before, token[0])
                commands.append(SimpleCommand(unquoted or [text], text, before == "|", is_piped, writes))
            words, writes, before, redirection = [], [], token[0], ""
            if len(commands) == _MAX_COMMANDS:
                break
    return commands


def _program_and_arguments(words: list[re.Match[str]], is_called: bool) -> list[re.Match[str]]:
    """None of an expression, such as a string by itself. `$result = npm test` is its command."""
    if len(words) > 2 and words[0][0][0] == "$" and words[1][0] in ("=", "+="):
        words = words[2:]
    first = words[0][0] if words else "$"
    is_expression = first[0] in "$'\"@[-,=+!" or first[0].isdigit() or first.lower() in _KEYWORDS
    is_member = first[0] == "." and first[1:2].isalpha() and "/" not in first and "\\" not in first
    return words if is_called or not (is_expression or is_member) else []


def _unquoted(word: str) -> str:
    return _QUOTED_PART.sub(lambda part: part[1] or part[2] or "", word) if "'" in word or '"' in word else word
