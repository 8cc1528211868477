"""What a project's earlier sessions learnt, recalled once per session without opening the store."""

from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

import duckdb
import msgspec

from kibitzer import problems, tables
from kibitzer.bundle import sql
from kibitzer.engine.calls import call_types, load_calls
from kibitzer.engine.query import HISTORY_MACROS, columns_named_in
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.store import journal, snapshots
from kibitzer.store.snapshots import HISTORY_TABLES, History
from kibitzer.store.staging import Deriver
from kibitzer.tables import Connection

# Each relation's rows, as JSON.
Recalled = dict[str, str]
NOTHING: Recalled = dict.fromkeys(HISTORY_MACROS.values(), "[]")


class _Learnt(NamedTuple):
    size: int
    is_whole: bool
    rows: History


class Historian:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._worker = ThreadPoolExecutor(1)
        self._learnt: dict[str, _Learnt] = {}

    def recall(self, session_id: str, project: str | None, started_at: datetime | None) -> Future[Recalled]:
        return self._worker.submit(self._recall_or_report, session_id, project, started_at)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _recall_or_report(self, session_id: str, project: str | None, started_at: datetime | None) -> Recalled:
        try:
            return self._recall(session_id, project, started_at)
        except (OSError, ValueError, duckdb.Error) as error:
            problems.record(self._home, "history", error)
            return NOTHING

    def _recall(self, session_id: str, project: str | None, started_at: datetime | None) -> Recalled:
        if not project or not started_at:
            return NOTHING
        unstored = self._unstored_journals(session_id, project, started_at)
        stored = snapshots.read_history(self._home, project)
        if not unstored and not any(stored.values()):
            return NOTHING
        with tables.connect(threads="1") as connection:
            learnt = [self._learn(connection, name, size, started_at) for name, size in unstored.items()]
            tables.create(connection, "tool_calls", call_types())
            for table in HISTORY_TABLES:
                rows = [
                    *stored.get(table, []),
                    *(row for new in learnt for row in new.rows[table]),
                ]
                connection.execute(f"CREATE TABLE {table} AS {sql(f'history/{table}')}")
                tables.insert(connection, table, list({tuple(row.values()): row for row in rows}.values()))
            connection.execute(
                "CREATE TABLE recalling AS SELECT ?::VARCHAR AS session_id, ?::VARCHAR AS project, "
                f"{tables.literal(started_at)} AS started_at, NULL::VARCHAR[] AS errors",
                [session_id, project],
            )
            return {name: _as_json(connection, name) for name in HISTORY_MACROS.values()}

    def _unstored_journals(self, session_id: str, project: str, started_at: datetime) -> dict[str, int]:
        """The project's sessions with events from before this one's start that the history files lack."""
        stored = snapshots.read_offsets(self._home)
        own = journal.journal_path(self._home, session_id).name
        mention = b'"project":' + msgspec.json.encode(project)
        return {
            name: size
            for name, size in journal.sizes(self._home).items()
            if name != own and size > stored.get(name, 0)
            if journal.has_event_before(self._home.journals / name, stored.get(name, 0), started_at)
            if mention in (self._home.journals / name).read_bytes()
        }

    def _learn(self, connection: Connection, name: str, size: int, until: datetime) -> _Learnt:
        known = self._learnt.get(name)
        if known and known.size == size and known.is_whole:
            return known
        records, _, _ = journal.read(self._home.journals / name)
        recorded = {record.event_id: record for record in records if isinstance(record, Event)}
        events = [event for event in recorded.values() if event.received_at < until]
        calls = (
            Deriver.starting_with(events[0]).add(events, frozen_classifiers(self._home)).tool_calls if events else []
        )
        columns = columns_named_in(" ".join(sql(f"history/{table}") for table in HISTORY_TABLES))
        load_calls(connection, calls, columns)
        rows = {table: msgspec.json.decode(_as_json(connection, table)) for table in HISTORY_TABLES}
        self._learnt[name] = _Learnt(size, len(events) == len(recorded), rows)
        return self._learnt[name]


def _as_json(connection: Connection, relation: str) -> str:
    query = f"SELECT coalesce(json_group_array(found), '[]') FROM ({sql(f'history/{relation}')}) AS found"
    return str(tables.fetch_column(connection, query)[0])
