"""The periodic work behind the hook."""

from kibitzer import problems
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.store import live_sessions
from kibitzer.store.database import StoreLocked
from kibitzer.store.sync import flush


def store_and_clean_up(home: Home, learns_mid_turn: bool = False) -> bool:
    """False if the journals could not be stored. They keep everything until next time."""
    try:
        flush(home, learns_mid_turn)
    except StoreLocked:
        return False  # a notebook has the file open, which is no fault
    except KibitzerError as error:
        problems.record(home, "store", error)
        return False
    live_sessions.prune(home)
    return True
