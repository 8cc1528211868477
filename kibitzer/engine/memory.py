"""A memory file as SQL: what sessions learn, and what a later session recalls of it."""

from dataclasses import dataclass
from typing import NamedTuple

import duckdb
import msgspec

from kibitzer import tables
from kibitzer.bundle import sql_with
from kibitzer.engine import query, relations
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.query import Compiler, Query
from kibitzer.errors import KibitzerError
from kibitzer.tables import Connection

MAX_ROWS_PER_SESSION = 1000
LEARNT_TYPES = {"session_id": "VARCHAR", "project": "VARCHAR", "learned_at": "TIMESTAMP", "content": "JSON"}
RECALLING_TYPES = {"recaller": "UBIGINT", "project": "VARCHAR", "started_at": "TIMESTAMP"}
_ADDED_COLUMNS = ("session_id", "learned_at", "sessions_ago")


class Recalled(NamedTuple):
    """What one session recalls of one memory."""

    types: dict[str, str]
    rows: str  # as JSON


@dataclass(frozen=True)
class CompiledMemory:
    file: Memory
    learn: Query
    sum_up: Query | None
    row_types: dict[str, str]

    @property
    def columns(self) -> list[str]:
        """Those of `tool_calls` that it needs."""
        return relations.call_columns({*self.learn.columns, *self.row_types, "session_id", "project", "called_at"})

    def learn_sql(self, calls: str) -> str:
        """Rows with the `LEARNT_TYPES`, for every session in a relation of calls."""
        return sql_with(
            "engine/learn",
            columns=", ".join(self.columns),
            calls=calls,
            query=self.learn.text,
            learned_at="_found.learned_at::TIMESTAMP" if "learned_at" in self.row_types else "NULL::TIMESTAMP",
            most_rows=MAX_ROWS_PER_SESSION,
        )

    def recall_sql(self, learnt: str, recalling: str) -> str:
        """What recall() gives each session, under `_recaller`. The arguments are queries with the types above."""
        own = [name.replace('"', '""') for name in self.row_types if name.lower() not in _ADDED_COLUMNS]
        remembered = sql_with(
            "engine/remembered",
            sessions=self.file.sessions,
            structure=tables.literal(msgspec.json.encode(self.row_types).decode()),
            columns="".join(f'found."{name}", ' for name in own),
        )
        given = f"WITH learnt AS ({learnt}), recalling AS ({recalling}), all_remembered AS ({remembered})"
        if not self.sum_up:
            return f"{given} FROM all_remembered"
        return f"""{given}
            SELECT _this AS _recaller, summed.* FROM (SELECT DISTINCT recaller AS _this FROM recalling), LATERAL (
                WITH remembered AS NOT MATERIALIZED (
                    SELECT * EXCLUDE (_recaller) FROM all_remembered WHERE _recaller = _this
                )
                FROM (\n{self.sum_up.text}\n)
            ) AS summed"""


def compile_memory(connection: Connection, compiler: Compiler, file: Memory) -> CompiledMemory:
    """Errors name the file, since they are reported where a pattern recalls it."""
    try:
        first, *second = compiler.split(file.text, 2, "a SELECT, then at most one that sums up")
        sum_up = compiler.compile(second[0], query.SUM_UP, {}) if second else None
        learn = compiler.compile(first, query.LEARN, {})
        calls = tables.no_rows(relations.CALL_TYPES)
        row_types = tables.column_types(connection, f"(WITH tool_calls AS ({calls}) FROM (\n{learn.text}\n))")
    except duckdb.Error as error:
        raise KibitzerError(f"{file.path}: {query.brief(error)}") from None
    except KibitzerError as error:
        raise KibitzerError(f"{file.path}: {error}") from None
    return CompiledMemory(file, learn, sum_up, row_types)
