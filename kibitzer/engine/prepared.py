"""Statements that are planned once and run many times."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from kibitzer import tables
from kibitzer.derive.rows import ToolCall
from kibitzer.tables import Connection


class Prepared:
    """DuckDB keeps a plan only if the optimizer is off, or the statement reads no table."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._names: dict[str, str] = {}

    def prepare(self, statement: str) -> str:
        if statement not in self._names:
            name = f"statement_{len(self._names)}"
            self._connection.execute(f"PREPARE {name} AS {statement}")
            self._names[statement] = name
        return self._names[statement]

    def run(self, statement: str, *arguments: object) -> list[Any]:
        """The arguments arrive as text."""
        values = ", ".join(map(tables.literal, map(str, arguments)))
        return self._connection.execute(f"EXECUTE {self.prepare(statement)}({values})").fetchall()

    def clear(self) -> None:
        self._names.clear()


def calls_as_json(calls: Sequence[ToolCall], columns: Collection[str]) -> str:
    return msgspec.json.encode([{name: getattr(call, name) for name in columns} for call in calls]).decode()
