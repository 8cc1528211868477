"""One hook request, from bytes to reply. The runner, the inline mode and `replay` all come through here."""

import time
from typing import Any

import msgspec

from kibitzer import problems
from kibitzer.coach import modes, roster
from kibitzer.coach.coach import Coach
from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.events import model
from kibitzer.home import Home
from kibitzer.hosts.base import Raw
from kibitzer.lessons.teacher import Teacher
from kibitzer.patterns.setup import SetupFor
from kibitzer.patterns.watchdog import OnStuck
from kibitzer.runner.observer import Observer
from kibitzer.runner.request import Request, journal_only, locate, read_request

# Less than this before the client gives up, and advice might be counted without being heard.
_REPLY_MARGIN_SECONDS = 0.1
_NOTABLE_BYTES = 4_000_000


class Desk:
    def __init__(self, home: Home, on_stuck: OnStuck, setup_for: SetupFor | None = None, stays: bool = False) -> None:
        """A desk that `stays` for more events does its slow work between them; any other waits for it."""
        self.coach = Coach(home, on_stuck, setup_for)
        self.observer = Observer(home, wait_for_sources=0 if stays else 1)
        self._stays = stays
        self._home = home
        self._teacher = Teacher(home)
        self._on_roster: set[str] = set()
        self._ended: str | None = None

    def answer(self, header: dict[str, Any], body: bytes) -> bytes:
        """Never raises: the hook stays quiet, and `doctor` shows why."""
        try:
            if len(body) > _NOTABLE_BYTES:
                note = f"an event of {len(body) / 1e6:.1f} MB, of which only excerpts are kept"
                problems.record(self._home, "hook", note)
            if time.time() > (deadline := header.get("deadline", float("inf"))):
                journal_only(self._home, header, body)  # nobody waits any more, and others do
                return b""
            reply = self.handle(read_request(header, body), deadline)
            return msgspec.json.encode(reply) + b"\n" if reply else b""
        except Exception as error:
            problems.record(self._home, "hook", error)
            return b""

    def handle(self, request: Request, deadline: float) -> Raw | None:
        event = request.event
        session = self.coach.session(event.session_id)
        if session.has_seen(event):
            return None
        locate(request, session.place, session.cwd)
        setup = self.coach.setup(event.payload.project, event.payload.root)
        self.observer.add_facts(request, session, setup)
        is_new = session.timeline.started_at is None

        def is_in_time() -> bool:
            return time.time() < deadline - _REPLY_MARGIN_SECONDS

        if is_new and (mode := modes.for_next_session(self._home, event.payload.project or "", take=True)):
            event.payload.mode = mode
        finding = self.coach.observe(session, event, is_in_time)
        self._keep_roster(request, session)
        if event.origin == "api":
            return None if not finding else {"suggestion_type": finding.suggestion_type, "message": finding.message}
        if finding:
            return request.host.reply(request.raw_event_name, finding.message)
        if event.event_name in (model.PROMPT, model.STOP) and setup.settings["lessons"]["enabled"] and is_in_time():
            return self._teach(request, session, setup.settings)
        return None

    def _teach(self, request: Request, session: Session, settings: Settings) -> Raw | None:
        host, event = request.host, request.event
        if host.is_headless(request.transcript, request.environment, request.host_pid):
            return None
        if event.event_name == model.PROMPT:
            text = self._teacher.prime(session, settings, event)
            return host.reply(request.raw_event_name, text) if text else None
        text = self._teacher.cue(session, settings, event)
        return host.continuation(text) if text else None

    def finish(self) -> None:
        """What can wait until the reply has been sent."""
        try:
            self.coach.finish()
            if self._ended:
                self.coach.release(self._ended)
                self._on_roster.discard(self._ended)
                self._ended = None
        except Exception as error:
            problems.record(self._home, "hook", error)

    def _keep_roster(self, request: Request, session: Session) -> None:
        name = request.event.event_name
        if name in (model.SESSION_START, model.SESSION_END) or session.id not in self._on_roster:
            self._on_roster.add(session.id)
            roster.note(self._home, request.event, request.host_pid)
            self._ended = session.id if name == model.SESSION_END else None
            if self._stays and not self._ended:
                self.coach.prepare_for(session)
