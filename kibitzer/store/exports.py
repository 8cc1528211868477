"""History as partitioned Parquet, for a team: writing one export, and reading several as one store."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from kibitzer import files, tables
from kibitzer.bundle import sql_with
from kibitzer.errors import KibitzerError
from kibitzer.store.database import MIGRATIONS
from kibitzer.store.scope import Scope, project_label
from kibitzer.tables import Connection

FORMAT = 1
MANIFEST = "kibitzer-export.json"
# Each table, with the column that gives its partition.
_TABLES = {
    "sessions": "started_at",
    "tool_calls": "called_at",
    "model_turns": "responded_at",
    "findings": "suggested_at",
    "baseline_findings": "suggested_at",
    "pattern_runs": "ran_at",
}
_TEXT_TABLES = {"session_checks": "learned_at", "session_fixes": "learned_at"}
_FINDING_KEY = "session_id, agent_id, suggestion_type"
# Rows that are told apart by a key of their own. The others come from the export that has most of their session,
# or else has its text.
_KEYS = {"findings": _FINDING_KEY, "model_turns": "turn_id"}


def export(store: Connection, folder: Path, scope: Scope, with_text: bool) -> dict[str, int]:
    """Returns the rows written per table. An earlier export in the folder is replaced."""
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise KibitzerError(f"{folder} holds other files; choose an empty folder or an earlier export")
    folder.mkdir(parents=True, exist_ok=True)
    store.execute(sql_with("store/export", sessions=scope.sessions_where(store), label=project_label("project")))
    written = {}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        for table, time in (_TABLES | _TEXT_TABLES if with_text else _TABLES).items():
            [written[table]] = tables.fetch_column(store, f"""
                COPY (
                    SELECT *, strftime({time}, '%Y-%m') AS month
                    FROM {table if with_text else f"plain_{table}"} SEMI JOIN exported USING (session_id)
                ) TO {tables.literal(f"{draft}/{table}")} (FORMAT parquet, PARTITION_BY month, COMPRESSION zstd)
            """)  # fmt: skip
        for table in _TABLES | _TEXT_TABLES:
            if (folder / table).exists():
                shutil.rmtree(folder / table)
            if written.get(table):
                Path(draft, table).rename(folder / table)
    manifest = {"format": FORMAT, "exported_at": datetime.now(UTC).isoformat(), "with_text": with_text}
    (folder / MANIFEST).write_text(json.dumps(manifest) + "\n")
    return written


@contextmanager
def combined(folders: Sequence[Path]) -> Iterator[Connection]:
    """The store's schema, in memory, with what the exports hold. What several of them hold is counted once."""
    found = [manifest.parent for folder in folders for manifest in _manifests(folder)]
    found = sorted({folder.resolve() for folder in found}, key=_exported_at)
    with tables.connect() as connection:
        connection.execute("\n".join(path.read_text(encoding="utf-8") for path in MIGRATIONS))
        try:
            _load(connection, found)
        except duckdb.Error as error:
            raise KibitzerError(f"an export cannot be read ({str(error).splitlines()[0]}); export it again") from None
        yield connection


def _load(connection: Connection, folders: list[Path]) -> None:
    for table in _TABLES | _TEXT_TABLES:
        parts = [
            f"SELECT *, {number} AS export FROM read_parquet({tables.literal(paths)}, hive_partitioning = false)"
            for number, folder in enumerate(folders)
            if (paths := [tables.without_globs(str(path)) for path in (folder / table).glob("*/*.parquet")])
        ]
        rows = " UNION ALL BY NAME ".join([f"SELECT *, 0 AS export FROM {table} WHERE false", *parts])
        if table == "sessions":
            connection.execute(f"""
                CREATE TEMP TABLE fullest AS
                SELECT session_id, arg_max(export, (calls, ended_at, root IS NOT NULL, export)) AS export
                FROM ({rows})
                GROUP BY ALL
            """)
        once = "SEMI JOIN fullest USING (session_id, export)"
        if table in _KEYS and len(folders) > 1:
            settled_first = "followed IS NULL, message IS NULL, " if table == "findings" else ""
            once = f"QUALIFY row_number() OVER (PARTITION BY {_KEYS[table]} ORDER BY {settled_first}export DESC) = 1"
        columns = ", ".join(f'"{name}"' for name in tables.column_types(connection, table))
        connection.execute(f"INSERT INTO {table} SELECT {columns} FROM ({rows}) AS given {once}")


def _manifests(folder: Path) -> list[Path]:
    """An export, or a folder of them."""
    found = [folder / MANIFEST] if (folder / MANIFEST).exists() else sorted(folder.glob(f"*/{MANIFEST}"))
    if not found:
        raise KibitzerError(f"{folder} is not an export (it has no {MANIFEST}); make one with `kibitzer export`")
    return found


def _exported_at(folder: Path) -> str:
    try:
        manifest = json.loads(files.read_text(folder / MANIFEST))
        if manifest["format"] > FORMAT:
            raise KibitzerError(f"{folder} was exported by a newer Kibitzer; upgrade Kibitzer")
        return str(manifest["exported_at"])
    except (ValueError, KeyError, TypeError):
        raise KibitzerError(f"{folder / MANIFEST} is damaged; export again") from None
