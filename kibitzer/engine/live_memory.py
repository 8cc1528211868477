"""A memory file for one session at a time. Rows go in and out as JSON, so that DuckDB keeps each plan."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from kibitzer import tables
from kibitzer.derive.rows import ToolCall
from kibitzer.engine.live import live_connection
from kibitzer.engine.memory import LEARNT_TYPES, RECALLING_TYPES, Recalled
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.prepared import Prepared, calls_as_json
from kibitzer.engine.relations import CALL_TYPES
from kibitzer.engine.sandbox import Sandbox


class MemorySandbox(Sandbox):
    def __init__(self) -> None:
        super().__init__(live_connection())
        self._prepared = Prepared(self.connection)
        self._recalled_types: dict[str, dict[str, str]] = {}

    def learn(self, memory: Memory, calls: Sequence[ToolCall]) -> str:
        """Rows with the `LEARNT_TYPES`, from a session's calls."""
        compiled = self.compile_memory(memory)
        given = tables.from_json("$1", {name: CALL_TYPES[name] for name in compiled.columns})
        return self._as_json(compiled.learn_sql(f"({given})"), calls_as_json(calls, compiled.columns))

    def recall(self, memory: Memory, learnt: str, recaller: int, project: str | None, started_at: datetime) -> Recalled:
        """What a session recalls of its project's learnt rows."""
        compiled = self.compile_memory(memory)
        if memory.digest not in self._recalled_types:
            empty = compiled.recall_sql(tables.no_rows(LEARNT_TYPES), tables.no_rows(RECALLING_TYPES))
            self._recalled_types[memory.digest] = tables.column_types(self.connection, f"({empty})")
        query = compiled.recall_sql(
            f"SELECT * REPLACE ($2::VARCHAR AS project) FROM ({tables.from_json('$1', LEARNT_TYPES)})",
            tables.from_json("$3", RECALLING_TYPES),
        )
        session = msgspec.json.encode([{"recaller": recaller, "project": project, "started_at": started_at}]).decode()
        return Recalled(self._recalled_types[memory.digest], self._as_json(query, learnt, project, session))

    def _as_json(self, query: str, *arguments: object) -> str:
        [(rows,)] = self._prepared.run(f"SELECT json_group_array(_row) FROM ({query}) AS _row", *arguments)
        return rows or "[]"
