"""The hook's slow paths, for when no runner answered. Each imports only what it needs."""

import time
from pathlib import Path
from typing import Any

from kibitzer.hook.client import exchange, socket_path

COLD_START_SECONDS = 3.0
_MAX_STARTS = 2


def recover(state: str, header: dict[str, Any], body: bytes, failure: OSError | None) -> bytes:
    """`failure` is why the runner did not answer; there is none if no runner is wanted."""
    state = str(Path(state).expanduser().absolute())
    if failure and not isinstance(failure, TimeoutError):
        try:
            return _through_new_runner(state, header, body)
        except OSError as error:
            failure = error

    from kibitzer import problems
    from kibitzer.home import Home

    home = Home.locate(state)
    try:
        if isinstance(failure, TimeoutError):
            from kibitzer.hook.launcher import abandon_if_frozen
            from kibitzer.runner.request import journal_only

            outcome = "it was frozen, and will be replaced" if abandon_if_frozen(state) else "it was busy"
            journal_only(home, header, body)
            problems.record(home, "runner", f"no answer in time ({outcome}); the event was journalled")
            return b""

        from kibitzer.runner.inline import handle_inline

        if failure:
            problems.record(home, "runner", f"cannot be started, so each hook does its work, slowly: {failure}")
        return handle_inline(home, header, body)
    except Exception as error:
        problems.record(home, "hook", error)
        return b""


def _through_new_runner(state: str, header: dict[str, Any], body: bytes) -> bytes:
    from kibitzer.hook.launcher import start_runner

    deadline = time.monotonic() + COLD_START_SECONDS
    deaths = 0
    while (remaining := deadline - time.monotonic()) > 0:
        start_runner(state)
        try:
            return exchange(socket_path(state), header, body, remaining)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            time.sleep(0.01)  # one is starting or ending
        except (ConnectionResetError, BrokenPipeError):
            deaths += 1
            if deaths == _MAX_STARTS:
                raise
    raise TimeoutError
