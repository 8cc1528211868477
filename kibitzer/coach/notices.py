"""Lines for the person that are no pattern's advice. Each is shown once."""

from pathlib import Path

from kibitzer import files
from kibitzer.home import Home, digest


def once(home: Home, key: str) -> bool:
    """True the first time that any process asks about a key."""
    marker = _marker(home, key)
    marker.parent.mkdir(0o700, parents=True, exist_ok=True)
    try:
        marker.touch(0o600, exist_ok=False)
    except FileExistsError:
        return False
    return True


def is_new(home: Home, key: str) -> bool:
    return not files.stamp(_marker(home, key))


def leave(home: Home, key: str, line: str) -> None:
    """For the next hook that a person is watching."""
    if once(home, key):
        files.append(_waiting(home), " ".join(line.split()).encode(errors="replace") + b"\n")


def are_waiting(home: Home) -> bool:
    return files.stamp(_waiting(home)) is not None


def take(home: Home) -> list[str]:
    taken = _waiting(home).with_suffix(".taken")
    try:
        _waiting(home).replace(taken)  # a line that is left meanwhile starts a new file
    except FileNotFoundError:
        return []
    lines = taken.read_text(encoding="utf-8").splitlines()
    taken.unlink()
    return lines


def _marker(home: Home, key: str) -> Path:
    return home.data / "notices" / digest(key)


def _waiting(home: Home) -> Path:
    return home.data / "notices" / "waiting.txt"
