"""Switching modes. A switch is an event, so that backtests see it."""

import uuid
from datetime import UTC, datetime
from pathlib import Path

from kibitzer import files
from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home, digest
from kibitzer.sources import events
from kibitzer.sources.events import Event, Payload
from kibitzer.sources.redact import excerpt
from kibitzer.sources.workspace.projects import Projects


def known_mode(settings: Settings, name: str) -> str:
    if (mode := name.strip().lower()) not in settings["modes"]:
        raise KibitzerError(unknown_name("mode", name[:60], settings["modes"]))
    return mode


def switch(session: Session, mode: str, by: str, reason: str = "", at: datetime | None = None) -> None:
    payload = Payload(mode=mode, source=by, details={"reason": excerpt(reason, 200)})
    when = at or datetime.now(UTC)
    session.record(Event(uuid.uuid4().hex, session.id, None, events.MODE_CHANGE, when, session.host, by, payload))


def set_for_next_session(home: Home, project: str, mode: str) -> None:
    home.prepare()
    files.replace(_note(home, project), mode.encode())


def for_next_session(home: Home, project: str, take: bool = False) -> str | None:
    path = _note(home, project)
    mode = path.read_text() if path.exists() else None
    if take:
        path.unlink(missing_ok=True)
    return mode


def _note(home: Home, project: str) -> Path:
    return home.run / f"next-mode-{digest(Projects(home).of(project))}"
