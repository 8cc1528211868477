"""How the text of a failed edit differs from the file, in a few words."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from kibitzer.sources.redact import redact

_SPACING = str.maketrans("", "", " \t\r\n")
# A shorter match may be chance.
_MIN_MATCH_CHARS = 12
_QUOTED_CHARS = 55
# A secret can span lines, so this many on either side are checked before one is quoted.
_LINES_CHECKED = 30
_MAX_CHECKED_CHARS = 12_000


def describe(content: str, old: str, new: str = "") -> str | None:
    """None if the text is in the file after all, or if nothing there is clearly its counterpart."""
    content, old, new = (text.replace("\r\n", "\n") for text in (content, old, new))
    if not squeezed(old) or old in content:
        return None
    lines = content.split("\n")
    text, wanted = squeezed(content), squeezed(old)
    ends = list(accumulate(len(squeezed(line)) for line in lines))
    if wanted in text:
        return _other_spacing(lines, old, bisect_right(ends, text.find(wanted))) if text.count(wanted) == 1 else None
    if len(squeezed(new)) >= _MIN_MATCH_CHARS and new not in old and content.count(new) == 1:
        start = text.find(squeezed(new))
        return f"the new text is already there, at line {bisect_right(ends, start) + 1}"
    if (position := _first_difference(text, wanted)) is None:
        return None
    number = bisect_right(ends, position)
    return _other_text(lines, number, position - (ends[number - 1] if number else 0))


def squeezed(text: str) -> str:
    return text.translate(_SPACING)


def _other_spacing(lines: list[str], old: str, first: int) -> str:
    """The text is at line `first` (from 0) if spacing is ignored."""
    given = old.split("\n")
    blanks = next(number for number, line in enumerate(given) if squeezed(line))
    start = max(first - blanks, 0)
    differing = [
        (start + index + 1, line, part)
        for index, (line, part) in enumerate(zip(lines[start:], given, strict=False))
        if not _fits(line, part, is_first=index == 0, is_last=index == len(given) - 1)
    ]
    number, line, part = differing[0] if differing else (first + 1, "", "")
    words, given_words = line.strip(" \t"), part.strip(" \t")
    starts_inside = number == first + 1 and _indent(line).endswith(_indent(part))
    if given_words and words.startswith(given_words) and _indent(line) != _indent(part) and not starts_inside:
        others = f", and {len(differing) - 1} more differ" if len(differing) > 1 else ""
        return f"line {number} is indented with {_counted(_indent(line))}, not {_counted(_indent(part))}{others}"
    if (words.endswith(given_words) if given_words else not words) and _ending(line) != _ending(part):
        return f"line {number} ends in {_counted(_ending(line))}, not {_counted(_ending(part))}"
    is_one_line = given_words and squeezed(part) in squeezed(line) and given_words not in line
    if is_one_line and (quote := _quoted(lines, number - 1, _common_length(line, part))):
        return f"only spacing differs: line {number} reads {quote}"
    return f"blank lines or line breaks differ from line {number} on"


def _fits(line: str, part: str, is_first: bool, is_last: bool) -> bool:
    """An edit's text may start and end inside a line."""
    if is_first:
        return part in line if is_last else line.endswith(part)
    return line.startswith(part) if is_last else line == part


def _first_difference(text: str, wanted: str) -> int | None:
    """Where `text` departs from `wanted`, going by the longer of its start and its end that is there once."""
    head, tail = _matching_length(text, wanted), _matching_length(text[::-1], wanted[::-1])
    if max(head, tail) < _MIN_MATCH_CHARS or (head + tail) * 2 < min(len(wanted), 200):
        return None
    if head >= min(tail, 4 * _MIN_MATCH_CHARS):
        position = text.find(wanted[:head]) + head
    else:
        position = text.find(wanted[-tail:]) - 1
    return position if 0 <= position < len(text) else None


def _matching_length(text: str, wanted: str) -> int:
    """Of the longest start of `wanted` that is in `text`; 0 if that is there twice."""
    length = bisect_left(range(1, len(wanted) + 1), True, key=lambda size: wanted[:size] not in text)
    return length if text.count(wanted[:length]) == 1 else 0


def _other_text(lines: list[str], number: int, position: int) -> str:
    """`position` counts the characters of the line that are not spacing."""
    line = lines[number]
    column = [index for index, char in enumerate(line) if squeezed(char)][position]
    if not line[column].isprintable() or line[column] in "\u2018\u2019\u201c\u201d\u2013\u2014":
        return f"line {number + 1} has the character U+{ord(line[column]):04X} at column {column + 1}"
    if quote := _quoted(lines, number, column):
        return f"line {number + 1} differs, and reads {quote}"
    return f"line {number + 1} differs at column {column + 1}"


def _quoted(lines: list[str], number: int, column: int) -> str | None:
    """The part of a line around a column, unless a secret is near."""
    nearby = "\n".join(lines[max(number - _LINES_CHECKED, 0) : number + _LINES_CHECKED])
    if len(nearby) > _MAX_CHECKED_CHARS or redact(nearby) != nearby:
        return None
    line = lines[number].rstrip()
    start = max(len(_indent(line)), min(column - _QUOTED_CHARS // 3, len(line) - _QUOTED_CHARS))
    end = start + _QUOTED_CHARS
    return f"`{'…' * (start > len(_indent(line)))}{line[start:end]}{'…' * (end < len(line))}`"


def _common_length(line: str, part: str) -> int:
    start = len(_indent(line))
    pairs = zip(line[start:], part.lstrip(" \t"), strict=False)
    return start + next((index for index, (one, other) in enumerate(pairs) if one != other), 0)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _ending(line: str) -> str:
    return line[len(line.rstrip(" \t")) :]


def _counted(spacing: str) -> str:
    runs = [(len(run), "tab" if run[0] == "\t" else "space") for run in re.findall(r"\t+| +", spacing)[:2]]
    return " and ".join(f"{count} {name}{'s' * (count > 1)}" for count, name in runs) or "nothing"
