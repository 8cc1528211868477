"""One hook request, from bytes to reply. The runner, the inline mode and `replay` all come through here."""

import time
from typing import Any

from kibitzer import problems
from kibitzer.coach import modes, notices
from kibitzer.coach.coach import LiveCoach
from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.derive.rows import Listener
from kibitzer.engine.finding import Finding
from kibitzer.engine.message import PREFIX
from kibitzer.engine.setup import Setup, SetupFor
from kibitzer.engine.watchdog import OnStuck
from kibitzer.home import Home
from kibitzer.lessons.teacher import Teacher
from kibitzer.runner.observer import Observer
from kibitzer.runner.request import NotOurs, Request, journal_only, locate, read_request
from kibitzer.sources import events
from kibitzer.sources.raw import Raw
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store import live_sessions

# Less than this before the client gives up, and advice might be counted without being heard.
_REPLY_MARGIN_SECONDS = 0.1
_NOTABLE_BYTES = 4_000_000
_SHOWN_TO_THE_PERSON = (events.SESSION_START, events.PROMPT, events.BATCH, events.CALL, events.STOP)
_UNTRUSTED = (
    "This project has rules of its own in .kibitzer/, which do not run until you trust them. "
    "Read them, then run `kibitzer patterns trust`."
)


class RequestHandler:
    def __init__(self, home: Home, on_stuck: OnStuck, setup_for: SetupFor | None = None, stays: bool = False) -> None:
        """A handler that `stays` for more events does its slow work between them; any other waits for it."""
        self.coach = LiveCoach(home, on_stuck, setup_for, stays)
        self.observer = Observer(home, wait_for_sources=0 if stays else 1)
        self._stays = stays
        self._home = home
        self._projects = Projects(home)
        self._teacher = Teacher(home)
        self._listed: set[str] = set()
        self._ended: str | None = None

    def answer(self, header: dict[str, Any], body: bytes) -> bytes:
        """Never raises: the hook stays quiet, and `doctor` shows why."""
        try:
            if len(body) > _NOTABLE_BYTES:
                note = f"an event of {len(body) / 1e6:.1f} MB, of which only excerpts are kept"
                problems.record(self._home, "hook", note)
            if time.time() > (deadline := header.get("deadline", float("inf"))):
                # The client has timed out: store the event and skip the patterns.
                journal_only(self._home, header, body)
                return b""
            request = read_request(header, body)
            return request.host.encode(self.handle(request, deadline))
        except NotOurs:
            return b""
        except Exception as error:
            problems.record(self._home, "hook", error)
            return b""

    def handle(self, request: Request, deadline: float) -> Raw | None:
        event = request.event
        session = self.coach.session(event.session_id)
        if session.has_seen(event):
            return None
        locate(request, session.place, session.cwd)
        self._projects.assign(event.payload)
        setup = self.coach.setup(event.payload.project, event.payload.root)
        unreported = self.observer.add_facts(request, session, setup)
        is_new = session.timeline.started_at is None

        def is_in_time() -> bool:
            return time.time() < deadline - _REPLY_MARGIN_SECONDS

        if is_new and (mode := modes.for_next_session(self._home, event.payload.project or "", take=True)):
            event.payload.mode = mode
        said = [finding for each in (*unreported, event) for finding in self.coach.observe(session, each, is_in_time)]
        self._list_session(request, session)
        to_agent, to_person = _lines(said, "agent"), _lines(said, "person")
        if setup.settings["coach"]["show_advice"]:
            to_person += [_as_told(finding) for finding in said if finding.listener == "agent"]
        if event.origin == "api":
            return _for_the_api(said, to_agent, to_person)
        if is_in_time():
            to_agent += self._lesson(request, session, setup.settings)
            to_person += self._notices(request, setup)
        if not to_agent and not to_person:
            return None
        return request.host.reply(request.raw_event_name, "\n".join(to_agent) or None, "\n".join(to_person) or None)

    def _lesson(self, request: Request, session: Session, settings: Settings) -> list[str]:
        event = request.event
        teach = {events.PROMPT: self._teacher.prime, events.STOP: self._teacher.cue}.get(event.event_name)
        if not teach or not settings["lessons"]["enabled"] or request.is_headless:
            return []
        return [text] if (text := teach(session, settings, event)) else []

    def _notices(self, request: Request, setup: Setup) -> list[str]:
        """They wait for a person who is there to read them."""
        if request.event.event_name not in _SHOWN_TO_THE_PERSON or request.event.agent_id:
            return []
        lines = notices.take(self._home) if notices.are_waiting(self._home) and not request.is_headless else []
        if setup.untrusted and setup.settings["coach"]["enabled"]:
            key = f"untrusted {request.event.payload.project} {[path.name for path in setup.untrusted]}"
            if notices.is_new(self._home, key) and not request.is_headless and notices.once(self._home, key):
                lines.append(_UNTRUSTED)
        return [PREFIX + line.removeprefix(PREFIX) for line in lines]

    def finish(self) -> None:
        """What can wait until the reply has been sent."""
        try:
            self.coach.finish()
            if self._ended:
                self.coach.release(self._ended)
                self._listed.discard(self._ended)
                self._ended = None
        except Exception as error:
            problems.record(self._home, "hook", error)

    def use_idle_time(self) -> bool:
        """A short piece of work that makes a later hook quicker. True if there is more."""
        try:
            return self.coach.prepare_next()
        except Exception as error:
            problems.record(self._home, "hook", error)
            return False

    def _list_session(self, request: Request, session: Session) -> None:
        name = request.event.event_name
        if name in (events.SESSION_START, events.SESSION_END) or session.id not in self._listed:
            self._listed.add(session.id)
            live_sessions.note(self._home, request.event, request.host_pid)
            self._ended = session.id if name == events.SESSION_END else None
            if self._stays and not self._ended:
                self.coach.prepare_for(session)


def _lines(said: list[Finding], listener: Listener) -> list[str]:
    return list({finding.message: None for finding in said if finding.listener == listener})


def _as_told(finding: Finding) -> str:
    """One line for the person about what the agent was told."""
    first, *others = finding.message.removeprefix(PREFIX).split("\n")
    whom = "a subagent" if finding.agent_id else "the agent"
    return f"{PREFIX}Told {whom} ({finding.suggestion_type}): {first}" + (f" And {len(others)} more." if others else "")


def _for_the_api(said: list[Finding], to_agent: list[str], to_person: list[str]) -> Raw | None:
    """The fields of `api.Suggestion`."""
    if not said:
        return None
    first = min(said, key=lambda finding: finding.listener != "agent")
    return {
        "suggestion_type": first.suggestion_type,
        "message": "\n".join(to_agent or to_person),
        "listener": first.listener,
        "moment": first.moment,
        "for_person": "\n".join(to_person) or None,
    }
