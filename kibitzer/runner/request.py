"""What the client sent, as an event."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zlib import crc32

from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.sources.hosts.base import Arrival, Host
from kibitzer.sources.hosts.registry import HOSTS, host_of_payload, parse_payload
from kibitzer.sources.raw import Environment, Raw, text
from kibitzer.sources.workspace.project import Place, find_place
from kibitzer.store import journal

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Request:
    event: Event
    host: Host
    raw_event_name: str
    environment: Environment
    host_pid: str
    raw: Raw

    @cached_property
    def transcripts(self) -> list[Path]:
        return self.host.transcripts(self.raw, self.event)

    @property
    def is_headless(self) -> bool:
        return self.host.is_headless(text(self.raw, "transcript_path", 4000), self.environment, self.host_pid)


class NotOurs(KibitzerError):
    """An event of another agent, which runs the hooks that were registered for Claude Code."""


def read_request(header: dict[str, Any], body: bytes) -> Request:
    options, environment = header["options"], header["environment"]
    raw = parse_payload(body)
    if options.get("host", "claude") not in HOSTS:
        raise KibitzerError(unknown_name("host", options["host"], HOSTS))
    if not (host := host_of_payload(raw, options.get("host"))):
        raise NotOurs("an event that Cursor or Copilot CLI sent to Claude Code's hooks")
    raw = host.in_common_form(raw, environment)
    pid = (host.name == "claude" and environment.get("CLAUDE_PID")) or options.get("pid", "")
    arrival = Arrival(
        event_id=header["id"],
        received_at=_EPOCH + timedelta(microseconds=header["time"]),
        origin=" ".join(filter(None, (options.get("via", "hook"), options.get("calls")))),
        batched={"batch": True, "each": False}.get(options.get("calls")),
        host_pid=pid,
    )
    event = host.event(raw, arrival)
    event.content_hash = crc32(body)
    return Request(event, host, str(raw["hook_event_name"]), environment, pid, raw)


def locate(request: Request, so_far: Place | None = None, last_cwd: str | None = None) -> None:
    """Record the event's project. It is looked for again when the agent has moved."""
    payload = request.event.payload
    if not so_far and (started_in := request.environment.get("CLAUDE_PROJECT_DIR")) and payload.cwd:
        so_far = find_place(started_in) if payload.cwd.startswith(started_in) else None
    if place := find_place(payload.cwd, so_far) if payload.cwd and (payload.cwd != last_cwd or not so_far) else so_far:
        payload.project, payload.root = place


def journal_only(home: Home, header: dict[str, Any], body: bytes) -> None:
    """Keep an event that no coach will see in time."""
    try:
        request = read_request(header, body)
    except NotOurs:
        return
    home.prepare()
    path = journal.journal_path(home, request.event.session_id)
    if not path.exists():
        locate(request)
    journal.append(path, request.event)
