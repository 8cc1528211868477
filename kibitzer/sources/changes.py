"""What an edit did: the lines that really differ, and whether it only swapped one name for another."""

import re
from typing import Any

from kibitzer.sources.events import Change
from kibitzer.sources.redact import excerpt, redact, well_formed
from kibitzer.sources.secrets.words import MARK

MAX_CHANGE_CHARS = 1000
_MAX_READ_CHARS = 8000
# What the hosts and the common MCP file servers call the text before and after.
_OLD_KEYS = ("old_string", "old_str", "oldText", "old_text")
WHOLE_FILE_KEYS = ("content", "contents", "new_source", "file_text")
_NEW_KEYS = ("new_string", "new_str", "newText", "new_text", *WHOLE_FILE_KEYS)
EDIT_KEYS = frozenset({*_NEW_KEYS, "edits"})
_COMMENT = re.compile(r"\s*+(?:$|//|/\*|\*[ /]|\*$|# |#$|-- )")
_VALUE_LINE = re.compile(r"""(?m)^[ \t]*+["']?value["']?: """)
_WORD = re.compile(r"(\w+)")


def change_of(arguments: dict[str, Any]) -> Change:
    old, new = _text(arguments, _OLD_KEYS), _text(arguments, _NEW_KEYS)
    if not old:
        return Change(new.count("\n") + 1, added=excerpt(new, MAX_CHANGE_CHARS) or None)
    old_lines, new_lines = old.split("\n"), new.split("\n")
    removed, added = _differing(old_lines, new_lines)
    only_comments = bool(removed or added) and all(map(_COMMENT.match, removed + added))
    change = Change(0 if only_comments else max(len(set(removed)), len(set(added)), 1))
    change.added = _excerpt(added, new)
    change.removed = _excerpt(removed, old)
    is_comparable = len(old_lines) == len(new_lines) and len(old) + len(new) < _MAX_READ_CHARS
    if is_comparable and (swap := _only_swap(old_lines, new_lines)) and redact(both := f"{old}\n{new}") == both:
        change.renamed_from, change.renamed_to = (well_formed(name[:100]) for name in swap)
    return change


def _excerpt(lines: list[str], whole: str) -> str | None:
    """A line such as `value: opensesame` is known for a secret only by the line before it, which may not differ."""
    text = "\n".join(lines)
    if "value" in text and _VALUE_LINE.search(text):
        redacted = set(redact(whole[:_MAX_READ_CHARS]).split("\n"))
        text = "\n".join(MARK if _VALUE_LINE.match(line) and line not in redacted else line for line in lines)
    return excerpt(text, MAX_CHANGE_CHARS) if text else None


def _text(arguments: dict[str, Any], keys: tuple[str, ...]) -> str:
    if isinstance(edits := arguments.get("edits"), list):
        texts = [_first_text(edit, keys) for edit in edits if isinstance(edit, dict)]
        return "\n".join(filter(None, texts))
    return _first_text(arguments, keys)


def _first_text(edit: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if isinstance(text := edit.get(key), str):
            return text.replace("\r\n", "\n") if "\r" in text else text
    return ""


def _differing(old_lines: list[str], new_lines: list[str]) -> tuple[list[str], list[str]]:
    """The removed lines and the added ones. A moved line is no change, but a second copy of a line is."""
    unmatched = dict.fromkeys(old_lines, 0)
    for line in old_lines:
        unmatched[line] += 1
    added = []
    for line in new_lines:
        if unmatched.get(line):
            unmatched[line] -= 1
        else:
            added.append(line)
    removed = []
    for line in filter(unmatched.get, reversed(old_lines)):
        unmatched[line] -= 1
        removed.append(line)
    return removed[::-1], added


def _only_swap(old_lines: list[str], new_lines: list[str]) -> tuple[str, str] | None:
    swaps: set[tuple[str, str]] = set()
    for before, after in zip(old_lines, new_lines, strict=True):
        if before != after:
            old_words, new_words = _WORD.split(before), _WORD.split(after)
            if len(old_words) != len(new_words):
                return None
            swaps.update(pair for pair in zip(old_words, new_words, strict=True) if pair[0] != pair[1])
            if len(swaps) > 1:
                return None
    return next((swap for swap in swaps if all(map(str.isidentifier, swap))), None)
