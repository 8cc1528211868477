"""What the live coach needs from the store, kept in small files so that it never opens the store."""

from pathlib import Path
from typing import Any

import msgspec

from kibitzer import files
from kibitzer.home import Home, digest

HISTORY_TABLES = ("session_checks", "session_fixes")
# More sessions than `recalled_checks` looks at, for a session that is resumed after others have run.
LIMITS = {"sessions": 60, "fixes": 300}

History = dict[str, list[dict[str, Any]]]


def history_path(home: Home, project: str) -> Path:
    return home.cache / f"history-{digest(project)}.json"


def read_history(home: Home, project: str) -> History:
    path = history_path(home, project)
    return msgspec.json.decode(path.read_bytes(), type=History) if path.exists() else {}


def offsets_path(home: Home) -> Path:
    return home.cache / "stored-journals.json"


def read_offsets(home: Home) -> dict[str, int]:
    """How much of each journal the history files include."""
    path = offsets_path(home)
    return msgspec.json.decode(path.read_bytes(), type=dict[str, int]) if path.exists() else {}


def write_offsets(home: Home, offsets: dict[str, int]) -> None:
    files.replace(offsets_path(home), msgspec.json.encode(offsets))
