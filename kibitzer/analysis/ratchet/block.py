"""The marked block of an instruction file. Every byte outside it stays as it is."""

import re
from collections.abc import Sequence
from pathlib import Path

from kibitzer import files
from kibitzer.errors import KibitzerError

BEGIN = "<!-- kibitzer:begin -->"
END = "<!-- kibitzer:end -->"
_HEADING = ["## Learnt from earlier sessions", ""]


def as_line(instruction: str) -> str:
    return "- " + " ".join(instruction.replace("<!--", "").split())


class Block:
    def __init__(self, path: Path) -> None:
        self._text = files.read_text(path, newline="") if path.exists() else ""
        # A file may mix its line ends, so the block takes the one nearest to it.
        self._newline = ["\n", *re.findall(r"\r?\n", self._text.partition(END)[0])][-1]
        self._head, marker, rest = self._text.partition(BEGIN)
        inside, _, self._tail = rest.partition(END)
        self.exists = bool(marker)
        if (self._text.count(BEGIN), self._text.count(END), rest.count(END)) != (self.exists,) * 3:
            raise KibitzerError(f"{path} should hold {BEGIN} and then {END}, once each; fix the markers and try again")
        # Editors and formatters put spaces and blank lines next to the markers.
        self._opening = gap[0] if (gap := re.match(r"\s*\n", inside)) else ""
        body = inside.removeprefix(self._opening)
        self.lines = body.rstrip("\r\n").splitlines()
        self._closing = body[len(body.rstrip("\r\n")) :]

    def file_with(self, lines: Sequence[str]) -> str:
        """The whole file's text. A block that is added and later emptied leaves the file as it was before."""
        newline = self._newline
        if lines == self.lines:
            return self._text
        if not set(lines) - {*_HEADING}:
            return self._without_block()
        body = newline.join(lines if self.lines else [*_HEADING, *lines])
        block = BEGIN + (self._opening or newline) + body + (self._closing or newline) + END
        if self.exists:
            return self._head + block + self._tail
        if self._text and not self._text.endswith("\n"):
            return self._text + newline * 2 + block
        return self._text + newline * bool(self._text) + block + newline

    def _without_block(self) -> str:
        newline = self._newline
        if not self._tail:
            return self._head.removesuffix(newline * 2)
        has_gap = self._head.endswith(newline * 2)
        return self._head.removesuffix(newline * has_gap) + self._tail.removeprefix(newline)
