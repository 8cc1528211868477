"""The projects whose own patterns may run."""

from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home


def _trusted(home: Home) -> set[str]:
    try:
        return msgspec.json.decode(files.read_text(home.trusted), type=set[str]) if home.trusted.exists() else set()
    except msgspec.DecodeError as error:
        raise KibitzerError(f"{home.trusted}: {error}; delete it and trust your projects again") from None


def is_trusted(home: Home, project: str) -> bool:
    return str(Path(project).resolve()) in _trusted(home)


def set_trust(home: Home, project: str, trusted: bool) -> None:
    home.prepare()
    this = {str(Path(project).resolve())}
    projects = _trusted(home) | this if trusted else _trusted(home) - this
    files.replace(home.trusted, msgspec.json.encode(sorted(projects)))
