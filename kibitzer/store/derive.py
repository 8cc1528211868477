"""Everything in the store that follows from `hook_events` by Kibitzer's own rules."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.derive.merge import in_order
from kibitzer.derive.timeline import ClassifierFor
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.home import Home
from kibitzer.sources.events import SESSION_END, Event
from kibitzer.store.staging import DERIVED_TABLES, Deriver, by_session_id, stage, stage_derived
from kibitzer.tables import Connection

_SESSIONS_AT_A_TIME = 50
# Enough to number a parallel turn again, and as many more to tag its calls.
_CALLS_KEPT = 20
# A hook's event and its line in the transcript are stamped by different clocks.
_CLOCK_SLACK = timedelta(minutes=1)
_EVENT = msgspec.json.Decoder(Event)
_AMONG = "session_id IN (SELECT unnest(?::VARCHAR[]))"


class _Saved(msgspec.Struct):
    deriver: Deriver
    imported_until: datetime | None = None


def staged_rows(store: Connection, folders: Sequence[Path], table: str) -> str:
    """A query for a table's staged rows."""
    paths = [str(path) for folder in folders if (path := folder / f"{table}.jsonl").exists()]
    if not paths:
        return f"FROM {table} LIMIT 0"
    columns = ", ".join(f"'{name}': {tables.literal(kind)}" for name, kind in tables.column_types(store, table).items())
    return f"FROM read_ndjson({tables.literal([*map(tables.without_globs, paths)])}, columns = {{{columns}}})"


def load_staged(store: Connection, folders: Sequence[Path], *names: str) -> None:
    for table in names:
        store.execute(f"CREATE OR REPLACE TEMP TABLE staged_{table} AS {staged_rows(store, folders, table)}")


def stored_events(store: Connection, session_ids: Collection[str]) -> dict[str, list[Event]]:
    events = defaultdict(list)
    for encoded in tables.fetch_column(store, sql("store/session_events"), [list(session_ids)]):
        event = _EVENT.decode(encoded)
        events[event.session_id].append(event)
    return events


def add_live(home: Home, store: Connection, events: Sequence[Event]) -> None:
    """Derive from events that have just been stored: from where their sessions stopped, if that is known."""
    new, classifier_for = by_session_id(events), frozen_classifiers(home)
    states = store.execute(f"SELECT session_id, state FROM session_states WHERE {_AMONG}", [list(new)]).fetchall()
    usable = {
        session_id: saved
        for session_id, state in states
        if (saved := _resumable(state, new[session_id][0], classifier_for))
    }
    if usable:
        _derive(home, store, {session_id: new[session_id] for session_id in usable}, usable)
    derive_again(home, store, [session_id for session_id in new if session_id not in usable])


def add_imported(home: Home, store: Connection, folders: Sequence[Path]) -> None:
    """All that follows from the events that load_import.sql has stored."""
    for table in DERIVED_TABLES:
        rows = staged_rows(store, folders, table)
        store.execute(f"INSERT INTO {table} FROM ({rows}) WHERE session_id IN (FROM fresh)")
    store.execute(sql("store/outdate"))
    # Sessions that were stored before, or that lost copied events, are derived from the store.
    derive_again(home, store, tables.fetch_column(store, "FROM touched EXCEPT FROM fresh"))


def derive_again(home: Home, store: Connection, session_ids: Sequence[str]) -> None:
    """From each session's first event. One that has no events left loses its rows."""
    for start in range(0, len(session_ids), _SESSIONS_AT_A_TIME):
        batch = session_ids[start : start + _SESSIONS_AT_A_TIME]
        events = stored_events(store, batch)
        _derive(home, store, {session_id: events[session_id] for session_id in batch}, {})


def _resumable(state: str, first_new: Event, classifier_for: ClassifierFor) -> _Saved | None:
    rules, project, root = (
        msgspec.json.decode(state)["deriver"]["session"][key] for key in ("rules", "project", "root")
    )
    if rules != classifier_for(project, root).digest:
        return None
    saved = msgspec.json.decode(state, type=_Saved)
    # An event that an import may already hold has to be matched with its twin.
    return None if saved.imported_until and first_new.received_at < saved.imported_until + _CLOCK_SLACK else saved


def _derive(home: Home, store: Connection, events: Mapping[str, list[Event]], resumed: Mapping[str, _Saved]) -> None:
    classifier_for = frozen_classifiers(home)
    with tempfile.TemporaryDirectory(dir=home.run, prefix="staging-") as name:
        for session_id, own in events.items():
            if own:
                _stage(Path(name), own, resumed.get(session_id), classifier_for)
        load_staged(store, [Path(name)], *DERIVED_TABLES, "sessions", "session_states")
    for table, session_ids in {"touched": events, "restarted": events.keys() - resumed.keys()}.items():
        store.execute(
            f"CREATE OR REPLACE TEMP TABLE {table} AS SELECT unnest(?::VARCHAR[]) AS session_id", [[*session_ids]]
        )
    store.execute(
        sql("store/replace_derived") + sql("store/outdate") + ("" if resumed else sql("store/anchor_findings"))
    )


def _stage(folder: Path, events: list[Event], resumed: _Saved | None, classifier_for: ClassifierFor) -> None:
    imported_until = max((event.received_at for event in events if event.origin == "import"), default=None)
    saved = resumed or _Saved(Deriver.starting_with(events[0]), imported_until)
    deriver = saved.deriver
    rows = deriver.add(events if resumed else in_order(events), classifier_for)
    # Calls that still wait for their batch are stored now, and may be numbered otherwise when it comes.
    unfinished = deriver.finish(classifier_for)
    rows.extend(unfinished)
    stage_derived(folder, rows)
    stage(folder, "sessions", [deriver.session])
    if deriver.session.seen_live and not unfinished.tool_calls and events[-1].event_name != SESSION_END:
        for thread in deriver.timeline.threads.values():
            thread.unbatched = dict(list(thread.unbatched.items())[-_CALLS_KEPT:])
            thread.calls = thread.calls[-2 * _CALLS_KEPT :]
        stage(folder, "session_states", [{"session_id": deriver.session.session_id, "state": saved}])
