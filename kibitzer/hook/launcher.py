"""Starting the runner. Whoever gets the lock binds the socket and hands both over, so others queue at once."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from kibitzer.hook.client import WAIT_SECONDS, at_socket, socket_path

# One arena for all threads, and DuckDB's 256 kB blocks go straight back to the system. Each prepared plan holds on to
# several blocks and hardly writes to them, so they cost memory only if they were used before.
_ALLOCATORS = {"DUCKDB_JE_MALLOC_CONF": "narenas:1,oversize_threshold:200000,muzzy_decay_ms:0", "MALLOC_ARENA_MAX": "1"}


def lock_path(state: str) -> Path:
    """Held for as long as the runner lives. Its time is the runner's heartbeat."""
    return Path(socket_path(state)).with_suffix(".lock")


def runner_command(state: str | Path, *arguments: str) -> list[str]:
    return [sys.executable, "-EP", "-m", "kibitzer.runner", str(state), *arguments]


def start_runner(state: str) -> None:
    """Does nothing if there is one, or if another client is starting it."""
    import fcntl  # not on Windows, which has no runner

    path = socket_path(state)
    for folder in (Path(state), Path(path).parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    lock = os.open(lock_path(state), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.utime(lock)
        with socket.socket(socket.AF_UNIX) as listener:
            Path(path).unlink(missing_ok=True)
            at_socket(path, listener.bind)
            Path(path).chmod(0o600)
            listener.listen(256)
            subprocess.Popen(
                runner_command(state, str(listener.fileno()), str(lock)),
                pass_fds=(listener.fileno(), lock),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_ALLOCATORS | dict(os.environ),
                start_new_session=True,
            )
    except BlockingIOError:
        return
    finally:
        os.close(lock)


def abandon_if_frozen(state: str) -> bool:
    """Make way for a new runner. The old one, if it ever wakes, sees that its socket is gone and exits."""
    try:
        if time.time() - lock_path(state).stat().st_mtime < WAIT_SECONDS * 0.9:
            return False  # busy, or already replaced
        Path(socket_path(state)).unlink(missing_ok=True)
        lock_path(state).unlink()
    except FileNotFoundError:
        return False  # another client did it
    return True
