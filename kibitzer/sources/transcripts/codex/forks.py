"""A fork's rollout begins with a copy of its parent's, under new timestamps. That history is the parent's."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from kibitzer.sources import lines
from kibitzer.sources.lines import Skipped
from kibitzer.sources.raw import lookup, text
from kibitzer.sources.transcripts.codex.records import DECODER, Line

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-(?=7)")


class CopiedHistory:
    """Tells, line by line from the start, whether a line is a copy."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._own_id: str | None = None
        self._parent_id: str | None = None
        self._originals: Iterator[object] | None = None
        self._has_turn_ids = self._is_over = False

    def holds(self, line: Line) -> bool:
        if self._is_over or not line.type:
            return False
        if line.type == "session_meta":
            named = text(line.payload, "id")
            self._own_id = self._own_id or named
            parent = text(line.payload, "forked_from_id") if named == self._own_id else named
            self._parent_id = self._parent_id or parent
            return False
        self._is_over = not (self._parent_id and self._is_copy(line, self._parent_id))
        return not self._is_over

    def _is_copy(self, line: Line, parent_id: str) -> bool:
        if (is_older := _is_older(text(line.payload, "turn_id"), self._own_id)) is not None:
            self._has_turn_ids = True
            return is_older
        if self._has_turn_ids or not (mark := _mark(line)):
            return True
        self._originals = self._originals or _marks_of(parent_id, self._path)
        return mark in self._originals  # this uses them up, so the order counts


def _is_older(turn_id: str | None, thread_id: str | None) -> bool | None:
    """Both are UUIDs that begin with the time."""
    turn, thread = (_TIME_ORDERED_ID.match(each or "") for each in (turn_id, thread_id))
    return turn[0] < thread[0] if turn and thread else None


def _marks_of(thread_id: str, fork: Path) -> Iterator[object]:
    """Without turn ids, only the parent's own file tells what was copied."""
    homes = [folder.parent for folder in fork.parents if folder.name in ("sessions", "archived_sessions")]
    name = f"*{glob.escape(Path(thread_id).name)}*"
    patterns = (f"sessions/*/*/*/{name}", f"*sessions/{name}")
    candidates = [
        *fork.parent.glob(name),
        *(each for home in homes for pattern in patterns for each in home.glob(pattern)),
    ]
    if parent := next((each for each in candidates if each != fork and each.is_file()), None):
        yield from filter(None, map(_mark, lines.records(parent, DECODER, Skipped())))


def _mark(line: Line) -> object:
    """What tells a prompt, a call or a token count from any other."""
    payload = line.payload
    item = lookup(payload, ("item",))
    if payload.get("type") == "user_message" or item.get("type") == "UserMessage":
        return payload.get("message") or item.get("content")
    return payload.get("call_id") or lookup(payload, ("info",)).get("total_token_usage")
