"""What `ratchet --apply` has changed.

Projects and lines are kept as digests, so the log holds no session text, and a deleted line stays deleted after
`forget`.
"""

from collections.abc import Collection
from datetime import datetime

import msgspec
from msgspec import Struct

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest


class Change(Struct, frozen=True, omit_defaults=True):
    project: str  # a digest of one of its folders
    topic: str  # a digest of the trouble that it is meant to end
    made_at: datetime
    file: str  # from the project's root
    line: str | None = None  # a digest; None for a setting
    is_removal: bool = False


class ChangeLog:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._path = home.data / "ratchet.json"
        self._changes = self._read()

    def of(self, folders: Collection[str]) -> list[Change]:
        """Those of the project with these folders, oldest first."""
        projects = set(map(digest, folders))
        return [change for change in self._changes if change.project in projects]

    def update(self, made: Collection[Change], undone: Collection[Change]) -> None:
        self._home.prepare()
        with files.locked(self._home.run / "ratchet.lock", -1):
            self._changes = [*(change for change in self._read() if change not in undone), *made]
            files.replace(self._path, msgspec.json.encode(self._changes))

    def _read(self) -> list[Change]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[Change]) if self._path.exists() else []
        except msgspec.DecodeError as error:
            raise KibitzerError(f"{self._path}: {error}. Delete it to start the ratchet's record again") from None
