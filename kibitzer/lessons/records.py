"""Changes to the lesson log: saving and feedback."""

import re
import uuid
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from kibitzer.config.settings import Settings
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.lessons import pacing
from kibitzer.sources.redact import redact, well_formed
from kibitzer.store import lesson_log
from kibitzer.store.lesson_log import Feedback, Lesson, LessonLog, Level

_TOPIC = re.compile(r"[a-z0-9][a-z0-9+#._ -]{0,39}")

Document = TypeVar("Document")


class Card(Struct):
    topic: str
    level: Level
    title: Annotated[str, Meta(pattern=r"\S", max_length=200)]
    body: Annotated[str, Meta(pattern=r"\S", max_length=8000)]
    angle: Annotated[str, Meta(max_length=100)] | None = None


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
    lesson = lesson_from(uuid.uuid4().hex[:8], card, now)
    lesson.session_id, lesson.project = session_id, project
    with lesson_log.changing(home) as log:
        if limit := pacing.limit_reached(log, settings, now):
            raise KibitzerError(f"not saved: {limit}. Write no card")
        log.lessons.append(lesson)
    return lesson


def lesson_from(lesson_id: str, card: Card, now: datetime) -> Lesson:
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
