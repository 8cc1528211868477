"""The periodic work behind the hook."""

from kibitzer import problems
from kibitzer.coach import roster
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.ingest.sync import flush
from kibitzer.store.database import StoreLocked


def keep_house(home: Home) -> bool:
    """False if the journals could not be stored. They keep everything until next time."""
    try:
        flush(home)
    except StoreLocked:
        return False  # a notebook has the file open, which is no fault
    except KibitzerError as error:
        problems.record(home, "store", error)
        return False
    roster.prune(home)
    return True
