"""A pattern at one moment.

Each pattern is prepared once. With the optimizer off DuckDB keeps the plan, which makes a run four to five times
faster than planning it each time. A short window is handed over as JSON. A long thread's calls stay in a table.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from kibitzer import tables
from kibitzer.derive.rows import Moment, ToolCall
from kibitzer.engine import relations
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.sandbox import Compiled, Hit, Sandbox, recalled_ctes, recalled_table
from kibitzer.engine.watchdog import OnStuck

TIME_LIMIT_SECONDS = 0.3
# Up to here, handing over a few columns is quicker than inserting the new calls with all of theirs.
MAX_CALLS_AS_JSON = 200
_CALLS_PER_INSERT = 500
# Deleted rows keep their memory, and are still scanned, until the table is rebuilt.
_MAX_DELETED_CALLS = 5000


class Recalled(NamedTuple):
    """What one session recalls of one memory."""

    types: dict[str, str]
    rows: str  # as JSON


class LiveSandbox(Sandbox):
    def __init__(self) -> None:
        connection = tables.connect(threads="1", memory_limit="200MB")
        connection.execute("SET enable_optimizer = false")
        super().__init__(connection)
        self._prepared: dict[str, str] = {}
        self._queries: dict[tuple[Compiled, bool], str] = {}
        self._last_calls: dict[int, int] = {}
        self._deleted = 0
        self._recallers: dict[str, set[int]] = {}

    def add_calls(self, calls: Sequence[ToolCall]) -> None:
        """A call replaces any earlier one with its thread and number."""
        for thread in {call.thread for call in calls}:
            numbers = [call.sequence_number for call in calls if call.thread == thread]
            if replaced := [number for number in numbers if number <= self._last_calls.get(thread, 0)]:
                self._delete(f"thread = {thread} AND sequence_number IN (SELECT unnest({replaced}))", len(replaced))
            self._last_calls[thread] = max(self._last_calls.get(thread, 0), *numbers)
        insert = f"INSERT INTO tool_calls {tables.from_json('$1', relations.CALL_TYPES)}"
        for start in range(0, len(calls), _CALLS_PER_INSERT):
            self._execute(insert, msgspec.json.encode(calls[start : start + _CALLS_PER_INSERT]).decode())

    def add_recalled(self, memory: Memory, recaller: int, recalled: Recalled) -> None:
        if (table := recalled_table(memory)) not in self._recallers:
            tables.create(self.connection, table, recalled.types)
            self._recallers[table] = set()
            self._prepared.clear()  # a new table makes DuckDB plan them again at every run
        if recaller not in self._recallers[table]:
            self._recallers[table].add(recaller)
            self._execute(f"INSERT INTO {table} {tables.from_json('$1', recalled.types)}", recalled.rows)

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
        if (key := (pattern, window is None)) not in self._queries:
            self._queries[key] = _query(*key)
        if window is None:
            calls = f"{moment.thread}"
        else:
            columns = relations.call_columns(pattern.find.columns)
            calls = msgspec.json.encode([{name: getattr(call, name) for name in columns} for call in window]).decode()
        with self.guarded(TIME_LIMIT_SECONDS, on_stuck):
            found = self._execute(self._queries[key], row, calls)
        return Hit(*found[0]) if found else None

    def _delete(self, condition: str, count: int) -> None:
        self.connection.execute(f"DELETE FROM tool_calls WHERE {condition}")
        self._deleted += count

    def _execute(self, statement: str, *arguments: object) -> list[tuple[str, str, bool]]:
        if statement not in self._prepared:
            name = f"statement_{len(self._prepared)}"
            self.connection.execute(f"PREPARE {name} AS {statement}")
            self._prepared[statement] = name
        values = ", ".join(map(tables.literal, map(str, arguments)))
        return self.connection.execute(f"EXECUTE {self._prepared[statement]}({values})").fetchall()


def _query(pattern: Compiled, is_from_table: bool) -> str:
    named = pattern.find.columns
    moment_types = {name: relations.MOMENT_TYPES[name] for name in relations.moment_columns(named)}
    call_types = {name: relations.CALL_TYPES[name] for name in relations.call_columns(named)}
    stored = f"SELECT {', '.join(call_types)} FROM memory.tool_calls WHERE thread = $2::VARCHAR::BIGINT"
    given = [
        f"all_moments AS NOT MATERIALIZED ({tables.from_json('$1', moment_types)})",
        f"_here AS NOT MATERIALIZED (SELECT {relations.ANCHOR_COLUMNS} FROM all_moments)",
        f"tool_calls AS ({stored if is_from_table else tables.from_json('$2', call_types)})",
        *recalled_ctes(pattern.memories),
    ]
    return f"WITH {', '.join(given)} {pattern.hit_sql('FROM _here')}"
