"""Patterns that have gone quiet for a model, since a holdout showed that they gain nothing there."""

from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home


class NoGain(msgspec.Struct):
    pattern: str
    version: int
    model: str
    said: int
    withheld: int

    @property
    def key(self) -> tuple[str, int, str]:
        return self.pattern, self.version, self.model

    @property
    def notice(self) -> str:
        return (
            f"[kibitzer] {self.pattern} has gone quiet for {self.model or 'models with no name'}: {self.said} threads "
            f"that heard it did no better than {self.withheld} that did not. "
            f"`kibitzer mute --undo {self.pattern}` switches it back on."
        )


def no_gains_path(home: Home) -> Path:
    return home.data / "no-gain.json"


def read_no_gains(home: Home) -> list[NoGain]:
    path = no_gains_path(home)
    try:
        return msgspec.json.decode(files.read_text(path), type=list[NoGain]) if files.stamp(path) else []
    except msgspec.DecodeError as error:
        raise KibitzerError(f"{path}: {error}; delete it, and it is made again") from None


def write_no_gains(home: Home, found: list[NoGain]) -> None:
    """Only if the list has changed, since every setup is then read again."""
    content = msgspec.json.encode(found)
    if content != (no_gains_path(home).read_bytes() if no_gains_path(home).exists() else b"[]"):
        files.replace(no_gains_path(home), content)
