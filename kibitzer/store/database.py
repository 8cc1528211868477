"""Opening the DuckDB file. One process may write or several read, so nobody keeps it open."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from kibitzer import tables
from kibitzer.bundle import SQL
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.tables import Connection

WAIT_FOR_OTHERS_SECONDS = 2
WAIT_FOR_KIBITZER_SECONDS = 120
MIGRATIONS = sorted((SQL / "schema").glob("[0-9]*.sql"))


class StoreLocked(KibitzerError):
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
    badge = home.run / f"using-store-{os.getpid()}"
    can_wear_badge = os.access(home.run, os.W_OK)
    try:
        if can_wear_badge:
            badge.touch(0o600)
        _attach(home, connection, read_only, patient)
        yield
    except (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException) as error:
        raise KibitzerError(_diagnosis(home, error)) from None
    finally:
        connection.close()
        if can_wear_badge:
            badge.unlink(missing_ok=True)


def is_current(home: Home, connection: Connection) -> bool:
    return _version(home, connection) == len(MIGRATIONS)


def attach_new(connection: Connection, path: os.PathLike[str], name: str) -> None:
    # The older format lets older DuckDB clients open the file.
    connection.execute(f"ATTACH {tables.literal(os.fspath(path))} AS {name} (STORAGE_VERSION 'v1.4.0')")


def _create(home: Home, connection: Connection) -> None:
    """Made aside and linked in, so that a crash or a rival leaves no half-made file."""
    draft = home.run / f"new-{os.getpid()}.duckdb"
    try:
        attach_new(connection, draft, "draft")
        connection.execute("DETACH draft")
        log = home.database.with_suffix(".duckdb.wal")
        if log.exists() and not home.database.exists():  # of a file that was moved aside
            log.rename(log.with_suffix(".orphaned-wal"))
        os.link(draft, home.database)
    except FileExistsError:
        pass  # the rival's is as good
    except duckdb.IOException as error:
        raise KibitzerError(_diagnosis(home, error)) from None
    finally:
        draft.unlink(missing_ok=True)


def _attach(home: Home, connection: Connection, read_only: bool, patient: bool) -> None:
    options = "TYPE duckdb, READ_ONLY" if read_only else "TYPE duckdb"
    started = last_seen_ours = time.monotonic()
    while True:
        try:
            connection.execute(f"ATTACH {tables.literal(str(home.database))} AS store ({options})")
            return
        except duckdb.Error as error:
            if not re.search(r"Could not set lock|already open in|file handle conflict", str(error)):
                raise KibitzerError(_diagnosis(home, error)) from None
            holder = re.search(r"(?:held|open) in\s+(.*?) \(PID (\d+)\)", str(error))
            now = time.monotonic()
            if patient and holder and (home.run / f"using-store-{holder[2]}").exists():
                last_seen_ours = now
            waited_enough = now - last_seen_ours > (WAIT_FOR_OTHERS_SECONDS if patient else 0.2)
            if waited_enough or now - started > WAIT_FOR_KIBITZER_SECONDS:
                who = f"{holder[1]} (PID {holder[2]})" if holder else "another connection"
                raise StoreLocked(
                    f"{home.database} is locked by {who}. Close it there and try again; "
                    "coaching goes on meanwhile, and nothing is lost"
                ) from None
            time.sleep(0.03)


def _diagnosis(home: Home, error: Exception) -> str:
    cause = str(error).splitlines()[0]
    if re.search("No space left|quota|File too large", cause):
        return f"the disk is full ({cause}). Free some space and try again"
    if re.search("Permission denied|Read-only file", cause):
        return f"{home.data} cannot be written ({cause}). Make it writable, or set KIBITZER_HOME"
    if re.search("newer version|version number", cause):
        return f"{home.database} was written by a newer DuckDB ({cause}). Upgrade Kibitzer"
    return (
        f"{home.database} is damaged ({cause}). Restore a backup, or move the file aside: a new one is made "
        "from the last week's journals, and `kibitzer import` brings back the rest"
    )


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
