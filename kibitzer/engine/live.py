"""A pattern at one moment.

Each pattern is prepared once. With the optimizer off DuckDB keeps the plan, which makes a run four to five times
faster than planning it each time. A short window is handed over as JSON. A long thread's calls stay in a table,
with only the columns that patterns have asked of it.
"""

from collections.abc import Collection, Mapping, Sequence

import msgspec

from kibitzer import tables
from kibitzer.derive.rows import Moment, ToolCall
from kibitzer.engine import relations
from kibitzer.engine.memory import Recalled
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.prepared import Prepared, calls_as_json
from kibitzer.engine.sandbox import Compiled, Hit, Sandbox, recalled_ctes, recalled_table
from kibitzer.engine.watchdog import OnStuck
from kibitzer.tables import Connection

TIME_LIMIT_SECONDS = 0.3
# Up to here, handing over a few columns is quicker than inserting the new calls.
MAX_CALLS_AS_JSON = 200
# Deleted rows keep their memory, and are still scanned, until the table is rebuilt.
_MAX_DELETED_CALLS = 5000


def live_connection() -> Connection:
    """The caller's thread does all the work. Told of fewer than three, DuckDB clears 2 MB for each GROUP BY."""
    return tables.connect(threads="3", external_threads="3", memory_limit="200MB")


class LiveSandbox(Sandbox):
    def __init__(self) -> None:
        connection = live_connection()
        connection.execute("SET enable_optimizer = false")
        super().__init__(connection)
        connection.execute("CREATE OR REPLACE TEMP MACRO _bucket(call_number) AS 0")  # see macros/windows.sql
        self._prepared = Prepared(connection)
        self._queries: dict[tuple[Compiled, bool], str] = {}
        self._call_types: dict[str, str] = {}
        self._last_calls: dict[int, int] = {}
        self._deleted = 0
        self._recallers: dict[str, set[int]] = {}

    def widen(self, columns: Collection[str]) -> bool:
        """True if the table of calls lacked a column. It is then empty."""
        if self._call_types.keys() >= {*relations.call_columns(columns)}:
            return False
        self._call_types = _call_types({*self._call_types, *columns})
        tables.create(self.connection, "tool_calls", self._call_types)
        self._prepared.clear()
        self._last_calls.clear()
        return True

    def add_calls(self, calls: Sequence[ToolCall]) -> None:
        """A call replaces any earlier one with its thread and number."""
        for thread in {call.thread for call in calls}:
            numbers = [call.sequence_number for call in calls if call.thread == thread]
            if replaced := [number for number in numbers if number <= self._last_calls.get(thread, 0)]:
                self._delete(f"thread = {thread} AND sequence_number IN (SELECT unnest({replaced}))", len(replaced))
            self._last_calls[thread] = max(self._last_calls.get(thread, 0), *numbers)
        if calls:
            insert = f"INSERT INTO tool_calls {tables.from_json('$1', self._call_types)}"
            self._prepared.run(insert, calls_as_json(calls, self._call_types))

    def add_recalled(self, memory: Memory, recaller: int, recalled: Recalled) -> None:
        if (table := recalled_table(memory)) not in self._recallers:
            tables.create(self.connection, table, recalled.types)
            self._recallers[table] = set()
            self._prepared.clear()  # a new table makes DuckDB plan them again at every run
        if recaller not in self._recallers[table]:
            self._recallers[table].add(recaller)
            self._prepared.run(f"INSERT INTO {table} {tables.from_json('$1', recalled.types)}", recalled.rows)

    def drop(self, threads: Collection[int], recallers: Collection[int]) -> None:
        for thread in self._last_calls.keys() & threads:
            self._delete(f"thread = {thread}", self._last_calls.pop(thread))
        for table, known in self._recallers.items():
            for recaller in known.intersection(recallers):
                known.remove(recaller)
                self.connection.execute(f"DELETE FROM {table} WHERE _recaller = {recaller}")
        if self._deleted > _MAX_DELETED_CALLS:
            for table in ("tool_calls", *self._recallers):
                self.connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {table}")
            self._prepared.clear()
            self._deleted = 0

    def find(
        self,
        pattern: Compiled,
        moment: Moment,
        more: Mapping[str, object],
        window: Sequence[ToolCall] | None,
        on_stuck: OnStuck,
    ) -> Hit | None:
        """`more` holds the moment's columns that are not stored. With no `window`, the calls must have been added."""
        row = msgspec.json.encode([msgspec.structs.asdict(moment) | dict(more)]).decode()
        calls = moment.thread if window is None else calls_as_json(window, relations.call_columns(pattern.find.columns))
        with self.guarded(TIME_LIMIT_SECONDS, on_stuck):
            found = self._prepared.run(self._query(pattern, window is None), row, calls)
        return Hit(*found[0]) if found else None

    def prepare(self, pattern: Compiled, on_stuck: OnStuck) -> None:
        """Plan it for a short window, ahead of its first run."""
        with self.guarded(TIME_LIMIT_SECONDS, on_stuck):
            self._prepared.prepare(self._query(pattern, False))

    def _query(self, pattern: Compiled, is_from_table: bool) -> str:
        if (key := (pattern, is_from_table)) not in self._queries:
            self._queries[key] = _query(*key)
        return self._queries[key]

    def _delete(self, condition: str, count: int) -> None:
        self.connection.execute(f"DELETE FROM tool_calls WHERE {condition}")
        self._deleted += count


def _call_types(named: Collection[str]) -> dict[str, str]:
    return {name: relations.CALL_TYPES[name] for name in relations.call_columns(named)}


def _query(pattern: Compiled, is_from_table: bool) -> str:
    named = pattern.find.columns
    moment_types = {name: relations.MOMENT_TYPES[name] for name in relations.moment_columns(named)}
    call_types = _call_types(named)
    stored = f"SELECT {', '.join(call_types)} FROM memory.tool_calls WHERE thread = $2::VARCHAR::BIGINT"
    given = [
        f"all_moments AS NOT MATERIALIZED ({tables.from_json('$1', moment_types)})",
        f"_here AS NOT MATERIALIZED (SELECT {relations.ANCHOR_COLUMNS} FROM all_moments)",
        f"tool_calls AS ({stored if is_from_table else tables.from_json('$2', call_types)})",
        *recalled_ctes(pattern.memories),
    ]
    return f"WITH {', '.join(given)} {pattern.hit_sql('FROM _here')}"
