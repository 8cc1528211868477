"""Changes to the lesson log: saving, feedback, sharing, backup."""

import re
import unicodedata
import uuid
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from kibitzer import files
from kibitzer.config.settings import Settings
from kibitzer.errors import KibitzerError
from kibitzer.events.redact import redact, well_formed
from kibitzer.home import Home, digest
from kibitzer.hosts.documents import read_document
from kibitzer.lessons import notebook, pacing
from kibitzer.store import lesson_log
from kibitzer.store.lesson_log import FORMAT, Feedback, Lesson, LessonLog, Level

MAX_SHARED_BYTES = 100_000
_TOPIC = re.compile(r"[a-z0-9][a-z0-9+#._ -]{0,39}")
_PRIVATE_PATH = re.compile(r"(?:~|/(?:home|Users)/[^/\s]+|/root|[A-Z]:\\Users\\[^\\\s]+)[/\\][^\s`'\")]*")

Document = TypeVar("Document")


class Card(Struct):
    topic: str
    level: Level
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    body: Annotated[str, Meta(min_length=1, max_length=8000)]
    angle: Annotated[str, Meta(max_length=100)] | None = None


class SharedLesson(Card, kw_only=True):
    kibitzer_lesson: int
    shared_by: Annotated[str, Meta(min_length=1, max_length=100)]


class Backup(Struct):
    kibitzer_backup: int
    log: LessonLog
    notebook: str


def topic_name(given: str) -> str:
    """A topic goes into the model's context, so it is a name and not a sentence."""
    topic = " ".join(given.lower().split())
    if not _TOPIC.fullmatch(topic) or topic.count(" ") > 2:
        raise KibitzerError(f"{given[:50]!r} is no topic; use up to three words of letters, digits and + # . _ -")
    return topic


def checked(fields: dict[str, Any], kind: type[Document], source: object) -> Document:
    plain = {key.lower(): well_formed(value) if isinstance(value, str) else value for key, value in fields.items()}
    if isinstance(plain.get("level"), str):
        plain["level"] = plain["level"].strip().lower()
    try:
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        raise KibitzerError(f"{source}: {error}") from None


def save(
    home: Home, settings: Settings, card: Card, session_id: str | None, project: str | None, now: datetime
) -> Lesson:
    lesson = _lesson(uuid.uuid4().hex[:8], card, now)
    lesson.session_id, lesson.project = session_id, project
    with lesson_log.changing(home) as log:
        if limit := pacing.limit_reached(log, settings, now):
            raise KibitzerError(f"not saved: {limit}. Write no card")
        log.lessons.append(lesson)
    return lesson


def _lesson(lesson_id: str, card: Card, now: datetime) -> Lesson:
    title = redact(" ".join(card.title.split()))
    return Lesson(
        lesson_id,
        topic_name(card.topic),
        card.level,
        title,
        redact(card.body),
        now,
        card.angle or title.lower()[:100],
    )


def find(log: LessonLog, lesson_id: str | None) -> Lesson:
    """By the start of its id; with none, the latest."""
    wanted = (lesson_id or "last").strip().lower()
    found = (
        log.lessons[-1:] if wanted == "last" else [each for each in log.lessons if each.lesson_id.startswith(wanted)]
    )
    if len(found) != 1:
        raise KibitzerError(
            f"{'several lessons match' if found else 'no lesson matches'} {wanted!r}; see `kibitzer lessons list`"
        )
    return found[0]


def give_feedback(home: Home, lesson_id: str | None, feedback: Feedback, now: datetime) -> str:
    """A lesson moves its topic's confidence by one, once. A change of mind undoes the earlier move."""
    with lesson_log.changing(home) as log:
        lesson = find(log, lesson_id)
        if lesson.feedback != feedback:
            before = log.profile.get(lesson.topic, 3) - lesson.confidence_moved
            log.profile[lesson.topic] = min(max(before + (1 if feedback == "know" else -1), 0), 10)
            lesson.confidence_moved = log.profile[lesson.topic] - before
            lesson.feedback, lesson.feedback_at = feedback, now
        return f"Confidence in {lesson.topic} is {log.profile.get(lesson.topic)}."


def share(lesson: Lesson, sender: str) -> bytes:
    """The card alone: no session, project, time or feedback, and no path from this machine."""

    def public(text: str) -> str:
        text = text.replace(lesson.project + "/", "").replace(lesson.project, ".") if lesson.project else text
        return _PRIVATE_PATH.sub("…", text)

    title, body, angle = public(lesson.title), public(lesson.body), lesson.angle and public(lesson.angle)
    card = SharedLesson(lesson.topic, lesson.level, title, body, angle, kibitzer_lesson=FORMAT, shared_by=sender)
    return _pretty(card)


def import_shared(home: Home, path: Path, now: datetime) -> tuple[Lesson, bool]:
    """The lesson, and whether it is new."""
    files.read_text(path, MAX_SHARED_BYTES)
    card = checked(read_document(path), SharedLesson, f"{path} is not a shared lesson")
    _require_known_format(path, card.kibitzer_lesson)
    words = unicodedata.normalize("NFC", f"{card.title} {card.body}").split()
    lesson = _lesson(digest(topic_name(card.topic), *words)[:8], card, now)
    lesson.shared_by = " ".join(card.shared_by.split()) or "unknown"
    with lesson_log.changing(home) as log:
        is_new = all(other.lesson_id != lesson.lesson_id for other in log.lessons)
        log.lessons += [lesson] * is_new
    return lesson, is_new


def backup(home: Home) -> bytes:
    return _pretty(Backup(FORMAT, lesson_log.read(home), notebook.read(home)))


def restore(home: Home, path: Path) -> int:
    """Lessons are added, so none is lost; the backup's profile and notebook win. Returns the number added."""
    saved = checked(read_document(path), Backup, f"{path} is not a backup of lessons")
    _require_known_format(path, saved.kibitzer_backup)
    with lesson_log.changing(home) as log:
        lessons = {lesson.lesson_id: lesson for lesson in (*log.lessons, *saved.log.lessons)}
        added = len(lessons) - len(log.lessons)
        log.lessons = sorted(lessons.values(), key=lambda lesson: lesson.taught_at)
        log.profile |= saved.log.profile
        log.inferred |= saved.log.inferred
        if (current := notebook.read(home)) and saved.notebook and current != saved.notebook:
            files.replace(notebook.path(home).with_name("notebook-before-restore.md"), current.encode())
        if saved.notebook:
            files.replace(notebook.path(home), saved.notebook.encode())
    return added


def _require_known_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise KibitzerError(f"{path} was written by a newer Kibitzer; upgrade Kibitzer")


def _pretty(document: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
