"""The two hooks of a lesson. The prompt hook only peeks; the stop hook owns the counter."""

from datetime import datetime
from typing import Any

import msgspec

from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.home import Home
from kibitzer.lessons import notebook, pacing, topics
from kibitzer.lessons.selection import Choice, Selector
from kibitzer.sources.events import Event
from kibitzer.store import lesson_log
from kibitzer.store.lesson_log import LessonLog

NOTEBOOK_EVERY = 10
# Priming costs the model a look at the briefing, so it ends while stops keep finding nothing to teach.
_MAX_FRUITLESS = 3
_DUE = "[kibitzer] The user has lessons switched on, and one is due"
_HOW = (
    "The MCP resource kibitzer://briefing has the details. A lesson is one short card, saved with log_lesson and "
    "written once as the end of the reply; skip_lesson declines it."
)


class Teacher:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._selector = Selector(home)

    def prime(self, session: Session, settings: Settings, prompt: Event) -> str | None:
        pace = pacing.read(self._home, settings, session.id)
        if prompt.agent_id or why_it_does_not_count(session) or pace.turns + 1 < pace.due_at(settings):
            return None
        log = lesson_log.read(self._home)
        if pace.fruitless >= _MAX_FRUITLESS or pacing.limit_reached(log, settings, prompt.received_at):
            return None
        return f"{_DUE} once this task is done. {_HOW}{_checkpoint(log)}"

    def cue(self, session: Session, settings: Settings, stop: Event) -> str | None:
        if stop.agent_id:
            return None
        pace = pacing.read(self._home, settings, session.id)
        text = None
        # A stop that a hook forced neither counts nor cues, so there can be no loop.
        if not (pace.resolved or stop.payload.details.get("stop_hook_active") or why_it_does_not_count(session)):
            pace.turns += 1
            if pace.turns >= pace.due_at(settings):
                text = self._cue_if_possible(session, settings, pace, stop.received_at)
        pace.resolved = False
        pacing.write(self._home, settings, session.id, pace)
        return text

    def _cue_if_possible(self, session: Session, settings: Settings, pace: pacing.Pace, now: datetime) -> str | None:
        log = lesson_log.read(self._home)
        if pacing.limit_reached(log, settings, now):
            return None
        if not (choice := self.choose(session, settings, log, now)):
            pace.fruitless += 1
            return None
        pace.cued_at, pace.fruitless = pace.turns, 0
        return f"{_DUE}: {choice.topic}, at {choice.level} level ({choice.reason}). {_HOW}{_checkpoint(log)}"

    def choose(self, session: Session, settings: Settings, log: LessonLog, now: datetime) -> Choice | None:
        return self._selector.choose(session, settings, log, now)

    def briefing(self, session: Session | None, settings: Settings, now: datetime) -> dict[str, Any]:
        log = lesson_log.read(self._home)
        limit = pacing.limit_reached(log, settings, now)
        choice = self.choose(session, settings, log, now) if session and not limit else None
        # Another person's words stay out of the model's context, even as the name of a topic.
        known = topics.names(settings)
        taught = [lesson for lesson in log.lessons if lesson.shared_by is None or lesson.topic in known]
        return {
            "onboarded": bool(log.profile),
            "limit": limit or "a lesson may be taught",
            "lesson": choice and msgspec.structs.asdict(choice),
            "update_notebook": bool(_checkpoint(log)),
            "taught_topics": sorted({lesson.topic for lesson in taught}),
            "taught": [
                f"{lesson.lesson_id} {lesson.topic}: {'(shared)' if lesson.shared_by else lesson.title}"
                for lesson in taught
                if lesson is taught[-1] or (choice and lesson.topic == choice.topic)
            ][-20:],
            "profile": log.profile,
            "notebook_path": str(notebook.path(self._home)),
            "notebook": notebook.read(self._home)[:4000],
        }

    def outlook(self, session: Session | None, settings: Settings, now: datetime) -> str:
        """Why the next stop will or will not cue."""
        if not settings["lessons"]["enabled"]:
            return "No cue: lessons are off. `kibitzer init --lessons` switches them on."
        log = lesson_log.read(self._home)
        if limit := pacing.limit_reached(log, settings, now):
            return f"No cue: {limit}. Turns go on counting."
        if session is None:
            return f"No cue: no session is running here. One is due after {settings['lessons']['nudge_every']} turns."
        if reason := why_it_does_not_count(session):
            return f"No cue: {reason}."
        pace = pacing.read(self._home, settings, session.id)
        if pace.resolved or pace.turns + 1 < pace.due_at(settings):
            return f"No cue: {pace.turns} turns are counted, and a lesson is due at {pace.due_at(settings)}."
        if choice := self.choose(session, settings, log, now):
            lesson = f"{choice.topic}, at {choice.level} level ({choice.reason})"
            return f"The next stop will cue, if the session is interactive. The latest turn suggests {lesson}."
        return "A lesson is due, but the latest turn has nothing new to teach. The next stop cues if its turn does."


def why_it_does_not_count(session: Session) -> str | None:
    timeline = session.timeline
    if "kibitzer" not in timeline.workspace.servers:
        return "the session lacks Kibitzer's MCP server; start a new one after `kibitzer init --lessons` here"
    if timeline.thread(None).permission_mode == "plan":
        return "turns in plan mode do not count"
    return "the latest turn was machine-made, and does not count" if timeline.turn_is_machine_made else None


def _checkpoint(log: LessonLog) -> str:
    own = sum(lesson.shared_by is None for lesson in log.lessons)
    is_tenth = (own + 1) % NOTEBOOK_EVERY == 0
    return " This is a tenth lesson, so the notebook named in the briefing is due an update too." * is_tenth
