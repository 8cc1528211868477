"""Asking runners how they are, and telling them to stop."""

import json
import time
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook.client import WAIT_SECONDS, exchange


def ask(address: Path, command: str) -> dict[str, int] | None:
    """The runner's pid and request count; nothing if none listens there."""
    try:
        return dict(json.loads(exchange(str(address), {"command": command}, b"", WAIT_SECONDS * 2)))
    except TimeoutError:
        raise KibitzerError(f"the runner at {address} does not answer; the next hook will replace it") from None
    except (FileNotFoundError, ConnectionError):
        return None


def stop_runners(home: Home) -> list[int]:
    """Of every version. Returns their pids."""
    stopped = []
    for address in sorted(home.run.glob("*.sock")):
        if status := ask(address, "stop"):
            stopped.append(status["pid"])
            deadline = time.monotonic() + WAIT_SECONDS
            while address.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
    return stopped
