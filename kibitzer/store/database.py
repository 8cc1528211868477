"""Opening the DuckDB file. One process may write or several read, so nobody keeps it open."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from kibitzer import files, tables
from kibitzer.bundle import SQL
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.store import scratch
from kibitzer.tables import Connection

WAIT_FOR_OTHERS_SECONDS = 2
WAIT_FOR_KIBITZER_SECONDS = 120
MIGRATIONS = sorted((SQL / "schema").glob("[0-9]*.sql"))
_LOCKED = re.compile("Could not set lock|already open in|file handle conflict")
_FILE_ERRORS = duckdb.IOException, duckdb.SerializationException, duckdb.FatalException, duckdb.TransactionException


class StoreUnavailable(KibitzerError):
    """The store is sound, but cannot be used or written just now."""


class StoreLocked(StoreUnavailable):
    pass


@contextmanager
def writing(home: Home, patient: bool = True) -> Iterator[Connection]:
    """One transaction on the store, which is created or migrated first."""
    home.prepare()
    umask = os.umask(0o077)
    try:
        # Closing checkpoints anyway, so a large commit need not go through the log first.
        settings = {"memory_limit": "1GB", "checkpoint_threshold": "1MB", "temp_directory": str(home.run / "spill")}
        with tables.connect(**settings) as connection:
            if not home.database.exists():
                _create(home, connection)
            with attached(home, connection, read_only=False, patient=patient):
                _remove_leftovers(home)
                connection.execute("USE store; BEGIN")
                _migrate(home, connection)
                yield connection
                connection.execute("COMMIT")
    finally:
        os.umask(umask)


@contextmanager
def reading(home: Home) -> Iterator[Connection]:
    with tables.connect() as connection, attached(home, connection, read_only=True):
        connection.execute("USE store")
        yield connection


@contextmanager
def attached(home: Home, connection: Connection, read_only: bool, patient: bool = True) -> Iterator[None]:
    """The store as `store`. Closes the connection, which is what releases the file."""
    marker = _marker(home, os.getpid())
    try:
        with suppress(OSError):  # a full or read-only disk must not stop a reader
            marker.touch(0o600)
        with explained_errors(home):
            _attach(home, connection, read_only, patient)
            yield
    finally:
        connection.close()
        with suppress(OSError):
            marker.unlink()


def log_path(home: Home) -> Path:
    return home.database.with_suffix(".duckdb.wal")


def limit_memory(connection: Connection, scratch: Path) -> None:
    """For copying whole tables, where DuckDB would keep all that it has read. Each thread holds a row group."""
    spill = tables.literal(str(scratch / "spill"))
    connection.execute(f"SET memory_limit = '250MB'; SET threads = 1; SET temp_directory = {spill}")


def is_current(home: Home, connection: Connection) -> bool:
    return _version(home, connection) == len(MIGRATIONS)


def attach_new(connection: Connection, path: os.PathLike[str], name: str) -> None:
    # The older format lets older DuckDB clients open the file.
    connection.execute(f"ATTACH {tables.literal(os.fspath(path))} AS {name} (STORAGE_VERSION 'v1.4.0')")


def _create(home: Home, connection: Connection) -> None:
    """Made aside and moved in, so that a crash leaves no half-made file."""
    draft = home.run / "new.duckdb"
    with files.locked(home.run / "create.lock", WAIT_FOR_KIBITZER_SECONDS), explained_errors(home):
        if not home.database.exists():
            draft.unlink(missing_ok=True)
            attach_new(connection, draft, "draft")
            connection.execute("DETACH draft")
            if log_path(home).exists():  # of a file that was moved aside
                log_path(home).replace(log_path(home).with_suffix(".orphaned-wal"))
            draft.replace(home.database)


def _remove_leftovers(home: Home) -> None:
    """Of killed processes. Staging folders are in use only by whoever may write to the store."""
    for folder in home.run.glob("staging-*"):
        files.remove(folder)
    scratch.remove_if_abandoned(home)


def _attach(home: Home, connection: Connection, read_only: bool, patient: bool) -> None:
    options = "TYPE duckdb, READ_ONLY" if read_only else "TYPE duckdb"
    started = last_seen_ours = time.monotonic()
    while True:
        try:
            before = home.database.stat()
            connection.execute(f"ATTACH {tables.literal(str(home.database))} AS store ({options})")
            if os.path.samestat(before, home.database.stat()):
                return
            connection.execute("DETACH store")  # `forget` replaced the file meanwhile
        except duckdb.Error as error:
            if not _LOCKED.search(str(error)):
                raise _diagnosis(home, error) from None
            holder = re.search(r"(?:held|open) in\s+(.*?) \(PID (\d+)\)", str(error))
            if not holder:
                files.require_locks(home.run)
            now = time.monotonic()
            if patient and holder and _marker(home, holder[2]).exists():
                last_seen_ours = now
            waited_enough = now - last_seen_ours > (WAIT_FOR_OTHERS_SECONDS if patient else 0.2)
            if waited_enough or now - started > WAIT_FOR_KIBITZER_SECONDS:
                who = f"{holder[1]} (PID {holder[2]})" if holder else "another connection"
                raise StoreLocked(
                    f"{home.database} is locked by {who}. Close it there and try again; "
                    "coaching goes on meanwhile, and nothing is lost"
                ) from None
            time.sleep(0.03)


def _marker(home: Home, pid: object) -> Path:
    """Tells others that the process which holds the store is Kibitzer, and will let go."""
    return home.run / f"using-store-{pid}"


@contextmanager
def explained_errors(home: Home) -> Iterator[None]:
    try:
        yield
    except _FILE_ERRORS as error:
        raise _diagnosis(home, error) from None


def _diagnosis(home: Home, error: Exception) -> KibitzerError:
    """The store is called damaged only if DuckDB says so: the cure for that would lose a sound one."""
    text = " ".join(str(error).split())
    cause = str(error).splitlines()[0]
    if found := re.search("No space left on device|Disk quota exceeded|File too large", text):
        return StoreUnavailable(f"the disk is full ({found[0]}). Free some space and try again; the store is unharmed")
    if re.search("Permission denied|Read-only file", text):
        return StoreUnavailable(f"{home.data} cannot be written ({cause}). Make it writable, or set KIBITZER_HOME")
    if re.search("newer version|version number", text):
        return KibitzerError(f"{home.database} was written by a newer DuckDB ({cause}). Upgrade Kibitzer")
    if re.search("(?i)corrupt|checksum|not a valid DuckDB|serializ|Could not read (enough|all) bytes", text):
        return KibitzerError(
            f"{home.database} is damaged ({cause}). Restore a backup, or move the file aside: a new one is created "
            "from the last week's journals, and `kibitzer import` brings back the rest"
        )
    return KibitzerError(f"{home.database} could not be used ({cause}). Check the disk's free space, and try again")


def _version(home: Home, connection: Connection) -> int:
    found = "FROM duckdb_tables() WHERE database_name = 'store' AND table_name = 'schema_migrations'"
    if not connection.execute(f"SELECT 1 {found}").fetchall():
        return 0
    [version] = tables.fetch_column(connection, "SELECT coalesce(max(version), 0) FROM store.schema_migrations")
    if version > len(MIGRATIONS):
        raise KibitzerError(
            f"{home.database} was written by a newer Kibitzer (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade Kibitzer; the file has not been changed"
        )
    return int(version)


def _migrate(home: Home, connection: Connection) -> None:
    applied = _version(home, connection)
    for version, path in enumerate(MIGRATIONS[applied:], start=applied + 1):
        connection.execute(path.read_text(encoding="utf-8"))
        connection.execute("INSERT INTO schema_migrations VALUES (?, now())", [version])
