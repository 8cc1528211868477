"""A pattern at one moment.

The sandbox holds no data. Each pattern is prepared once and is handed its window as JSON. With the
optimizer off DuckDB keeps the plan, which makes a run four to five times faster than planning anew.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec

from kibitzer import tables
from kibitzer.derive.rows import ToolCall
from kibitzer.engine.calls import call_types, narrowed
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Hit, Sandbox, first_row
from kibitzer.engine.watchdog import OnStuck

TIME_LIMIT_SECONDS = 0.3
_DISTANCES = {"calls_ago": "sequence_number", "turns_ago": "turn_number", "prompts_ago": "prompt_number"}


class LiveSandbox(Sandbox):
    def __init__(self) -> None:
        connection = tables.connect(threads="1", memory_limit="200MB")
        connection.execute("SET enable_optimizer = false")
        super().__init__(connection, ["live"])
        self._prepared: dict[Query, str] = {}

    def find(
        self, pattern: Query, calls: Sequence[ToolCall], history: Mapping[str, str], on_stuck: OnStuck
    ) -> Hit | None:
        """`calls` end at the moment. `history` holds the rows of each cross-session relation, as JSON."""
        window = list(islice(reversed(calls), pattern.back))
        rows = narrowed(reversed(window), pattern.columns)
        for distance, counter in _DISTANCES.items():
            now = rows[-1][counter]
            for row in rows:
                row[distance] = now - row[counter]
        arguments = ", ".join(
            map(
                tables.literal,
                [msgspec.json.encode(rows).decode(), *(history[name] for name in pattern.history)],
            )
        )
        with self.guarded(TIME_LIMIT_SECONDS, on_stuck) as connection:
            found = connection.execute(f"EXECUTE {self._prepare(pattern)}({arguments})").fetchall()
        return Hit(*found[0]) if found else None

    def _prepare(self, pattern: Query) -> str:
        if pattern not in self._prepared:
            types = {name: call_types()[name] for name in pattern.columns} | dict.fromkeys(_DISTANCES, "BIGINT")
            relations = {"window_calls": types}
            relations |= {name: tables.column_types(self.connection, name) for name in pattern.history}
            given = [
                f"{name} AS ({tables.from_json(f'${number}', columns)})"
                for number, (name, columns) in enumerate(relations.items(), start=1)
            ]
            name = f"pattern_{len(self._prepared)}"
            self.connection.execute(
                f"PREPARE {name} AS WITH {', '.join(given)}, moment AS (FROM recent_tool_calls(1)) "
                f"SELECT to_json(hit), typeof(hit) FROM ({first_row(pattern)}) AS hit"
            )
            self._prepared[pattern] = name
        return self._prepared[pattern]
