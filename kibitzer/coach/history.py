"""What a project's earlier sessions learnt, recalled once per session without opening the store."""

from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

import duckdb
import msgspec

from kibitzer import problems
from kibitzer.bundle import sql
from kibitzer.calls.merge import in_order
from kibitzer.events.model import Event
from kibitzer.home import Home
from kibitzer.ingest.staging import Derivation
from kibitzer.patterns.query import HISTORY_MACROS, columns_named_in
from kibitzer.patterns.setup import frozen_classifiers
from kibitzer.store import journal, snapshots, tables
from kibitzer.store.snapshots import HISTORY_TABLES, History
from kibitzer.store.tables import Connection

# Each relation's rows, as JSON.
Recalled = dict[str, str]
NOTHING: Recalled = dict.fromkeys(HISTORY_MACROS.values(), "[]")


class Historian:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._worker = ThreadPoolExecutor(1)
        self._learnt: dict[str, tuple[int, History]] = {}

    def recall(self, session_id: str, project: str | None, started_at: datetime | None) -> Future[Recalled]:
        return self._worker.submit(self._recall_or_report, session_id, project, started_at)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _recall_or_report(
        self, session_id: str, project: str | None, started_at: datetime | None
    ) -> Recalled:
        try:
            return self._recall(session_id, project, started_at)
        except (OSError, ValueError, duckdb.Error) as error:
            problems.record(self._home, "history", error)
            return NOTHING

    def _recall(self, session_id: str, project: str | None, started_at: datetime | None) -> Recalled:
        if not project:
            return NOTHING
        unstored = self._unstored_journals(session_id, project)
        stored = snapshots.read_history(self._home, project)
        if not unstored and not any(stored.values()):
            return NOTHING
        with tables.connect(threads="1") as connection:
            self._learnt = {name: self._learn(connection, name, size) for name, size in unstored.items()}
            tables.create(connection, "tool_calls", tables.call_types())
            for table in HISTORY_TABLES:
                rows = [
                    *stored.get(table, []),
                    *(row for _, new in self._learnt.values() for row in new[table]),
                ]
                connection.execute(f"CREATE TABLE {table} AS {sql(f'history/{table}')}")
                tables.insert(connection, table, list({_identity(row): row for row in rows}.values()))
            connection.execute(
                "CREATE TABLE recalling AS SELECT ?::VARCHAR AS session_id, ?::VARCHAR AS project, "
                f"{tables.literal(started_at)} AS started_at, NULL::VARCHAR[] AS errors",
                [session_id, project],
            )
            return {name: _as_json(connection, name) for name in HISTORY_MACROS.values()}

    def _unstored_journals(self, session_id: str, project: str) -> dict[str, int]:
        """The project's sessions of the last half minute, or of however long the store has been locked."""
        stored = snapshots.read_offsets(self._home)
        own = journal.journal_path(self._home, session_id).name
        mention = b'"project":' + msgspec.json.encode(project)
        return {
            name: size
            for name, size in journal.sizes(self._home).items()
            if name != own
            and size > stored.get(name, 0)
            and mention in (self._home.journals / name).read_bytes()
        }

    def _learn(self, connection: Connection, name: str, size: int) -> tuple[int, History]:
        if name in self._learnt and self._learnt[name][0] == size:
            return self._learnt[name]
        records, _, _ = journal.read(self._home.journals / name)
        events = in_order(
            {record.event_id: record for record in records if isinstance(record, Event)}.values()
        )
        calls = Derivation(events[0], frozen_classifiers(self._home)).all_calls(events) if events else []
        columns = columns_named_in(" ".join(sql(f"history/{table}") for table in HISTORY_TABLES))
        tables.load_calls(connection, calls, columns)
        return size, {table: msgspec.json.decode(_as_json(connection, table)) for table in HISTORY_TABLES}


def _identity(row: dict[str, object]) -> tuple[object, ...]:
    """A journal's newer word on a check or a fix replaces the stored one."""
    return tuple(value for name, value in row.items() if name not in ("command", "partial"))


def _as_json(connection: Connection, relation: str) -> str:
    query = f"SELECT coalesce(json_group_array(found), '[]') FROM ({sql(f'history/{relation}')}) AS found"
    return str(tables.fetch_column(connection, query)[0])
