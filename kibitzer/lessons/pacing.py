"""How many turns have passed since the last lesson, and the limit on lessons."""

from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from kibitzer import files, problems
from kibitzer.config.settings import Settings
from kibitzer.home import Home, digest
from kibitzer.store.lesson_log import LessonLog

RETRY_AFTER_STOPS = 3


class Pace(msgspec.Struct):
    turns: int = 0
    cued_at: int | None = None  # the turn of a cue that is still unresolved
    resolved: bool = False  # in the turn under way, which then does not count
    fruitless: int = 0  # due stops running with nothing to teach

    def due_at(self, settings: Settings) -> int:
        every = int(settings["lessons"]["nudge_every"])
        return every if self.cued_at is None else self.cued_at + min(RETRY_AFTER_STOPS, every)


def read(home: Home, settings: Settings, session_id: str) -> Pace:
    path = _path(home, settings, session_id)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pace) if path.exists() else Pace()
    except msgspec.DecodeError as error:
        problems.record(home, "lessons", f"{path}: {error}; the count starts again")
        return Pace()


def write(home: Home, settings: Settings, session_id: str, pace: Pace) -> None:
    files.replace(_path(home, settings, session_id), msgspec.json.encode(pace))


def resolve(home: Home, settings: Settings, session_id: str) -> None:
    """A lesson was logged or skipped."""
    write(home, settings, session_id, Pace(resolved=True))


def limit_reached(log: LessonLog, settings: Settings, now: datetime) -> str | None:
    """Why no lesson may be taught now. Shared lessons cost nothing, and do not count."""
    rules = settings["lessons"]
    # One dated by a clock that was far ahead must not block lessons until then.
    horizon = now + timedelta(days=1)
    times = [lesson.taught_at for lesson in log.lessons if lesson.shared_by is None and lesson.taught_at < horizon]
    if sum(now - time < timedelta(days=1) for time in times) >= rules["max_per_day"]:
        return f"the limit of {rules['max_per_day']} lessons in 24 hours is reached"
    if times and (wait := max(times) + timedelta(minutes=rules["min_gap_minutes"]) - now) > timedelta(0):
        return f"lessons are {rules['min_gap_minutes']} minutes apart, and {wait // timedelta(minutes=1) + 1} remain"
    return None


def _path(home: Home, settings: Settings, session_id: str) -> Path:
    key = "global" if settings["lessons"]["nudge_scope"] == "global" else digest(session_id)
    return home.run / f"pace-{key}.json"
