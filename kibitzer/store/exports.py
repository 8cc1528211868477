"""Reading several exports as one store."""

import sys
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
from kibitzer.store.database import MIGRATIONS, limit_memory
from kibitzer.store.export_format import MANIFEST, TABLES, Export
from kibitzer.tables import Connection

# Rows that are told apart by a key of their own, and which copy is preferred. The others come from the export that
# has most of their session, or else has its text.
_KEYS = {
    "findings": ("session_id, agent_id, suggestion_type, status, suggested_at", "followed IS NULL, message IS NULL,"),
    "marks": ("session_id, agent_id, suggestion_type, suggested_at, marked_at", "note IS NULL,"),
    "model_turns": ("turn_id", ""),
}


@contextmanager
def combined(folders: Sequence[Path]) -> Iterator[Connection]:
    """The store's schema, with what the exports hold. What several of them hold is counted once."""
    found = {manifest.parent.resolve() for folder in folders for manifest in _manifests(folder)}
    exports = sorted(map(Export, sorted(found)), key=lambda export: export.manifest.exported_at)
    with TemporaryDirectory(prefix="kibitzer-") as scratch, tables.connect() as connection:
        limit_memory(connection, Path(scratch))
        try:
            _create_store(connection, Path(scratch, "exports.duckdb"))
            _load(connection, exports)
        except duckdb.Error as error:
            cure = "set TMPDIR to a folder with more room" if scratch in str(error) else "export it again"
            raise KibitzerError(f"an export cannot be read ({str(error).splitlines()[0]}); {cure}") from None
        connection.execute("RESET memory_limit; RESET threads")
        pricing.price_turns(connection, frozen_setups(Home.locate())(None, None).prices)
        yield connection


def _create_store(connection: Connection, path: Path) -> None:
    """In a file, since DuckDB compresses rows only as it writes them to one."""
    connection.execute(f"ATTACH {tables.literal(str(path))} AS exports (RECOVERY_MODE 'no_wal_writes'); USE exports")
    if sys.platform != "win32":
        path.unlink()  # it stays open, and a kill leaves no text behind
    connection.execute("\n".join(migration.read_text(encoding="utf-8") for migration in MIGRATIONS))


def _load(connection: Connection, exports: list[Export]) -> None:
    connection.execute(sql("store/project_labels"))
    for table in (*TABLES, "memories"):
        parts = [f"SELECT *, {n} AS export {rows}" for n, export in enumerate(exports) if (rows := export.rows(table))]
        rows = " UNION ALL BY NAME ".join([f"SELECT *, 0 AS export FROM {table} WHERE false", *parts])
        if table == "sessions":
            connection.execute(f"CREATE TEMP VIEW all_sessions AS {rows}; {sql('store/combine_exports')}")
        once = "SEMI JOIN fullest USING (session_id, export)"
        if table in _KEYS and len(exports) > 1:
            once = "QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {} export DESC) = 1".format(*_KEYS[table])
        # An older export lacks the newer columns.
        columns = [
            "one_name(given.project)" if name == "project" else f'coalesce("{name}", {default or "NULL"})'
            for name, _, _, _, default, _ in connection.execute(f"DESCRIBE {table}").fetchall()
        ]
        connection.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM ({rows}) AS given {once}")
    connection.execute(
        "UPDATE sessions SET label = fullest.label FROM fullest WHERE sessions.session_id = fullest.session_id"
    )


def _manifests(folder: Path) -> list[Path]:
    """An export, or a folder of them: one for each person, say, or for each person's machines."""
    found = [path for level in ("", "*/", "*/*/", "*/*/*/") for path in folder.glob(level + MANIFEST)]
    if not found:
        raise KibitzerError(f"{folder} is not an export (it has no {MANIFEST}); make one with `kibitzer export`")
    return found
