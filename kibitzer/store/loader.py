"""One batch of staged transcripts into the store."""

from collections.abc import Sequence
from pathlib import Path

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.home import Home
from kibitzer.store import database, snapshots
from kibitzer.store.derive import add_imported, load_staged
from kibitzer.tables import Connection


def prepare(home: Home) -> None:
    """Make the store, if there is none."""
    if not home.database.exists():
        with database.writing(home):
            snapshots.write_offsets(home, {})


def load(home: Home, folders: Sequence[Path]) -> tuple[int, int, int]:
    """Returns how many sessions and calls were added, and how many sessions were left out as forgotten."""
    with database.writing(home) as store:
        before = _totals(store)
        load_staged(store, folders, "hook_events", "sessions", "model_turns", "imported_files")
        store.execute(sql("store/load_import"))
        add_imported(home, store, folders)
        after = _totals(store)
        [forgotten] = tables.fetch_column(store, "SELECT count(*) FROM forgotten_up_to")
    return after[0] - before[0], after[1] - before[1], forgotten


def _totals(store: Connection) -> tuple[int, int]:
    [(sessions, calls)] = store.execute("SELECT count(*), coalesce(sum(calls), 0) FROM sessions").fetchall()
    return sessions, calls
