"""Rows on their way to the store, as one JSON Lines file per table."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.derive.rows import ToolCall
from kibitzer.derive.timeline import ClassifierFor, Timeline
from kibitzer.sources.events import Event

_ENCODER = msgspec.json.Encoder()


class SessionRow(msgspec.Struct):
    session_id: str
    host: str
    started_at: datetime
    ended_at: datetime
    project: str | None = None
    root: str | None = None
    calls: int = 0
    prompts: int = 0
    seen_live: bool = False
    rules: str = ""


class Derivation:
    """One session's events in, its calls and its row of `sessions` out."""

    def __init__(self, first: Event, classifier_for: ClassifierFor) -> None:
        self._timeline = Timeline(first.session_id, classifier_for)
        self._classifier_for = classifier_for
        self._row = SessionRow(first.session_id, first.host, first.received_at, first.received_at)

    def add(self, event: Event) -> list[ToolCall]:
        row = self._row
        row.started_at, row.ended_at = (
            min(row.started_at, event.received_at),
            max(row.ended_at, event.received_at),
        )
        row.seen_live |= event.origin != "import"
        if not row.project:
            row.project, row.root = event.payload.project, event.payload.root
        return self._timeline.add(event)

    def all_calls(self, events: Iterable[Event]) -> list[ToolCall]:
        rows = [*(row for event in events for row in self.add(event)), *self._timeline.finish()]
        latest = {(row.thread, row.tool_use_id): row for row in rows}
        return sorted(latest.values(), key=lambda row: (row.thread, row.sequence_number))

    def session_row(self) -> SessionRow:
        row = self._row
        row.calls = sum(len(thread.numbered) for thread in self._timeline.threads.values())
        row.prompts = self._timeline.prompts
        row.rules = self._classifier_for(row.project, row.root).digest
        return row


def stage(folder: Path, table: str, rows: Iterable[object]) -> None:
    files.append(folder / f"{table}.jsonl", _ENCODER.encode_lines(rows))
