"""Bring the store up to date with the journals, the lesson log and the classification rules."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kibitzer import files, problems, tables
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.store import database, journal, lesson_log, snapshots
from kibitzer.store.derive import derive_again, renew_history, touch
from kibitzer.store.journal import Finding, PatternRun
from kibitzer.tables import Connection

# A runner recovers a session from its journal, so journals outlive their storing.
KEEP_JOURNALS_SECONDS = 7 * 86_400
_RECLASSIFIED_AT_A_TIME = 200
_LESSON_LOG = "lessons"

Notify = Callable[[str], None]


@contextmanager
def current_store(home: Home, notify: Notify = lambda _: None) -> Iterator[Connection]:
    """The store, read-only, with everything that has been acknowledged so far."""
    if home.database.exists():
        with database.reading(home) as store:
            if database.is_current(home, store) and not _behind(home, store) and not _outdated(home, store):
                yield store
                return
    bring_up_to_date(home, notify)
    with database.reading(home) as store:
        yield store


def bring_up_to_date(home: Home, notify: Notify = lambda _: None) -> None:
    with database.writing(home) as store:
        offsets = store_journals(home, store)
        outdated = _outdated(home, store)
    snapshots.write_offsets(home, offsets)
    if outdated:
        notify(f"The classification rules changed: deriving {len(outdated):,} sessions again.")
    for start in range(0, len(outdated), _RECLASSIFIED_AT_A_TIME):
        with database.writing(home) as store:
            _renew(home, store, outdated[start : start + _RECLASSIFIED_AT_A_TIME])


def flush(home: Home) -> None:
    """The runner's periodic write. It gives way to anyone who holds the file."""
    with database.writing(home, patient=False) as store:
        offsets = store_journals(home, store)
    snapshots.write_offsets(home, offsets)


def store_journals(home: Home, store: Connection) -> dict[str, int]:
    """Append what is new. The offsets are written in the same transaction, so nothing is stored twice."""
    offsets = _offsets(store)
    sizes = journal.sizes(home)
    beginnings = dict(store.execute("SELECT journal, beginning FROM journal_offsets").fetchall())
    records: list[journal.Record] = []
    for name, size in sizes.items():
        path, stored = home.journals / name, offsets.get(name, 0)
        if size != stored:
            before, beginnings[name] = beginnings.get(name), journal.beginning(path)
            new, offsets[name], damaged = journal.read(path, stored if before == beginnings[name] else 0)
            records += new
            if damaged:
                problems.record(home, "journal", f"{damaged} torn lines of {name} were left out")
        elif (found := files.stamp(path)) and found[0] < (time.time() - KEEP_JOURNALS_SECONDS) * 1e9:
            path.unlink()
            offsets.pop(name, None)
    if not snapshots.offsets_path(home).exists():  # the cache is gone
        touch(store, tables.fetch_column(store, "SELECT max(session_id) FROM sessions GROUP BY project"))
        renew_history(home, store)
    if records:
        _renew(home, store, _append(store, records))

    kept = {name: offset for name, offset in offsets.items() if name in sizes}
    kept[_LESSON_LOG] = lesson_log.revision(home)
    if kept[_LESSON_LOG] != offsets.get(_LESSON_LOG, 0):
        lesson_log.copy_to(store, lesson_log.read(home))
    store.execute("DELETE FROM journal_offsets")
    tables.insert(
        store,
        "journal_offsets",
        [{"journal": name, "stored_bytes": end, "beginning": beginnings.get(name)} for name, end in kept.items()],
    )
    return kept


def _append(store: Connection, records: list[journal.Record]) -> list[str]:
    """Returns their sessions. The slow path may have journalled an event that the runner journalled too."""
    session_ids = list({record.session_id: None for record in records})
    among = "session_id IN (SELECT unnest(?::VARCHAR[]))"
    known = set(tables.fetch_column(store, f"SELECT event_id FROM hook_events WHERE {among}", [session_ids]))
    events = []
    for record in records:
        if isinstance(record, Event) and record.event_id not in known:
            known.add(record.event_id)
            events.append(record)
    tables.insert(store, "hook_events", events)
    tables.insert(store, "findings", [record for record in records if isinstance(record, Finding)])
    tables.insert(store, "pattern_runs", [record for record in records if isinstance(record, PatternRun)])
    return session_ids


def _renew(home: Home, store: Connection, session_ids: list[str]) -> None:
    derive_again(home, store, session_ids)
    touch(store, session_ids)
    renew_history(home, store)


def _offsets(store: Connection) -> dict[str, int]:
    return dict(store.execute("SELECT journal, stored_bytes FROM journal_offsets").fetchall())


def _behind(home: Home, store: Connection) -> bool:
    offsets = _offsets(store)
    if lesson_log.revision(home) != offsets.get(_LESSON_LOG, 0):
        return True
    return any(size != offsets.get(name, 0) for name, size in journal.sizes(home).items())


def _outdated(home: Home, store: Connection) -> list[str]:
    classifier_for = frozen_classifiers(home)
    groups = store.execute("SELECT project, root, rules, list(session_id) FROM sessions GROUP BY ALL").fetchall()
    return [id_ for project, root, rules, ids in groups if rules != classifier_for(project, root).digest for id_ in ids]
