"""Everything in the store that follows from `hook_events`."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from kibitzer import files, tables
from kibitzer.bundle import sql
from kibitzer.derive.merge import in_order
from kibitzer.derive.rows import ToolCall
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.store import snapshots
from kibitzer.store.follow import judge_findings
from kibitzer.store.staging import DERIVED_TABLES, Deriver, stage, stage_derived
from kibitzer.tables import Connection

_SESSIONS_AT_A_TIME = 50
_EVENT = msgspec.json.Decoder(Event)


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


def derive_again(home: Home, store: Connection, session_ids: Sequence[str]) -> None:
    """Calls from events, and `followed` from calls."""
    classifier_for = frozen_classifiers(home)
    for start in range(0, len(session_ids), _SESSIONS_AT_A_TIME):
        batch = session_ids[start : start + _SESSIONS_AT_A_TIME]
        threads: dict[int, list[ToolCall]] = defaultdict(list)
        with tempfile.TemporaryDirectory(dir=home.run, prefix="staging-") as name:
            for events in stored_events(store, batch).values():
                derivation = Deriver.starting_with(events[0])
                rows = derivation.add(in_order(events), classifier_for)
                rows.extend(derivation.finish(classifier_for))
                stage_derived(Path(name), rows)
                stage(Path(name), "sessions", [derivation.session])
                for call in rows.tool_calls:
                    threads[call.thread].append(call)
            load_staged(store, [Path(name)], *DERIVED_TABLES, "sessions")
        store.execute(sql("store/replace_calls"))
        judge_findings(home, store, batch, threads)


def add_imported(home: Home, store: Connection, folders: Sequence[Path]) -> None:
    """All that follows from the events that load_import.sql has stored."""
    for table in DERIVED_TABLES:
        store.execute(
            f"INSERT INTO {table} FROM ({staged_rows(store, folders, table)}) WHERE session_id IN (FROM fresh)"
        )
    # Sessions that were stored before, or that lost copied events, are derived from the store.
    derive_again(home, store, tables.fetch_column(store, "FROM touched EXCEPT FROM fresh"))
    renew_history(home, store)


def renew_history(home: Home, store: Connection) -> None:
    """What later sessions learn from the sessions in `touched`."""
    store.execute(sql("store/outdate"))
    for table in snapshots.HISTORY_TABLES:
        store.execute(f"""
            INSERT INTO {table}
            WITH tool_calls AS NOT MATERIALIZED (FROM store.tool_calls WHERE session_id IN (FROM touched))
            FROM ({sql(f"history/{table}")})
        """)
    for project, content in store.execute(sql("store/history_snapshot"), snapshots.LIMITS).fetchall():
        files.replace(snapshots.history_path(home, project), content.encode())


def touch(store: Connection, session_ids: Sequence[str]) -> None:
    store.execute("CREATE OR REPLACE TEMP TABLE touched AS SELECT unnest(?::VARCHAR[]) AS session_id", [session_ids])
