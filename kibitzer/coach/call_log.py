"""Every call of a live session, kept small, for the patterns that read a whole thread."""

from collections.abc import Iterator

import msgspec
import zstandard

from kibitzer.derive.rows import ToolCall

_CALLS_PER_BLOCK = 100


class CallLog:
    """In the order in which they were derived, so a call that was revised is here twice."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._latest: list[ToolCall] = []

    def __len__(self) -> int:
        return len(self._blocks) * _CALLS_PER_BLOCK + len(self._latest)

    def extend(self, calls: list[ToolCall]) -> None:
        self._latest += calls
        # The newest stay as they are: they are the ones most read, and their moment has yet to add its triggers.
        while len(self._latest) >= 2 * _CALLS_PER_BLOCK:
            encoded = msgspec.json.encode(self._latest[:_CALLS_PER_BLOCK])
            self._blocks.append(zstandard.compress(encoded, 1))
            del self._latest[:_CALLS_PER_BLOCK]

    def after(self, count: int) -> Iterator[list[ToolCall]]:
        """All but the first `count`, a block at a time."""
        for block in self._blocks[count // _CALLS_PER_BLOCK :]:
            yield msgspec.json.decode(zstandard.decompress(block), type=list[ToolCall])[count % _CALLS_PER_BLOCK :]
            count += _CALLS_PER_BLOCK - count % _CALLS_PER_BLOCK
        yield self._latest[count - len(self._blocks) * _CALLS_PER_BLOCK :]
