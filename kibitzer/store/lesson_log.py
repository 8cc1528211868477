"""Lessons and the profile. They are one small document, so that a locked store never delays a lesson."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from kibitzer import files
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest

if TYPE_CHECKING:
    from kibitzer.tables import Connection

FORMAT = 1
MAX_LOG_BYTES = 50_000_000
Level = Literal["junior", "mid", "senior", "cutting-edge"]
Feedback = Literal["know", "dont_know"]


class Lesson(Struct):
    lesson_id: str
    topic: str
    level: Level
    title: str
    body: str
    taught_at: Annotated[datetime, Meta(tz=True)]
    angle: str | None = None
    session_id: str | None = None
    project: str | None = None
    feedback: Feedback | None = None
    feedback_at: datetime | None = None
    starred: bool = False
    shared_by: str | None = None
    confidence_moved: int = 0  # by its feedback, so that changing one's mind can undo it


class LessonLog(Struct):
    format: int
    profile: dict[str, Annotated[int, Meta(ge=0, le=10)]] = {}
    lessons: list[Lesson] = []
    # The profile as history last suggested it. Where the two differ, the person's word stands.
    inferred: dict[str, int] = {}


def log_path(home: Home) -> Path:
    return home.lessons / "log.json"


def revision(home: Home) -> int:
    found = files.stamp(log_path(home))
    return int(digest(found)[:15], 16) if found else 0


def read(home: Home) -> LessonLog:
    path = log_path(home)
    try:
        log = (
            msgspec.json.decode(files.read_text(path, MAX_LOG_BYTES), type=LessonLog)
            if path.exists()
            else LessonLog(FORMAT)
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise KibitzerError(f"{path}: {error}. Fix it, or move it aside and run `kibitzer lessons restore`") from None
    require_known_format(path, log.format)
    return log


def require_known_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise KibitzerError(f"{path} was written by a newer Kibitzer; upgrade Kibitzer")


@contextmanager
def changing(home: Home) -> Iterator[LessonLog]:
    """Read, change and write under a lock, so that limits hold between sessions."""
    home.prepare()
    home.lessons.mkdir(0o700, exist_ok=True)
    with files.locked(home.run / "lessons.lock", seconds=10):
        log = read(home)
        yield log
        files.replace(log_path(home), msgspec.json.encode(log))


def copy_to(connection: "Connection", log: LessonLog) -> None:
    from kibitzer import tables  # DuckDB is slow to import, and reading the log does without it

    connection.execute("DELETE FROM lessons; DELETE FROM lesson_profile")
    tables.insert(connection, "lessons", log.lessons)
    profile = [{"topic": topic, "confidence": confidence} for topic, confidence in log.profile.items()]
    tables.insert(connection, "lesson_profile", profile)
