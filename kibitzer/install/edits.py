"""Changing other programs' settings files, and nothing in them that is not ours."""

import difflib
import os
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.install import json_text
from kibitzer.sources.documents import MAX_SETTINGS_BYTES, parse_json, read_document, syntax_tree

Table = MutableMapping[str, Any]


class Edits:
    """Changes are gathered first, so that one refusal leaves every file as it was."""

    def __init__(self) -> None:
        self._documents: dict[Path, tuple[Table, Table]] = {}
        self._texts: dict[Path, str | None] = {}

    def table(self, path: Path, *keys: str) -> Table:
        """A table of a JSON or TOML file, to change in place. One that we add and leave empty is not written."""
        if path not in self._documents:
            self._documents[path] = read_document(path), _editable(path)
        table = self._documents[path][1]
        for key in keys:
            table = table.setdefault(key, {})
            if not isinstance(table, MutableMapping):
                raise KibitzerError(f"{path}: {key} should be a table of names; fix it and try again")
        return table

    def write_text(self, path: Path, text: str | None) -> None:
        """None removes the file."""
        self._texts[path] = text

    def changes(self) -> dict[Path, str | None]:
        wanted = dict(self._texts)
        for path, (before, after) in self._documents.items():
            _drop_emptied(before, after)
            if after != before:
                wanted[path] = _rendered(path, before, after)
        return {path: text for path, text in wanted.items() if text != (_text(path) if path.exists() else None)}

    def diff(self) -> str:
        diffs = (
            difflib.unified_diff(
                _text(path).splitlines(), (text or "").splitlines(), str(path), str(path), n=0, lineterm=""
            )
            for path, text in self.changes().items()
        )
        return "\n".join(line for diff in diffs for line in diff)

    def commit(self, private: Path) -> list[Path]:
        """A new file in the folder `private` is for the user alone."""
        changes = self.changes()
        for path in changes:
            _check_writable(path)
        for path, text in changes.items():
            if text is None:
                path.unlink()
                continue
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if path.parent == private else 0o666)
            files.replace_text(path, text)
        return list(changes)


def _text(path: Path) -> str:
    return files.read_text(path, MAX_SETTINGS_BYTES, newline="") if path.exists() else ""


def _editable(path: Path) -> Table:
    if path.suffix != ".toml":
        return read_document(path)
    try:
        return tomlkit.parse(_text(path).replace("\r\n", "\n"))
    except ParseError as error:
        raise KibitzerError(f"{path}: not valid TOML: {error}") from None


def _drop_emptied(before: Table, after: Table) -> None:
    for key, value in list(after.items()):
        earlier = before.get(key)
        if isinstance(value, MutableMapping) and value != earlier:
            _drop_emptied(earlier if isinstance(earlier, dict) else {}, value)
        if isinstance(value, MutableMapping | list) and not value and earlier != value:
            del after[key]


def _rendered(path: Path, before: Table, after: Table) -> str | None:
    """With the file's own comments, layout and line ends. None if nothing at all is left of it."""
    current = _text(path)
    if path.suffix == ".toml":
        text = tomlkit.dumps(after)
        if not current.endswith(("\n\n", "\n\r\n")) and text.endswith("\n\n"):
            text = text[:-1]  # the gap before a table that was taken out
    else:
        text = _rewritten_json(path, current.replace("\r\n", "\n"), before, after)
    if not text.strip("{} \t\n") and not path.is_symlink():
        return None
    return text.replace("\n", "\r\n") if "\r\n" in current else text


def _rewritten_json(path: Path, current: str, before: Table, after: Table) -> str:
    if not syntax_tree(current.encode()).has_error:
        text = json_text.rewritten(current, before, after)
        if parse_json(text) == after:
            return text
    raise KibitzerError(f"{path}: cannot be changed safely; remove any NaN, or key given twice, and try again")


def _check_writable(path: Path) -> None:
    """A file is replaced through its folder, and a link through the folder that it points into."""
    real = path.resolve()
    folder = next(each for each in real.parents if each.exists())
    if not os.access(folder, os.W_OK) or (real.exists() and not os.access(real, os.W_OK)):
        link = f" (a link to {real})" if path.is_symlink() else ""
        raise KibitzerError(
            f"{path}{link} is read-only, so nothing was changed. Make it writable, or add by hand what --dry-run shows"
        )
