"""A read-only connection with the macros and variables that reports and ad-hoc queries use."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from kibitzer import tables
from kibitzer.analysis.project_memories import provide_project_memories
from kibitzer.bundle import sql
from kibitzer.engine import query, relations
from kibitzer.engine.memory import LEARNT_TYPES, compile_memory
from kibitzer.engine.setup import Setup, Setups
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place
from kibitzer.store import exports
from kibitzer.store.scope import Scope
from kibitzer.store.sync import Notify, current_store
from kibitzer.tables import Connection

# Making these takes a while, so it is done only for a query that may use them.
_MAY_READ_THE_MOMENT = re.compile(
    r"(?i)(?<![.\w])moment\b|\b(?:\w+_calls|calls_since|recall|usual_\w+|earlier_\w+)\s*\("
)
WASTE_MACROS = re.findall(r"CREATE TEMP MACRO (\w+)", sql("macros/waste"))
_MAY_READ_WASTE = re.compile(rf"(?i)\b(?:{'|'.join(WASTE_MACROS)})\b")
_ROWS_AT_A_TIME = 2000


@dataclass
class Result:
    columns: list[str]
    rows: Iterator[dict[str, Any]]


def with_variables(text: str, variables: Mapping[str, object]) -> str:
    """A query that carries its filters, so that it gives the same rows when pasted into `kibitzer sql`."""
    given = (name for name, value in variables.items() if value is not None)
    return "".join(f'SET VARIABLE "{name}" = {tables.literal(variables[name])};\n' for name in given) + text


class QueryRunner:
    def __init__(
        self, home: Home, connection: Connection, scope: Scope, by: str | None, is_on_exports: bool = False
    ) -> None:
        self.connection = connection
        self.home = home
        self._made: set[str] = set()
        self.variables: dict[str, object] = {
            "projects": scope.projects(connection),
            "since": scope.since,
            "until": scope.until,
            "session": scope.session_id(connection),
            "by": by,
        }
        macros = (sql(f"macros/{name}") for name in ("helpers", "statistics", "habits", "projects", "reports"))
        connection.execute(with_variables("\n".join(macros), self.variables))
        tables.seal(connection, keeps_allowed_paths=is_on_exports)

    def set_variables(self, variables: Mapping[str, object]) -> None:
        """In place of all that were set."""
        resets = "".join(f'RESET VARIABLE "{name}";' for name in self.variables)
        self.variables = dict.fromkeys(self.variables) | dict(variables)
        self.connection.execute(resets + with_variables("", variables))

    def run(self, text: str) -> Result:
        """The rows of the last statement. They are fetched as they are used."""
        with _plain_errors():
            self.provide_for(text)
            if not self.connection.extract_statements(text):
                raise KibitzerError("the query is empty")
            result = self.connection.execute(text)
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

    def provide_for(self, text: str) -> None:
        """Make what only some queries need."""
        compiler = query.Compiler(self.connection)
        if "moment" not in self._made and _MAY_READ_THE_MOMENT.search(text):
            self.provide_moment()
        for name in compiler.memories_in(text) - self._made if "moment" in self._made else ():
            self._recall(compiler, name)
        for table, make in (("patterns", self._list_patterns), ("model_frequencies", self._list_frequencies)):
            if table not in self._made and re.search(rf"(?i)\b{table}\b", text):
                self._made.add(table)
                make()
        if "waste" not in self._made and _MAY_READ_WASTE.search(text):
            self._made.add("waste")
            self.connection.execute(sql("macros/waste"))
        provide_project_memories(self.connection, text)

    @cached_property
    def setup(self) -> Setup:
        """The patterns and settings of the current folder."""
        return Setups(self.home).current(*current_place())

    def project_names(self) -> dict[str, str]:
        return dict(self.connection.execute("SELECT named_project, short_name FROM project_names").fetchall())

    def provide_moment(self) -> None:
        self._made.add("moment")
        stored = relations.ALL_COLUMNS - {*relations.LOOKED_UP_TYPES}
        here = f"FROM (SELECT {relations.ANCHOR_COLUMNS} FROM latest_moment) AS _here"
        self.connection.execute(f"""
            {sql("engine/latest_moment")}
            CREATE TEMP VIEW anchor AS {relations.anchor(here)};
            CREATE TEMP VIEW moment AS {relations.moment(stored, "latest_moment")};
            {sql("macros/windows")}
            {sql("macros/recall")}
        """)

    def _recall(self, compiler: query.Compiler, name: str) -> None:
        memories = self.setup.memories
        if fault := self.setup.broken.get(f"memory/{name}"):
            raise KibitzerError(fault)
        if name not in memories:
            raise KibitzerError(f"recall(): {unknown_name('memory', name, memories)}")
        learnt = f"SELECT {', '.join(LEARNT_TYPES)} FROM memories WHERE digest = '{memories[name].digest}'"
        recalled = compile_memory(self.connection, compiler, memories[name]).recall_sql(learnt, "FROM latest_recalling")
        self.connection.execute(f'CREATE OR REPLACE TEMP VIEW "recalled_{name}" AS {recalled}')
        self._made.add(name)

    def _list_patterns(self) -> None:
        self.connection.execute("""
            CREATE TEMP TABLE patterns (
                suggestion_type VARCHAR, version BIGINT, summary VARCHAR, instruction VARCHAR,
                enabled BOOLEAN, trial BOOLEAN
            )
        """)
        described = [
            {
                "suggestion_type": name,
                "version": each.version,
                "summary": each.summary,
                "instruction": each.instruction,
                "enabled": self.setup.is_enabled(each),
                "trial": self.setup.rule(each, None).trial,
            }
            for name, each in self.setup.patterns.items()
        ]
        tables.insert(self.connection, "patterns", described)

    def _list_frequencies(self) -> None:
        self.connection.execute("CREATE TEMP TABLE model_frequencies (model VARCHAR, frequency BIGINT)")
        models = tables.fetch_column(self.connection, "SELECT DISTINCT model FROM tool_calls WHERE model IS NOT NULL")
        frequencies = [{"model": model, "frequency": self.setup.settings.frequency(model)} for model in models]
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
        yield QueryRunner(home, connection, scope, by, is_on_exports=bool(from_exports))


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
