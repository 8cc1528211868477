"""Stops a query that will not end. It counts processor time, so a suspended laptop condemns nothing."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb

from kibitzer.engine.query import brief
from kibitzer.errors import KibitzerError
from kibitzer.tables import Connection

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.4
_MAX_GROWTH_BYTES = 1_000_000_000

# Some queries ignore an interrupt. Only the end of the process stops them, so this must not return.
OnStuck = Callable[[str], None]


class Runaway(KibitzerError):
    """A query that took too much time or memory."""


class Watchdog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._watched: tuple[float, float, int, OnStuck] | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def guarded(self, seconds: float, on_stuck: OnStuck) -> Iterator[Connection]:
        self._watched = time.process_time(), seconds, _peak_memory(), on_stuck
        try:
            yield self._connection
        except duckdb.InterruptException:
            raise Runaway(f"it ran for more than {seconds:g} s") from None
        except (duckdb.OutOfMemoryException, MemoryError):
            raise Runaway("it needed too much memory") from None
        except duckdb.Error as error:
            raise KibitzerError(brief(error)) from None
        finally:
            self._watched = None

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            if watched := self._watched:
                started, seconds, memory, on_stuck = watched
                overrun = time.process_time() - started - seconds
                if _peak_memory() - memory > _MAX_GROWTH_BYTES:
                    on_stuck("it needed too much memory")
                elif overrun > max(_GRACE_SECONDS, seconds / 2):
                    on_stuck(f"it ran for more than {seconds:g} s and could not be interrupted")
                elif overrun > 0:
                    self._connection.interrupt()


def exit_with(message: str) -> None:
    """What a command does when a query is stuck."""
    print(f"Error: {message}", file=sys.stderr, flush=True)
    os._exit(1)


def _peak_memory() -> int:
    if sys.platform == "win32":
        return 0
    import resource  # not on Windows

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
