"""Writing the ratchet's changes to a project's files, and taking them back."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from kibitzer.analysis.ratchet.block import Block, as_line
from kibitzer.analysis.ratchet.checkout import COMPACT_SETTING, COMPACT_TOKENS, Checkout
from kibitzer.analysis.ratchet.feed import Row
from kibitzer.analysis.ratchet.log import Change, ChangeLog
from kibitzer.home import digest
from kibitzer.install.edits import Edits


class Plan:
    """Nothing is written before `commit`."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._now = datetime.now(UTC).replace(tzinfo=None)
        self._edits = Edits()
        self._lines: dict[Path, list[str]] = {}
        self._made: list[Change] = []
        self._undone: list[Change] = []

    def take(self, row: Row, instructions_file: Path) -> None:
        """Add a proposal's line or setting, or take out a retired pattern's line."""
        if row["kind"] == "setting":
            path, line = self._checkout.settings_file, None
            self._edits.table(path)[COMPACT_SETTING] = COMPACT_TOKENS
        else:
            path, line = instructions_file, as_line(row["instruction"])
            self._set_line(path, line, is_wanted=row["verdict"] != "retire")
        file = os.path.relpath(path, self._checkout.root)
        project, topic = digest(self._checkout.project), digest(row["topic"])
        self._made.append(Change(project, topic, self._now, file, line and digest(line), row["verdict"] == "retire"))
        self._undone += [change for change in self._checkout.changes if change.topic == topic]

    def undo(self, change: Change, pattern_instructions: Iterable[str]) -> None:
        path = self._checkout.root / change.file
        if change.is_removal:
            for line in map(as_line, pattern_instructions):
                if digest(line) == change.line:
                    self._set_line(path, line, is_wanted=True)
        elif not (text := self._checkout.text_of(change)):
            return
        elif change.line:
            self._set_line(path, text, is_wanted=False)
        else:
            del self._edits.table(path)[COMPACT_SETTING]
        self._undone.append(change)

    def diff(self) -> str:
        return self._edits.diff()

    def commit(self, log: ChangeLog) -> None:
        self._edits.commit(private=self._checkout.settings_file.parent)
        log.update(self._made, self._undone)

    def _set_line(self, path: Path, line: str, is_wanted: bool) -> None:
        block = Block(path)
        lines = [each for each in self._lines.get(path, block.lines) if each != line] + [line] * is_wanted
        self._lines[path] = lines
        text = block.file_with(lines)
        self._edits.write_text(path, text if text or path.is_symlink() else None)
