"""Marking a suggestion as wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from kibitzer import tables
from kibitzer.engine.finding import Finding
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.redact import redact
from kibitzer.store import journal
from kibitzer.store.mark import Mark
from kibitzer.store.sync import KEEP_JOURNALS_SECONDS, current_store

MAX_NOTE = 500


class Suggestion(Struct):
    """What names a suggestion, and what it said."""

    session_id: str
    suggestion_type: str
    suggested_at: datetime
    agent_id: str | None = None
    message: str | None = None

    def __post_init__(self) -> None:
        self.suggested_at = self.suggested_at.replace(tzinfo=self.suggested_at.tzinfo or UTC)


@dataclass(frozen=True)
class Wanted:
    pattern: str | None = None
    session: str | None = None

    def fits(self, suggestion: Suggestion) -> bool:
        is_of_session = suggestion.session_id.startswith(self.session or "")
        return is_of_session and self.pattern in (None, suggestion.suggestion_type)


def mark(home: Home, suggestion: Suggestion, is_wrong: bool, note: str | None = None) -> None:
    if note and len(note) > MAX_NOTE:
        raise KibitzerError(f"the note is longer than the limit of {MAX_NOTE} characters; shorten it")
    home.prepare()
    record = Mark(
        suggestion.session_id,
        suggestion.agent_id,
        suggestion.suggestion_type,
        suggestion.suggested_at,
        is_wrong,
        redact(note.encode(errors="replace").decode()) if note else None,
        datetime.now(UTC),
    )
    journal.append(journal.journal_path(home, suggestion.session_id), record)


def latest_advice(home: Home, wanted: Wanted) -> Suggestion | None:
    """The journals hold the last week's advice, so this works while another client holds the store."""
    given = (_named(each) for each in _journalled(home) if isinstance(each, Finding) and each.status == "delivered")
    found = [*filter(wanted.fits, given)]
    a_week_ago = datetime.now(UTC) - timedelta(seconds=KEEP_JOURNALS_SECONDS)
    if not any(each.suggested_at > a_week_ago for each in found):
        found += _stored(home, wanted, "FROM coach_suggestions")
    # Of several lines in one reply, the last.
    return max(reversed(found), key=lambda each: each.suggested_at, default=None)


def latest_marked(home: Home, wanted: Wanted) -> Suggestion | None:
    marks = sorted((each for each in _journalled(home) if isinstance(each, Mark)), key=lambda each: each.marked_at)
    standing: dict[tuple[object, ...], Suggestion] = {}
    for each in marks:
        key = msgspec.structs.astuple(_named(each))
        standing.pop(key, None)
        if each.is_wrong:
            standing[key] = _named(each)
    found = [*filter(wanted.fits, standing.values())] or _stored(
        home, wanted, "FROM wrong_suggestions ORDER BY marked_at"
    )
    return found[-1] if found else None


def _journalled(home: Home) -> Iterator[journal.Record]:
    for name in journal.sizes(home):
        yield from journal.read(home.journals / name)[0]


def _stored(home: Home, wanted: Wanted, query: str) -> list[Suggestion]:
    with current_store(home) as store:
        return [*filter(wanted.fits, map(_named, tables.fetch(store, query)))]


def _named(row: Any) -> Suggestion:
    return msgspec.convert(row, Suggestion, from_attributes=True)
