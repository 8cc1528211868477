"""What went wrong while the hook stayed quiet. `doctor` shows it."""

import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.redact import excerpt

MAX_LOG_BYTES = 200_000


class Problem(msgspec.Struct):
    at: datetime
    source: str
    message: str


def describe(error: BaseException) -> str:
    if isinstance(error, KibitzerError | OSError):
        return str(error)
    places = [f" ({Path(f.filename).name}:{f.lineno})" for f in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"


def record(home: Home, source: str, cause: BaseException | str) -> None:
    message = excerpt(cause if isinstance(cause, str) else describe(cause), 600)
    line = msgspec.json.encode(Problem(datetime.now(UTC), source, message))
    try:
        home.prepare()
        if files.append(home.problems, b"\n" + line) > MAX_LOG_BYTES:
            files.replace(home.problems, home.problems.read_bytes()[-MAX_LOG_BYTES // 2 :])
    except OSError as error:
        # With nowhere to write, the host's debug log is the last resort; `doctor` finds the cause itself.
        print(f"kibitzer: {message} (not recorded: {error})", file=sys.stderr)


def since(home: Home, start: datetime) -> list[Problem]:
    found = []
    for line in home.problems.read_bytes().splitlines() if home.problems.exists() else []:
        try:
            found.append(msgspec.json.decode(line, type=Problem))
        except ValueError:
            continue  # the first line, where the log was cut
    return [problem for problem in found if problem.at >= start]
