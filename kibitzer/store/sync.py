"""Bring the store up to date with the journals, the lesson log and the classification rules."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kibitzer import files, problems, tables
from kibitzer.bundle import sql
from kibitzer.engine.finding import Finding
from kibitzer.engine.setup import SetupFor, frozen_setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.sources.workspace.project import Place
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store import database, journal, learning, lesson_log, pricing, project_rows, snapshots
from kibitzer.store.derive import add_live, derive_again
from kibitzer.store.journal import PatternRun
from kibitzer.store.mark import Mark
from kibitzer.tables import Connection

# A runner recovers a session from its journal, so journals outlive their storing.
KEEP_JOURNALS_SECONDS = 7 * 86_400
_RECLASSIFIED_AT_A_TIME = 200
_LESSON_LOG = "lessons"

Notify = Callable[[str], None]


@contextmanager
def current_store(home: Home, notify: Notify = lambda _: None, patient: bool = True) -> Iterator[Connection]:
    """The store, read-only, with everything that has been acknowledged so far, unless it cannot be written now."""
    is_usable = False
    if home.database.exists():
        with database.reading(home) as store:
            if (is_usable := database.is_current(home, store)) and _is_up_to_date(home, store):
                yield store
                return
    try:
        bring_up_to_date(home, notify, patient or not is_usable)
    except (database.StoreUnavailable, OSError) as error:
        if not is_usable:
            raise
        notify(f"This leaves out {_waiting(home)}: {error}")
    with database.reading(home) as store:
        yield store


def bring_up_to_date(
    home: Home, notify: Notify = lambda _: None, patient: bool = True, learns_mid_turn: bool = True
) -> None:
    """Unless it is `patient`, it gives way to anyone who holds the file."""
    setup_for = frozen_setups(home)
    with database.writing(home, patient) as store:
        offsets = store_journals(home, store)
        pricing.price_turns(store, setup_for(None, None).prices)
        outdated = _outdated(store, setup_for)
        if outdated:  # the store may be of a release that did not join a repository's folders
            project_rows.place_stored(home, store, Projects(home))
        left_out = [] if learns_mid_turn else tables.fetch_column(store, sql("store/mid_turn"))
        has_learning = bool(outdated) or learning.has_work(home, store, setup_for, left_out)
    if outdated:
        notify(f"The classification rules changed: updating {len(outdated):,} sessions.")
    for start in range(0, len(outdated), _RECLASSIFIED_AT_A_TIME):
        with database.writing(home, patient) as store:
            derive_again(home, store, outdated[start : start + _RECLASSIFIED_AT_A_TIME])
    if has_learning:
        learning.learn(home, setup_for, patient, left_out)
    for session_id in left_out:  # the live coach then learns it from its journal
        offsets.pop(journal.journal_path(home, session_id).name, None)
    snapshots.write_offsets(home, offsets)


def flush(home: Home, learns_mid_turn: bool = False) -> None:
    """The runner's periodic write. Memories read a whole session each time, so they wait for its agent to stop."""
    bring_up_to_date(home, patient=False, learns_mid_turn=learns_mid_turn)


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
    if records:
        events = _append(store, records)
        add_live(home, store, events)
        payloads = (event.payload for event in events)
        places = {Place(each.project, each.root or each.project) for each in payloads if each.project}
        project_rows.place_stored(home, store, Projects(home), places)

    kept = {name: offset for name, offset in offsets.items() if name in sizes}
    kept[_LESSON_LOG] = lesson_log.revision(home)
    if kept[_LESSON_LOG] != offsets.get(_LESSON_LOG, 0):
        try:
            lesson_log.copy_to(store, lesson_log.read(home))
        except KibitzerError as error:  # the lesson commands say so too; the others go on with the last good copy
            problems.record(home, "lessons", error)
    store.execute("DELETE FROM journal_offsets")
    tables.insert(
        store,
        "journal_offsets",
        [{"journal": name, "stored_bytes": end, "beginning": beginnings.get(name)} for name, end in kept.items()],
    )
    return kept


def _append(store: Connection, records: list[journal.Record]) -> list[Event]:
    """Returns the new events. The slow path may have journalled an event that the runner journalled too."""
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
    tables.insert(store, "marks", [record for record in records if isinstance(record, Mark)])
    if responses := [response for event in events for response in event.payload.responses]:
        store.execute("CREATE OR REPLACE TEMP TABLE reported AS FROM model_turns LIMIT 0")
        tables.insert(store, "reported", responses)
        store.execute(sql("store/add_responses"))
    return events


def _offsets(store: Connection) -> dict[str, int]:
    return dict(store.execute("SELECT journal, stored_bytes FROM journal_offsets").fetchall())


def _is_up_to_date(home: Home, store: Connection) -> bool:
    offsets, setup_for = _offsets(store), frozen_setups(home)
    return (
        lesson_log.revision(home) == offsets.get(_LESSON_LOG, 0)
        and all(size == offsets.get(name, 0) for name, size in journal.sizes(home).items())
        and not _outdated(store, setup_for)
        and not pricing.is_outdated(store, setup_for(None, None).prices)
        and not learning.has_work(home, store, setup_for)
    )


def _waiting(home: Home) -> str:
    with database.reading(home) as store:
        offsets = _offsets(store)
    unstored = [
        record
        for name, size in journal.sizes(home).items()
        if size > offsets.get(name, 0)
        for record in journal.read(home.journals / name, offsets.get(name, 0))[0]
    ]
    count = sum(isinstance(record, Event) for record in unstored)
    return (
        f"{count:,} event{' that is' if count == 1 else 's that are'} waiting" if count else "changes that are waiting"
    )


def _outdated(store: Connection, setup_for: SetupFor) -> list[str]:
    groups = store.execute("SELECT project, root, rules, list(session_id) FROM sessions GROUP BY ALL").fetchall()
    stale = (ids for project, root, rules, ids in groups if rules != setup_for(project, root).classifier.digest)
    return [session_id for ids in stale for session_id in ids]
