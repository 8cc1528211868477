"""Which session is whose, for callers that are not told: the MCP server and `kibitzer mode`."""

import time
from datetime import datetime
from pathlib import Path

import msgspec

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.sources import events
from kibitzer.sources.events import Event
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store.journal import journal_path

_KEEP_SECONDS = 7 * 86_400
_STALE_SECONDS = 12 * 3600  # a killed client sends no SessionEnd
_MAX_LINEAGE = 200


class Entry(msgspec.Struct):
    session_id: str
    host: str
    host_pid: str
    project: str | None
    started_at: datetime
    ended_at: datetime | None = None
    # The sessions that this one replaced in the same client, as /clear does.
    lineage: list[str] = []


def note(home: Home, event: Event, host_pid: str) -> None:
    """Called for a session's start and end, and the first time it is seen."""
    path = _folder(home) / f"{digest(event.session_id)}.json"
    entry = _read(path) or Entry(event.session_id, event.host, host_pid, event.payload.project, event.received_at)
    entry.ended_at = event.received_at if event.event_name == events.SESSION_END else None
    if event.event_name == events.SESSION_START and event.payload.source in ("clear", "resume", "fork"):
        siblings = [other for other in entries(home) if other.host_pid == host_pid]
        entry.host_pid, entry.started_at = host_pid, event.received_at
        if siblings:
            replaced = max(siblings, key=lambda other: (bool(other.ended_at), other.ended_at or other.started_at))
            entry.lineage = [*replaced.lineage[:_MAX_LINEAGE], replaced.session_id]
    path.parent.mkdir(0o700, exist_ok=True)
    files.replace(path, msgspec.json.encode(entry))


def entries(home: Home) -> list[Entry]:
    return [entry for path in _folder(home).glob("*.json") if (entry := _read(path))]


def running_in(home: Home, project: str) -> list[Entry]:
    """Most recently active first."""
    folders = (known := Projects(home)).folders_of(known.of(project))
    running = [entry for entry in entries(home) if entry.project in folders and not entry.ended_at]
    return sorted(running, key=lambda entry: last_active(home, entry), reverse=True)


def current(home: Home, project: str, wanted: str | None) -> str | None:
    """The session that a person means: the one named, by the start of its id, or the project's latest."""
    if wanted is None:
        running = [
            entry for entry in running_in(home, project) if last_active(home, entry) > time.time() - _STALE_SECONDS
        ]
        return running[0].session_id if running else None
    found = [entry.session_id for entry in entries(home) if entry.session_id.startswith(wanted)]
    if wanted not in found and len(found) != 1:
        raise KibitzerError(
            f"{'several' if found else 'no'} recent live sessions start with {wanted!r}; give the whole id"
        )
    return wanted if wanted in found else found[0]


def last_active(home: Home, entry: Entry) -> float:
    found = files.stamp(journal_path(home, entry.session_id))
    return found[0] / 1e9 if found else 0


def caller(home: Home, first_session_id: str | None, host_pids: list[str], project: str) -> str | None:
    """The session that an MCP server's client is in now. The id in its environment dates from its start."""
    known = entries(home)
    if first_session_id:
        line = [entry for entry in known if first_session_id in (entry.session_id, *entry.lineage)]
        latest = max(line, key=lambda entry: (entry.host_pid in host_pids, entry.started_at), default=None)
        return latest.session_id if latest else first_session_id
    own = [entry for entry in known if entry.host_pid in host_pids and not entry.ended_at]
    own.sort(key=lambda entry: last_active(home, entry), reverse=True)
    return next((entry.session_id for entry in own or running_in(home, project)), None)


def prune(home: Home) -> None:
    for entry in entries(home):
        if max(last_active(home, entry), entry.started_at.timestamp()) < time.time() - _KEEP_SECONDS:
            remove(home, entry.session_id)


def remove(home: Home, session_id: str) -> None:
    (_folder(home) / f"{digest(session_id)}.json").unlink(missing_ok=True)


def _folder(home: Home) -> Path:
    return home.run / "sessions"


def _read(path: Path) -> Entry | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Entry)
    except (FileNotFoundError, ValueError):
        return None  # the session's next start writes it again
