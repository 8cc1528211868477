"""Calls in a DuckDB instance that does not hold the store."""

from collections.abc import Iterable, Sequence
from typing import Any

from kibitzer import tables
from kibitzer.derive.rows import ToolCall
from kibitzer.tables import Connection


def call_types() -> dict[str, str]:
    return tables.types_of(ToolCall)


def narrowed(calls: Iterable[ToolCall], columns: Iterable[str]) -> list[dict[str, Any]]:
    return [{name: getattr(call, name) for name in columns} for call in calls]


def load_calls(connection: Connection, calls: Iterable[ToolCall], columns: Sequence[str]) -> None:
    tables.load(connection, "tool_calls", {name: call_types()[name] for name in columns}, calls)
