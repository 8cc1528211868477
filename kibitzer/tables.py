"""Rows in and out of DuckDB. They travel as JSON, which both sides handle at native speed."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import duckdb
import msgspec
from msgspec import inspect

Connection = duckdb.DuckDBPyConnection
Types = Mapping[str, str]

_ROWS_PER_INSERT = 5000
# The product makes no network calls, and SQL never reaches Python's variables.
OFFLINE = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
}


def connect(**config: str) -> Connection:
    """An in-memory instance. Stored times are UTC, so `now()` must be too."""
    connection = duckdb.connect(config={**OFFLINE, "temp_directory": "", **config})
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def seal(connection: Connection, keeps_allowed_paths: bool = False) -> None:
    """No file can be opened from here on. An attached store stays readable, since it is open already."""
    connection.execute("SET enable_external_access = false")
    if not keeps_allowed_paths:  # DuckDB counts an attached store's file among them
        connection.execute("SET disabled_filesystems = 'LocalFileSystem'")
    connection.execute("SET lock_configuration = true")


def literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return f"({value!r})" if value < 0 else repr(value)
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value.astimezone(UTC).replace(tzinfo=None)}'"
    return "'" + str(value).replace("'", "''").replace("\0", "") + "'"


def without_globs(path: str) -> str:
    """DuckDB's readers take every path as a pattern."""
    return glob.escape(path)


def column_types(connection: Connection, relation: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE {relation}").fetchall()}


def from_json(source: str, types: Types) -> str:
    """A query for the rows of a JSON array."""
    structure = literal(msgspec.json.encode([types]).decode())
    return f"SELECT unnest(from_json({source}::VARCHAR, {structure}), max_depth := 2)"


def insert(connection: Connection, table: str, rows: Sequence[object]) -> None:
    query = from_json("$1", column_types(connection, table)) if rows else ""
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        encoded = msgspec.json.encode(rows[start : start + _ROWS_PER_INSERT]).decode()
        connection.execute(f"INSERT INTO {table} {query}", [encoded])


def _declared(types: Types) -> str:
    return ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items())


def struct_type(types: Types) -> str:
    return f"STRUCT({_declared(types)})"


def no_rows(types: Types) -> str:
    """A query with these columns."""
    return f"SELECT unnest(NULL::{struct_type(types)}) LIMIT 0"


def create(connection: Connection, table: str, types: Types) -> None:
    connection.execute(f"CREATE OR REPLACE TABLE {table} ({_declared(types)})")


def fetch(connection: Connection, query: str, parameters: object = None) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description or []]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def fetch_column(connection: Connection, query: str, parameters: object = None) -> list[Any]:
    return [row[0] for row in connection.execute(query, parameters).fetchall()]


@cache
def types_of(row: type[msgspec.Struct]) -> dict[str, str]:
    """A row's columns, for instances that do not hold the store."""
    info = inspect.type_info(row)
    assert isinstance(info, inspect.StructType)
    return {field.name: _sql_type(field.type) for field in info.fields}


def load(connection: Connection, table: str, types: Types, rows: Iterable[object]) -> None:
    """A new table with some attributes of some objects."""
    create(connection, table, types)
    insert(connection, table, [{name: getattr(row, name) for name in types} for row in rows])


def _sql_type(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType():
            return "VARCHAR"
        case inspect.UnionType():
            return _sql_type(kind.types[0])
        case inspect.ListType() | inspect.VarTupleType():
            return _sql_type(kind.item_type) + "[]"
        case inspect.StructType():
            return struct_type({field.name: _sql_type(field.type) for field in kind.fields})
    scalars = {
        inspect.StrType: "VARCHAR",
        inspect.IntType: "BIGINT",
        inspect.FloatType: "DOUBLE",
        inspect.BoolType: "BOOLEAN",
        inspect.DateTimeType: "TIMESTAMP",
        inspect.DictType: "JSON",
    }
    return scalars[type(kind)]
