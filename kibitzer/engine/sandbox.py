"""The DuckDB instance that patterns run in: no files, no network, no way to change that."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import duckdb

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine import query
from kibitzer.engine.calls import call_types
from kibitzer.engine.query import Query
from kibitzer.engine.setup import Rule
from kibitzer.engine.watchdog import OnStuck, Watchdog
from kibitzer.errors import KibitzerError
from kibitzer.tables import Connection


class Hit(NamedTuple):
    json: str
    type: str


class Sandbox:
    def __init__(self, connection: Connection, macros: list[str]) -> None:
        self.connection = connection
        self._compiled: dict[tuple[str, str], tuple[Query, Query | None]] = {}
        tables.create(connection, "tool_calls", call_types())
        connection.execute("\n".join(sql(f"macros/{name}") for name in ["relations", *macros, "helpers", "history"]))
        tables.seal(connection)
        self._watchdog = Watchdog(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._watchdog.close()
        self.connection.close()

    def compile(self, rule: Rule) -> tuple[Query, Query | None]:
        """The rule's query and its follow query."""
        key = rule.pattern.digest, repr(rule.params)
        if key not in self._compiled:
            first, *second = query.split(self.connection, rule.pattern.text)
            # With `SELECT *`, the message and the follow query say which columns are wanted.
            mentions = " ".join([rule.pattern.message, rule.pattern.plain_message or "", *second])
            self._compiled[key] = (
                query.compile_query(self.connection, first, rule.params, False, mentions),
                query.compile_query(self.connection, second[0], rule.params, True) if second else None,
            )
        return self._compiled[key]

    @contextmanager
    def guarded(self, seconds: float, on_stuck: OnStuck) -> Iterator[Connection]:
        try:
            with self._watchdog.limit(seconds, on_stuck):
                yield self.connection
        except duckdb.Error as error:
            raise KibitzerError(query.brief(error)) from None


def first_row(pattern: Query) -> str:
    """A lateral join drops a bare ORDER BY, so both paths choose among several rows in the same way."""
    return f"FROM (\n{pattern.text}\n) ORDER BY ALL LIMIT 1"
