"""A read-only connection with the macros and variables that reports and ad-hoc queries use."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine.query import HISTORY_MACROS
from kibitzer.engine.setup import Setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place
from kibitzer.store import exports
from kibitzer.store.scope import Scope
from kibitzer.store.sync import Notify, current_store
from kibitzer.tables import Connection

_READS_THE_MOMENT = re.compile(rf"(?i)\b(?:moment|recent_tool_calls|next_tool_calls|{'|'.join(HISTORY_MACROS)})\b")
_ROWS_AT_A_TIME = 2000


@dataclass
class Result:
    columns: list[str]
    rows: Iterator[dict[str, Any]]


class QueryRunner:
    def __init__(self, home: Home, connection: Connection, scope: Scope, by: str | None) -> None:
        self.connection = connection
        self._home = home
        self._made: set[str] = set()
        variables = {
            "projects": scope.projects(connection),
            "since": scope.since,
            "until": scope.until,
            "session": scope.session_id(connection),
            "by": by,
        }
        settings = [
            f'SET VARIABLE "{name}" = {tables.literal(value)};'
            for name, value in variables.items()
            if value is not None
        ]
        connection.execute(
            "\n".join([*settings, *(sql(f"macros/{name}") for name in ("helpers", "statistics", "reports"))])
        )
        tables.seal(connection)

    def run(self, query: str) -> Result:
        """The rows of the last statement. They are fetched as they are used."""
        with _plain_errors():
            self.provide_for(query)
            if not self.connection.extract_statements(query):
                raise KibitzerError("the query is empty")
            result = self.connection.execute(query)
        description = result.description or []
        names: list[str] = []
        for name, *_ in description:
            names.append(name if name not in names else f"{name}_{len(names) + 1}")
        json_columns = [name for name, column in zip(names, description, strict=True) if str(column[1]) == "JSON"]

        def rows() -> Iterator[dict[str, Any]]:
            with _plain_errors():
                while names and (batch := result.fetchmany(_ROWS_AT_A_TIME)):
                    for values in batch:
                        row = dict(zip(names, values, strict=True))
                        yield row | {name: json.loads(row[name]) for name in json_columns if row[name] is not None}

        return Result(names, rows())

    def provide_for(self, query: str) -> None:
        """Make what only some queries need."""
        wanted = {
            "moment": _READS_THE_MOMENT.search(query),
            "history": any(name in query.lower() for name in HISTORY_MACROS),
            "settings": re.search(r"(?i)\b(?:patterns|model_frequencies)\b", query),
        }
        needed = {name for name, is_wanted in wanted.items() if is_wanted} - self._made
        self._made |= needed
        if "moment" in needed:
            self.connection.execute(sql("macros/latest_call") + sql("macros/windows"))
            self.connection.execute("CREATE TEMP VIEW moment AS FROM recent_tool_calls(1)")
        if "history" in needed:
            recalling = f"FROM ({sql('history/stored_sessions')}) SEMI JOIN moment USING (session_id)"
            for name in HISTORY_MACROS.values():
                self.connection.execute(
                    f"CREATE TEMP TABLE {name} AS WITH recalling AS ({recalling}) FROM ({sql(f'history/{name}')})"
                )
            self.connection.execute(sql("macros/history"))
        if "settings" in needed:
            self._describe_setup()

    def _describe_setup(self) -> None:
        setup = Setups(self._home).current(*current_place())
        self.connection.execute("""
            CREATE TEMP TABLE patterns (suggestion_type VARCHAR, version BIGINT, summary VARCHAR, instruction VARCHAR);
            CREATE TEMP TABLE model_frequencies (model VARCHAR, frequency BIGINT);
        """)
        described = [
            {
                "suggestion_type": name,
                "version": each.version,
                "summary": each.summary,
                "instruction": each.instruction,
            }
            for name, each in setup.patterns.items()
        ]
        tables.insert(self.connection, "patterns", described)
        models = tables.fetch_column(self.connection, "SELECT DISTINCT model FROM tool_calls WHERE model IS NOT NULL")
        frequencies = [{"model": model, "frequency": setup.settings.frequency(model)} for model in models]
        tables.insert(self.connection, "model_frequencies", frequencies)


@contextmanager
def open_queries(
    home: Home,
    scope: Scope,
    from_exports: Sequence[str] = (),
    by: str | None = None,
    notify: Notify = lambda _: None,
) -> Iterator[QueryRunner]:
    opened = (
        exports.combined([Path(folder) for folder in from_exports]) if from_exports else current_store(home, notify)
    )
    with opened as connection:
        yield QueryRunner(home, connection, scope, by)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.FatalException):
        raise  # the store says what is wrong with it
    except duckdb.Error as error:
        if re.search("read-only mode|disabled by configuration|has been locked", str(error)):
            raise KibitzerError(
                "queries are read-only and open no files. Redirect --format csv to save rows; "
                "`kibitzer export` writes Parquet, and `kibitzer forget` removes history"
            ) from None
        raise KibitzerError(str(error)) from None
