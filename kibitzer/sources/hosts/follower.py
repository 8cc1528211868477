"""Reads a transcript while the host is still writing it, with the same reader that import uses."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from kibitzer import files
from kibitzer.sources import events, lines
from kibitzer.sources.events import Usage
from kibitzer.sources.lines import Record
from kibitzer.sources.transcripts.formats import FORMATS
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import input_hash

# Of a transcript that was long before it was first seen, only the first line and this much of the end are read.
CATCH_UP_BYTES = 2_000_000
_KEPT = 200  # calls, and responses


@dataclass
class AskedCall:
    """A call as the transcript has it."""

    call_id: str
    agent_id: str | None
    turn: str
    name: str
    input_hash: int
    asked_at: datetime
    began_at: datetime | None = None
    answered_at: datetime | None = None
    is_claimed: bool = False  # a hook has reported it


class Follower(Recorder):
    """It keeps only what hooks do not tell."""

    def __init__(self, host: str, session_id: str, path: Path, cwd: str | None = None) -> None:
        """With the hook's `cwd`, no reader has to search other transcripts for the folder."""
        super().__init__(cwd=cwd)
        self.calls: dict[str, AskedCall] = {}
        self.latest: dict[str | None, Usage] = {}  # by agent: the response that measures its context
        self.replies: dict[str | None, str] = {}
        self.compactions: deque[tuple[str | None, datetime]] = deque(maxlen=_KEPT)  # until they are taken
        self.first_prompt: str | None = None
        self.tells_starts = False
        self._path = path
        self._offset = self._size = 0
        self._inode = (files.stamp(path) or (0, 0, 0))[2]
        self._is_at_end = self._lacks_context = False
        self._changed: dict[str, Usage] = {}
        thread = FORMATS[host].thread_of(path, lines.start_of(path, 16_000))
        self.own_agent = thread and thread[1]
        self.begin_file(host, session_id, self.own_agent, datetime.now(UTC))
        self._reader = FORMATS[host].read_transcript(path, self)

    def read_on(self) -> bool:
        """Take in the lines that are new. False if the file has gone or been replaced."""
        found = files.stamp(self._path)
        if not found or found[1] < self._offset or found[2] != self._inode:
            return False
        if found[1] != self._size:
            self._size, self._is_at_end = found[1], False
            next(self._reader, None)
        return True

    def take_responses(self) -> list[Usage]:
        """Those that are new, or have grown, since the last time."""
        taken, self._changed = [msgspec.structs.replace(row) for row in self._changed.values()], {}
        return taken

    def context_tokens(self, latest: Usage, turn: str | None) -> int | None:
        """Those of a turn's own response, if that has been written."""
        own = self.responses.context_tokens(self.session_id, turn or "")
        return own or self.responses.context_tokens(self.session_id, latest.message_id)

    def records(self, path: Path, decoder: "msgspec.json.Decoder[Record]") -> Iterator[Record]:
        """Never ends. At the end of the file it is "full", so that the reader pauses on a blank line."""
        while True:
            for line in self._new_lines():
                yield from lines.decoded(line, decoder, self.skipped)
            self._is_at_end = True
            yield decoder.decode(b"{}")

    @property
    def is_full(self) -> bool:
        return self._is_at_end

    def _new_lines(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            limit = lines.MAX_LINE_BYTES if self._offset else CATCH_UP_BYTES
            while (line := file.readline(lines.MAX_LINE_BYTES)).endswith(b"\n") or len(line) == lines.MAX_LINE_BYTES:
                self._offset = file.tell()
                yield line
                if self._size - self._offset > limit:
                    file.seek(-CATCH_UP_BYTES, os.SEEK_END)
                    self._lacks_context = True

    def usage(self, message_id: str, model_name: str | None, *tokens: int | None, one_hour: int | None = None) -> None:
        if self._lacks_context:  # the response's first lines may have been skipped, and its id would then be wrong
            self._lacks_context = False
            return
        earlier = self.responses.rows.get(key := (self.session_id, message_id))
        earlier = earlier and msgspec.structs.replace(earlier)
        super().usage(message_id, model_name, *tokens, one_hour=one_hour)
        if (row := self.responses.rows[key]) != earlier:
            self._changed[row.turn_id] = row
        if not earlier and row.context_tokens and not self._is_side_request(message_id):
            self.latest[self.agent_id] = row
        for old in self.responses.drain(_KEPT):
            self.responses.context_sizes.pop(old.message_id, None)

    def _is_side_request(self, message_id: str) -> bool:
        """Readers name an advisor's request after the response that made it, and a session's totals as such."""
        latest = self.latest.get(self.agent_id)
        return "/totals/" in message_id or bool(latest and message_id.startswith(f"{latest.message_id}/"))

    def call(
        self, turn: str, model_name: str | None, call_id: str, name: str, arguments: object, *_: Any, **__: Any
    ) -> None:
        if not (known := self.calls.get(call_id)) or known.turn != turn:
            self.calls.pop(call_id, None)
            self.calls[call_id] = AskedCall(call_id, self.agent_id, turn, name, input_hash(arguments), self.at)
        self.replies.pop(self.agent_id, None)
        if len(self.calls) > _KEPT:
            del self.calls[next(iter(self.calls))]

    def began(self, call_id: str) -> None:
        self.tells_starts = True
        if asked := self.calls.get(call_id):
            asked.began_at = self.at

    def tool_awaited(self, call_id: str) -> str | None:
        asked = self.calls.get(call_id)
        return asked.name if asked and not asked.answered_at else None

    def result(self, call_id: str, *_: Any, **__: Any) -> None:
        if (asked := self.calls.get(call_id)) and not asked.answered_at:
            asked.answered_at = self.at

    def prompt(self, text: str, is_machine_made: bool = False) -> None:
        super().prompt(text, is_machine_made)
        self.first_prompt = self.first_prompt or self._prompt
        self.replies.pop(self.agent_id, None)

    def reply(self, message_id: str, text: str, is_final: bool = False) -> None:
        self.replies[self.agent_id] = text

    def note(self, event_name: str, key: str = "", timed: bool = True, **fields: Any) -> None:
        if event_name == events.COMPACTION and self._is_new(key, f"{self.line_id} {self.at}" if timed else ""):
            self.compactions.append((self.agent_id, self.at))
            self.latest.pop(self.agent_id, None)
