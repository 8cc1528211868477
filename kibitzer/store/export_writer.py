"""`export`. The files are written in the state folder and then moved in; the manifest says which of them count."""

import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import msgspec

from kibitzer import files, tables
from kibitzer.bundle import sql, sql_with
from kibitzer.errors import KibitzerError
from kibitzer.store import database
from kibitzer.store.export_format import FORMAT, MANIFEST, TABLES, TEXT_TABLES, Export, Manifest, parquet_files
from kibitzer.store.scope import Scope
from kibitzer.tables import Connection

# Without text, numbers and times go out, and of the other columns only these: a new one stays in until it is listed.
_PLAIN_TYPES = {"BIGINT", "INTEGER", "DOUBLE", "BOOLEAN", "TIMESTAMP"}
_PLAIN_COLUMNS = {
    "session_id", "agent_id", "tool_use_id", "message_id", "turn_id", "project", "label", "host", "model", "mode",
    "permission_mode", "offers", "tool_name", "actions", "file_kind", "outcome", "error_class", "tags", "triggers",
    "moment", "source", "listener", "listeners", "suggestion_type", "status",
}  # fmt: skip
# A short text can be found by trying its hash.
_HASHES = {"input_hash", "output_hash", "fingerprint"}
_FILES_OF_DESKTOPS = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Options:
    scope: Scope
    with_text: bool
    label: str | None


def export(store: Connection, folder: Path, options: Options, scratch: Path) -> tuple[dict[str, int], int]:
    """Returns the rows per table, and how many sessions were kept from an earlier export in the folder."""
    folder = folder.resolve()
    earlier = _earlier_export(folder)
    label = options.label or (earlier and earlier.manifest.label) or None
    project = options.scope.one_project(store) if options.scope.project else None
    database.limit_memory(store, scratch)
    store.execute(sql("store/project_labels"))
    store.execute(
        sql_with("store/export", sessions=options.scope.sessions_where(store), project=tables.literal(project))
    )
    store.execute("SET preserve_insertion_order = false; SET VARIABLE label = ?", [label])

    counts, name = {}, uuid.uuid4().hex[:8]
    try:
        kept = _keep_earlier(store, earlier, options, project) if earlier else 0
        for table, time in (TABLES | TEXT_TABLES if options.with_text else TABLES).items():
            rows = _new_rows(store, table, options.with_text)
            if earlier and kept and (old := earlier.rows(table)):
                rows += f" UNION ALL BY NAME {old} SEMI JOIN kept USING (session_id)"
            counts[table] = _write_months(store, rows, time, scratch / table, name)
    except duckdb.InvalidInputException as error:
        raise KibitzerError(f"the export in {folder} cannot be read ({error}); choose an empty folder") from None
    manifest = Manifest(FORMAT, datetime.now(UTC).isoformat(), options.with_text, label, parquet_files(scratch))
    _publish(scratch, folder, manifest, earlier)
    return counts, kept


def _earlier_export(folder: Path) -> Export | None:
    if (folder / MANIFEST).exists():
        return Export(folder)
    others = {*folder.glob("*")} - {*_drafts(folder), *(folder / name for name in _FILES_OF_DESKTOPS)}
    if others:
        raise KibitzerError(f"{folder} holds other files; choose an empty folder or an earlier export")
    return None


def _drafts(folder: Path) -> list[Path]:
    """Of a killed export, this release's or 0.1.0's."""
    return [*folder.glob(f".{MANIFEST}.*"), *folder.glob(".draft-*")]


def _keep_earlier(store: Connection, earlier: Export, options: Options, project: str | None) -> int:
    """Lists in `kept` the sessions that the earlier export has more of. Refuses where keeping them would mislead."""
    if not (sessions := earlier.rows("sessions")):
        return 0
    store.execute(f"CREATE TEMP TABLE earlier AS {sessions}")
    store.execute(sql("store/export_kept"))
    [kept] = tables.fetch_column(store, "SELECT count(*) FROM kept")
    restarted = "FROM earlier JOIN sessions AS now USING (session_id) SEMI JOIN exported USING (session_id)"
    if store.execute(f"{restarted} WHERE now.started_at > earlier.ended_at").fetchone():
        holds = "the forgotten start of a session that went on"
    elif kept and earlier.manifest.with_text and not options.with_text:
        holds = "other sessions with their text"
    elif kept and options.label and earlier.manifest.label not in (None, options.label):
        holds = f"sessions labelled {earlier.manifest.label!r}"
    elif project and _has_other_projects(store, earlier, project):
        holds = "sessions of other projects"
    else:
        return int(kept)
    raise KibitzerError(f"{earlier.folder} holds {holds}, and an export deletes nothing; choose an empty folder")


def _has_other_projects(store: Connection, earlier: Export, project: str) -> bool:
    rows = (
        f"SELECT session_id, project {query}" for table in ("sessions", "tool_calls") if (query := earlier.rows(table))
    )
    own = "[$1, shared_name($1), label_of($1), label_of(shared_name($1)), label_of_name(parse_filename($1))]"
    # A session that is exported again would lose its calls in other projects.
    query = f"""
        FROM ({" UNION ".join(rows)}) AS found JOIN earlier USING (session_id)
        WHERE NOT list_contains({own}, found.project)
            AND (session_id IN (SELECT session_id FROM kept) OR found.project <> earlier.project)"""
    return bool(store.execute(query, [project]).fetchone())


def _new_rows(store: Connection, table: str, with_text: bool) -> str:
    types = tables.column_types(store, table)
    columns = {}
    for name, kind in types.items():
        if name in _PLAIN_COLUMNS or (kind in _PLAIN_TYPES and name not in _HASHES):
            columns[name] = f'"{name}"'
        elif with_text:
            columns[name] = f'CASE WHEN NOT {_may_quote_elsewhere(table, name)} THEN "{name}" END'
    condition = "session_id IN (FROM exported)"
    if "project" in columns:
        columns["project"] = "shared_name(own.project)" if with_text else "label_of(shared_name(own.project))"
        condition += " AND NOT is_elsewhere(own.project)"
    if "label" in columns:
        columns["label"] = "getvariable('label')::VARCHAR"
    if table in TEXT_TABLES:
        condition += " AND session_id NOT IN (SELECT session_id FROM prompts_elsewhere)"
    selected = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    return f"SELECT {selected} FROM {table} AS own WHERE {condition}"


def _may_quote_elsewhere(table: str, column: str) -> str:
    """SQL for whether, with --project, a column's text may be another project's."""
    if table == "sessions":
        return "false"
    if table == "tool_calls" and column != "prompt":
        return "mentions_elsewhere(own.path, own.command, own.arguments, own.steps)"
    if table in ("tool_calls", "prompts"):
        return "((session_id, prompt_number) IN (SELECT (session_id, prompt_number) FROM prompts_elsewhere))"
    return "(session_id IN (SELECT session_id FROM prompts_elsewhere))"


def _write_months(store: Connection, rows: str, time: str, folder: Path, name: str) -> int:
    """A month at a time: PARTITION_BY takes twice the memory and time."""
    total = 0
    for month in tables.fetch_column(store, f"SELECT DISTINCT date_trunc('month', {time}) FROM ({rows})"):
        path = folder / f"month={month:%Y-%m}" / f"data-{name}.parquet"
        path.parent.mkdir(parents=True)
        start = f"TIMESTAMP '{month}'"
        total += tables.fetch_column(store, f"""
            COPY (FROM ({rows}) WHERE {time} >= {start} AND {time} < {start} + INTERVAL 1 MONTH)
            TO {tables.literal(str(path))} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 20_000,
                ROW_GROUP_SIZE_BYTES '32MB')
        """)[0]  # fmt: skip
    return total


def _publish(scratch: Path, folder: Path, manifest: Manifest, earlier: Export | None) -> None:
    """Replacing the manifest is the one step that changes what the folder is read as."""
    folder.mkdir(parents=True, exist_ok=True)
    before = earlier.manifest if earlier else msgspec.structs.replace(manifest, with_text=False)
    _write_manifest(folder, msgspec.structs.replace(before, files=earlier.files if earlier else []))
    try:
        for name in manifest.files or ():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(scratch / name, folder / name, shutil.copyfile)
        _write_manifest(folder, manifest)
    finally:
        _remove_unlisted(folder)


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    """Not by `files.replace`, which would make it private."""
    draft = folder / f".{MANIFEST}.draft"
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    draft.replace(folder / MANIFEST)


def _remove_unlisted(folder: Path) -> None:
    for name in set(parquet_files(folder)) - set(Export(folder).files):
        (folder / name).unlink()
    for draft in _drafts(folder):
        files.remove(draft)
    for table in TABLES | TEXT_TABLES:
        for each in (*folder.glob(f"{table}/month=*"), folder / table):
            with suppress(OSError):  # it is not empty
                each.rmdir()
