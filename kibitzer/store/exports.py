"""Reading several exports as one store."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine.setup import frozen_setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.store import pricing
from kibitzer.store.database import MIGRATIONS
from kibitzer.store.export_format import MANIFEST, TABLES, Export
from kibitzer.tables import Connection

# Rows that are told apart by a key of their own, and which copy is preferred. The others come from the export that
# has most of their session, or else has its text.
_KEYS = {
    "findings": ("session_id, agent_id, suggestion_type, status, suggested_at", "followed IS NULL, message IS NULL,"),
    "marks": ("session_id, agent_id, suggestion_type, suggested_at, marked_at", "note IS NULL,"),
    "model_turns": ("turn_id", ""),
}
# These stay in their files, so that a query reads only the columns that it needs.
_LARGE = ("tool_calls", "moments")


@contextmanager
def combined(folders: Sequence[Path]) -> Iterator[Connection]:
    """The store's schema, with what the exports hold. What several of them hold is counted once."""
    found = {manifest.parent.resolve() for folder in folders for manifest in _manifests(folder)}
    exports = sorted(map(Export, sorted(found)), key=lambda export: export.manifest.exported_at)
    with TemporaryDirectory(prefix="kibitzer-") as scratch, tables.connect() as connection:
        # DuckDB can write to any file that it may read, so queries are given copies.
        copies = [export.copy_to(Path(scratch, str(number)).resolve()) for number, export in enumerate(exports)]
        paths = [str(copy.folder / name) for copy in copies for name in copy.files]
        connection.execute(f"SET allowed_paths = {tables.literal(paths)}")
        connection.execute("\n".join(migration.read_text(encoding="utf-8") for migration in MIGRATIONS))
        try:
            _load(connection, copies)
            pricing.price_turns(connection, frozen_setups(Home.locate())(None, None).prices)
            yield connection
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            for export, copy in zip(exports, copies, strict=True):
                cause = cause.replace(f"{copy.folder}{os.sep}", f"{export.folder}{os.sep}")
            raise KibitzerError(f"an export cannot be read ({cause}); export it again") from None


def _load(connection: Connection, exports: list[Export]) -> None:
    connection.execute(sql("store/project_labels"))
    for table in (*TABLES, "memories"):
        parts = [f"SELECT *, {n} AS export {rows}" for n, export in enumerate(exports) if (rows := export.rows(table))]
        rows = " UNION ALL BY NAME ".join([f"SELECT *, 0 AS export FROM memory.main.{table} WHERE false", *parts])
        if table == "sessions":
            connection.execute(f"CREATE TEMP VIEW all_sessions AS {rows}; {sql('store/combine_exports')}")
        once = "SEMI JOIN fullest USING (session_id, export)"
        if table in _KEYS and len(exports) > 1:
            once = "QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {} export DESC) = 1".format(*_KEYS[table])
        # An older export lacks the newer columns.
        columns = [
            f'{_value(name, default)}::{kind} AS "{name}"'
            for name, kind, _, _, default, _ in connection.execute(f"DESCRIBE {table}").fetchall()
        ]
        query = f"SELECT {', '.join(columns)} FROM ({rows}) AS given {once}"
        if table in _LARGE:
            connection.execute(f"CREATE TEMP VIEW {table} AS {query}")
        else:
            connection.execute(f"INSERT INTO {table} {query}")
    connection.execute(
        "UPDATE sessions SET label = fullest.label FROM fullest WHERE sessions.session_id = fullest.session_id"
    )


def _value(column: str, default: str | None) -> str:
    return "one_name(given.project)" if column == "project" else f'coalesce("{column}", {default or "NULL"})'


def _manifests(folder: Path) -> list[Path]:
    """An export, or a folder of them: one for each person, say, or for each person's machines."""
    found = [path for level in ("", "*/", "*/*/", "*/*/*/") for path in folder.glob(level + MANIFEST)]
    if not found:
        raise KibitzerError(f"{folder} is not an export (it has no {MANIFEST}); make one with `kibitzer export`")
    return found
