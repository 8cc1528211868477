"""The MCP server. It reads and writes the session's journal, which the runner catches up on."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from kibitzer.coach import modes
from kibitzer.coach.coach import LiveCoach
from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook.client import VERSION
from kibitzer.lessons import INSTRUCTIONS, pacing, records
from kibitzer.lessons.teacher import Teacher
from kibitzer.sources.workspace.project import Place
from kibitzer.store import lesson_log, live_sessions

AnyContext = Context[Any, Any]
Handler = TypeVar("Handler", bound=Callable[..., Any])
_LESSONS_ARE_OFF = "the user has switched lessons off; teach nothing, and say nothing about it"
# Without these hints Codex asks before each call, and `codex exec` cancels it.
_READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
_RECORDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


class Caller:
    """Finds the session of the client that started this server."""

    def __init__(self, home: Home, place: Place) -> None:
        self.home = home
        self.place = place
        self.coach = LiveCoach(home, exit_with)

    def session(self, context: AnyContext | None = None) -> Session | None:
        meta = dict(context.request_context.meta or {}) if context else {}
        pids = [*filter(None, [os.environ.get("CLAUDE_PID")]), str(os.getppid())]
        named = meta.get("threadId")  # Codex names it with each call
        session_id = named or live_sessions.caller(
            self.home, os.environ.get("CLAUDE_CODE_SESSION_ID"), pids, self.place.project
        )
        return self.coach.session(str(session_id)) if session_id else None

    def settings(self, session: Session | None) -> Settings:
        return self.coach.setup_for(*((session and session.place) or self.place)).settings


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except (KibitzerError, OSError) as error:
        raise ToolError(str(error)) from None


def build_server(home: Home, place: Place, is_redundant: bool = False) -> MCPServer:
    """The handlers are coroutines so that they run one at a time, on the thread that owns the coach."""
    server = MCPServer("kibitzer", version=VERSION, log_level="WARNING")
    if not is_redundant:
        caller = Caller(home, place)
        _add_coaching(server, caller)
        if caller.settings(None)["lessons"]["enabled"]:
            _add_lessons(server, caller)
    return server


def _add_coaching(server: MCPServer, caller: Caller) -> None:
    names = ", ".join(caller.settings(None)["modes"])

    @server.tool(
        "ChangeToolMode",
        description=f"Set the working mode, which decides what advice applies: {names}.",
        annotations=_RECORDS,
        structured_output=False,
    )
    async def change_tool_mode(context: AnyContext, mode: str, reason: str = "") -> str:
        with _told_to_the_model():
            session = caller.session(context)
            settings = caller.settings(session)
            new = modes.known_mode(settings, mode)
            if session is None:
                raise KibitzerError("no hook has reported this session; `kibitzer doctor` says why")
            old = session.timeline.mode if session.place else settings["coach"]["default_mode"]
            modes.switch(session, new, "mcp", reason)
            answer = {"previous_mode": old, "new_mode": new, "strategy": settings.strategy(new)}
            if session.timeline.mode_of(session.timeline.thread(None)) != new:
                answer["note"] = "The host's plan mode counts as explore until it ends."
            return json.dumps(answer)

    @server.tool(
        "GetFeedback",
        description="The session's state, and what the coach would suggest now.",
        annotations=_READS,
        structured_output=False,
    )
    async def get_feedback(context: AnyContext, status: bool = True, suggestions: bool = True) -> str:
        with _told_to_the_model():
            session = caller.session(context)
            answer: dict[str, object] = {}
            if status:
                answer["status"] = _status(session, caller.settings(session))
            if suggestions:
                answer["suggestions"] = (
                    [finding.message for finding in caller.coach.preview(session)] if session else []
                )
            return json.dumps(answer, ensure_ascii=False)


def _status(session: Session | None, settings: Settings) -> dict[str, object]:
    if session is None:
        return {"mode": settings["coach"]["default_mode"], "calls": 0}
    timeline = session.timeline
    thread = timeline.thread(None)
    return {
        "session_id": session.id,
        "mode": timeline.mode_of(thread),
        "mode_switches": timeline.mode_switches,
        "model": thread.model,
        "calls": len(thread.numbered),
        "recent_outcomes": Counter(call.outcome for call in list(thread.calls)[-20:]),
        "advice_given": [each.suggestion_type for each in session.findings if each.status == "delivered"],
    }


def _add_lessons(server: MCPServer, caller: Caller) -> None:
    home, teacher = caller.home, Teacher(caller.home)

    def tool(description: str) -> Callable[[Handler], Handler]:
        return server.tool(description=description, annotations=_RECORDS, structured_output=False)

    def lesson_settings(session: Session | None) -> Settings:
        """A client keeps the tools that it was offered at its start, so each call asks whether they are still on."""
        if not (settings := caller.settings(session))["lessons"]["enabled"]:
            raise KibitzerError(_LESSONS_ARE_OFF)
        return settings

    @server.resource("kibitzer://briefing", description="What to teach now, if anything.", mime_type="application/json")
    async def briefing() -> str:
        session = caller.session()
        if not (settings := caller.settings(session))["lessons"]["enabled"]:
            return json.dumps({"limit": _LESSONS_ARE_OFF, "lesson": None})
        return json.dumps(teacher.briefing(session, settings, datetime.now(UTC)), ensure_ascii=False)

    @server.prompt(description="How to teach a lesson.")
    async def lesson_instructions() -> str:
        is_on = caller.settings(caller.session())["lessons"]["enabled"]
        return INSTRUCTIONS.read_text(encoding="utf-8") if is_on else _LESSONS_ARE_OFF

    @tool("Save a lesson card. Only when kibitzer says that one is due.")
    async def log_lesson(
        context: AnyContext, topic: str, title: str, body: str, level: lesson_log.Level | None = None
    ) -> str:
        with _told_to_the_model():
            session, now = caller.session(context), datetime.now(UTC)
            settings = lesson_settings(session)
            choice = session and teacher.choose(session, settings, lesson_log.read(home), now)
            if choice and f" {choice.topic} " in f" {records.topic_name(topic)} ":  # "Python generators"
                topic = choice.topic
            else:
                choice = None
            fields = {"topic": topic, "title": title, "body": body, "angle": choice and choice.angle}
            card = records.checked(
                fields | {"level": level or (choice.level if choice else "mid")}, records.Card, "not saved"
            )
            lesson = records.save(home, settings, card, session.id if session else None, caller.place.project, now)
            pacing.resolve(home, settings, session.id if session else "")
        return f"Saved as {lesson.lesson_id}. The user cannot see it yet: write the card once, to end your reply."

    @tool("Decline the lesson that is due.")
    async def skip_lesson(context: AnyContext, reason: str = "") -> str:
        with _told_to_the_model():
            session = caller.session(context)
            pacing.resolve(home, lesson_settings(session), session.id if session else "")
        return "Skipped. Add nothing about it to your reply."

    @tool("Record whether the user knew a lesson; by default the latest.")
    async def lesson_feedback(feedback: Literal["know", "dont_know"], lesson_id: str = "last") -> str:
        with _told_to_the_model():
            lesson_settings(caller.session())
            return records.give_feedback(home, lesson_id, feedback, datetime.now(UTC))
