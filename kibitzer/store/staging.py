"""Rows on their way to the store, as one JSON Lines file per table."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.derive.rows import Rows
from kibitzer.derive.timeline import ClassifierFor, Timeline
from kibitzer.sources.events import Event, Usage

DERIVED_TABLES = Rows.__struct_fields__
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
    servers: list[str] = []


class Deriver(msgspec.Struct):
    """One session's events in, its rows out."""

    timeline: Timeline
    session: SessionRow

    @classmethod
    def starting_with(cls, first: Event) -> "Deriver":
        at = first.received_at
        return cls(Timeline(first.session_id), SessionRow(first.session_id, first.host, at, at))

    def add(self, events: Iterable[Event], classifier_for: ClassifierFor) -> Rows:
        rows, session, timeline = Rows(), self.session, self.timeline
        for event in events:
            session.started_at = min(session.started_at, event.received_at)
            session.ended_at = max(session.ended_at, event.received_at)
            session.seen_live |= event.origin != "import"
            if not session.project:
                session.project, session.root = event.payload.project, event.payload.root
            rows.extend(timeline.add(event, classifier_for))
        self._count(classifier_for)
        return rows.latest()

    def finish(self, classifier_for: ClassifierFor) -> Rows:
        rows = self.timeline.finish(classifier_for)
        self._count(classifier_for)
        return rows

    def _count(self, classifier_for: ClassifierFor) -> None:
        session = self.session
        session.calls = sum(len(thread.numbered) for thread in self.timeline.threads.values())
        session.prompts, session.servers = self.timeline.prompts, self.timeline.workspace.servers
        session.rules = classifier_for(session.project, session.root).digest


def by_session_id(events: Iterable[Event]) -> dict[str, list[Event]]:
    grouped: dict[str, list[Event]] = {}
    for event in events:
        grouped.setdefault(event.session_id, []).append(event)
    return grouped


def stage(folder: Path, table: str, rows: Iterable[object]) -> None:
    if content := _ENCODER.encode_lines(rows):
        files.append(folder / f"{table}.jsonl", content)


def stage_derived(folder: Path, rows: Rows) -> None:
    for table in DERIVED_TABLES:
        stage(folder, table, getattr(rows, table))


class Stager:
    """Stages events as they are read, with all that follows from them."""

    def __init__(self, folder: Path, classifier_for: ClassifierFor) -> None:
        self._folder = folder
        self._classifier_for = classifier_for
        self._derivers: dict[str, Deriver] = {}

    def add(self, events: list[Event], usage: list[Usage]) -> None:
        for session_id, own in by_session_id(events).items():
            deriver = self._derivers.setdefault(session_id, Deriver.starting_with(own[0]))
            stage_derived(self._folder, deriver.add(own, self._classifier_for))
        stage(self._folder, "hook_events", events)
        stage(self._folder, "model_turns", usage)

    def finish(self) -> None:
        stage(self._folder, "sessions", [deriver.session for deriver in self._derivers.values()])
