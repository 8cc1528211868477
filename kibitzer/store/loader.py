"""One batch of staged transcripts into the store."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.home import Home
from kibitzer.sources.outcomes import NO_RESULT
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store import bans, database, project_rows, snapshots
from kibitzer.store.derive import add_imported, load_staged
from kibitzer.tables import Connection


def prepare(home: Home) -> None:
    """Create the store, if there is none."""
    if not home.database.exists():
        with database.writing(home):
            snapshots.write_offsets(home, {})


def load(home: Home, folders: Sequence[Path], reader: str) -> tuple[int, int, int]:
    """Uses up the folders. Returns how many sessions and calls were added, and how many sessions a `forget` covers."""
    with database.writing(home) as store:
        before = _totals(store)
        load_staged(store, folders, "hook_events", "sessions", "model_turns", "imported_files")
        projects = Projects(home)
        project_rows.look_again(projects)
        project_rows.learn_from_staged(store, projects)
        bans.list_staged_names(store, projects)
        project_rows.place_staged(store, projects)
        store.execute("SET VARIABLE reader = ?", [reader])
        store.execute("SET VARIABLE no_result = ?", [NO_RESULT])
        store.execute(sql("store/load_import"))
        _drop_emptied_sessions(store)
        add_imported(home, store, folders)
        project_rows.place_fresh(store)
        project_rows.place_stored(home, store, projects)
        after = _totals(store)
        [forgotten] = tables.fetch_column(store, "SELECT count(*) FROM forgotten_up_to")
    for folder in folders:
        shutil.rmtree(folder)
    return max(after[0] - before[0], 0), max(after[1] - before[1], 0), forgotten


def _drop_emptied_sessions(store: Connection) -> None:
    if tables.fetch_column(store, "FROM emptied"):
        for table in tables.fetch_column(store, sql("store/tables_with"), [["session_id"]]):
            store.execute(f"DELETE FROM {table} WHERE session_id IN (FROM emptied)")


def _totals(store: Connection) -> tuple[int, int]:
    [(sessions, calls)] = store.execute("SELECT count(*), coalesce(sum(calls), 0) FROM sessions").fetchall()
    return sessions, calls
