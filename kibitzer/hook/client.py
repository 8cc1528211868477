"""The registered hook: passes the event's bytes to the runner and prints the reply.

It runs without site-packages, and imports only what is built into the interpreter: `os`,
`socket` and `json` together would double its cost. Whatever happens, it exits 0.
"""

import _socket
import marshal
import sys
import time

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable

    # What to do when no runner answered: given the state folder, the header, the body and the failure.
    Recover = Callable[[str, dict[str, object], bytes, OSError | None], bytes]

VERSION = "0.2.0"
WAIT_SECONDS = 2.0
MAX_EVENT_BYTES = 32_000_000
# The runner outlives this process's environment, so what it needs travels with each event.
ENVIRONMENT = (
    "HOME", "PATH", "CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CLAUDE_PID", "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "KIBITZER_HOME",
    "KIBITZER_RUNNER",
)  # fmt: skip


def socket_path(state: str) -> str:
    return f"{state}/run/{VERSION}.sock"


def at_socket(path: str, action: "Callable[[str], None]") -> None:
    """A socket's address holds about 100 bytes, so a longer one is reached from its folder."""
    if len(path.encode(errors="replace")) < 100:
        return action(path)
    import os

    here = os.open(".", os.O_RDONLY)
    try:
        folder, _, name = path.rpartition("/")
        os.chdir(folder)
        return action(name)
    finally:
        os.fchdir(here)
        os.close(here)


def exchange(path: str, header: dict[str, object], body: bytes, seconds: float) -> bytes:
    """One request. The reply starts with a byte that acknowledges it."""
    deadline = time.time() + seconds
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(seconds)
        at_socket(path, connection.connect)
        connection.sendall(marshal.dumps(({**header, "deadline": deadline}, body), 2))
        connection.shutdown(_socket.SHUT_WR)
        connection.settimeout(max(deadline - time.time(), 0.01))
        reply = b""
        while part := connection.recv(65536):
            reply += part
    finally:
        connection.close()
    if not reply:
        raise ConnectionResetError("the runner ended without an answer")
    return reply[1:]


def deliver(state: str, options: dict[str, str], environment: dict[str, str], body: bytes, recover: "Recover") -> bytes:
    """`options` are the hook's: host, calls, via and pid."""
    now = time.time_ns()
    header: dict[str, object] = {
        "id": f"{now:x}-{hash((str(now), id(body))) & 0xFFFFFFFF:x}",  # a string's hash differs in each process
        "time": now // 1000,
        "options": options,
        "environment": environment,
    }
    failure = None
    if environment.get("KIBITZER_RUNNER") != "inline" and sys.platform != "win32":
        try:
            return exchange(socket_path(state), header, body, WAIT_SECONDS)
        except OSError as error:
            failure = error
    return recover(state, header, body, failure)


def run(arguments: list[str], environment: dict[str, str], recover: "Recover") -> None:
    try:
        options = {name.lstrip("-"): value for name, value in zip(arguments[::2], arguments[1::2], strict=False)}
        body = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
        while sys.stdin.buffer.read(1 << 20):
            pass  # or the host would see a broken pipe
        state = environment.get("KIBITZER_HOME") or options["state"]
        sys.stdout.buffer.write(deliver(state, options, environment, body, recover))
        sys.stdout.buffer.flush()
    except BaseException as error:  # even the slow path is gone; `doctor` sees that from the settings
        print(f"kibitzer: {error!r}", file=sys.stderr, flush=True)


def main(recover: "Recover") -> None:
    import posix

    del sys.path[0]  # this folder: the slow path imports the package by its name
    found = {name: posix.environ.get(name.encode()) for name in ENVIRONMENT}
    run(sys.argv[1:], {name: raw.decode(errors="surrogateescape") for name, raw in found.items() if raw}, recover)
    posix._exit(0)  # a millisecond sooner than an orderly exit
