"""What the live coach needs from the store, kept in small files so that it never opens the store."""

from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.home import Home, digest

# More sessions than a memory recalls, for a session that is resumed after others have run.
SPARE_SESSIONS = 40


def memory_path(home: Home, project: str, memory_digest: str) -> Path:
    """Its folder exists once the project has stored sessions."""
    return home.cache / "memory" / digest(project) / f"{memory_digest}.json"


def write_memory(home: Home, project: str, memory_digest: str, rows: bytes) -> None:
    path = memory_path(home, project, memory_digest)
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(0o700, exist_ok=True)
    files.replace(path, rows)


def offsets_path(home: Home) -> Path:
    """Without this file, the snapshots are all made again."""
    return home.cache / "remembered-journals.json"


def read_offsets(home: Home) -> dict[str, int]:
    """How much of each journal the snapshots include."""
    path = offsets_path(home)
    return msgspec.json.decode(path.read_bytes(), type=dict[str, int]) if path.exists() else {}


def write_offsets(home: Home, offsets: dict[str, int]) -> None:
    files.replace(offsets_path(home), msgspec.json.encode(offsets))
