"""A project as it is on disk: what it already tells its agents, and what the ratchet has changed there."""

import os
import re
from functools import cached_property
from pathlib import Path

from kibitzer.analysis.ratchet.block import Block, as_line
from kibitzer.analysis.ratchet.log import Change
from kibitzer.home import digest
from kibitzer.sources.documents import read_document
from kibitzer.sources.hosts.facts import Folders, HostSettings, host_facts
from kibitzer.sources.workspace.instructions import instructions_in

COMPACT_SETTING = "autoCompactWindow"
COMPACT_TOKENS = 200_000
_COMPACT_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
# The files that a host reads. The first is made if there is none.
_READ_BY = {"claude": ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "GEMINI.md"), "gemini": ("GEMINI.md",)}
_READ_BY_OTHERS = ("AGENTS.md",)


class Checkout:
    def __init__(self, project: str, root: Path, host: str, changes: list[Change]) -> None:
        """`host` is the one that is used most there."""
        self.project = project
        self.root = root
        self.changes = changes
        self._host = host

    @cached_property
    def instructions_file(self) -> Path:
        """The one with the marked block, if there is one."""
        marked = (self.root / name for name in _READ_BY["claude"] if Block(self.root / name).exists)
        read = [self.root / name for name in _READ_BY.get(self._host, _READ_BY_OTHERS)]
        return next(marked, None) or next((path for path in read if path.exists()), read[0])

    @cached_property
    def settings_file(self) -> Path:
        """The person's own, which is not committed."""
        return self._claude.hooks_files("personal")[0]

    def says(self, instruction: str, said: str | None) -> bool:
        """Whether the instruction files match the expression `said`, or have the line in nearly the same words."""
        if as_line(instruction) in self._instructions or (said and re.search(said, self._instructions)):
            return True
        # A line about a command differs from its neighbour by little more than the command.
        wanted = set() if "`" in instruction else _words(instruction)
        paragraphs = re.split(r"\n\s*(?:[-*#\n]|\d+\.)", self._instructions)
        return any(len(wanted & _words(paragraph)) > 0.7 * len(wanted) for paragraph in paragraphs)

    def sets_compaction(self) -> bool:
        """Any value is the person's own choice."""
        documents = [read_document(self._claude.path(file)) for file in self._claude.facts.switch_files]
        return _COMPACT_VARIABLE in os.environ or any(
            COMPACT_SETTING in document or _COMPACT_VARIABLE in str(document.get("env")) for document in documents
        )

    def change_about(self, topic: str) -> Change | None:
        return next((change for change in reversed(self.changes) if change.topic == digest(topic)), None)

    def text_of(self, change: Change) -> str | None:
        """What a change added; None if the person has since deleted or altered it."""
        path = self.root / change.file
        if change.line:
            return next((line for line in Block(path).lines if digest(line) == change.line), None)
        is_set = read_document(path).get(COMPACT_SETTING) == COMPACT_TOKENS
        return f'"{COMPACT_SETTING}": {COMPACT_TOKENS}' if is_set else None

    @cached_property
    def _instructions(self) -> str:
        return instructions_in(str(self.root))

    @cached_property
    def _claude(self) -> HostSettings:
        return HostSettings(host_facts()["claude"], Folders.around(self.root), os.environ)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
