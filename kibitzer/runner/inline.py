"""The runner's work inside the hook's own process, where no runner can be had: slower, with the same answers."""

import os
import time
from typing import Any

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.runner.cleanup import store_and_clean_up
from kibitzer.runner.handler import RequestHandler
from kibitzer.runner.request import journal_only
from kibitzer.runner.server import FLUSH_EVERY_SECONDS

_TURN_WAIT_SECONDS = 3


def handle_inline(home: Home, header: dict[str, Any], body: bytes) -> bytes:
    handler = RequestHandler(home, on_stuck=lambda _: os._exit(0))
    try:
        # Hooks of parallel calls run at once, and must not both give the same advice.
        with files.locked(home.run / "inline.lock", _TURN_WAIT_SECONDS):
            reply = handler.answer(header, body)
            handler.finish()
            last_flush = files.stamp(marker := home.run / "inline-flush")
            if is_time := not last_flush or last_flush[0] / 1e9 < time.time() - FLUSH_EVERY_SECONDS:
                marker.touch(0o600)
    except TimeoutError:
        journal_only(home, header, body)
        return b""
    except KibitzerError:  # the file system has no locks
        journal_only(home, header, body)
        raise
    finally:
        handler.coach.close()
    if is_time:
        store_and_clean_up(home)
    return reply
