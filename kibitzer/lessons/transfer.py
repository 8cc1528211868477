"""Lessons as files: one shared with someone else, or all of them as a backup."""

import re
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from kibitzer import files
from kibitzer.home import Home, digest
from kibitzer.lessons import notebook
from kibitzer.lessons.records import Card, checked, lesson_from, topic_name
from kibitzer.sources.documents import read_document
from kibitzer.store import lesson_log
from kibitzer.store.lesson_log import FORMAT, Lesson, LessonLog

MAX_SHARED_BYTES = 100_000
# Where people keep their work. A path under /etc or /usr, or a dotfile such as ~/.bashrc, is the same for everyone.
_PRIVATE_PATH = re.compile(
    r"""(?x) (?<![\w./:~-]) (?:
        (?:/home|/Users|[A-Z]:\\Users) [/\\] (?:[\w.-]++(?:\ \w++){1,2}(?=[/\\]))?
      | /(?:root|srv|opt|mnt|media|work|workspaces?|data|tmp|private|Volumes|var/www)/
      | ~/(?!\.) | [A-Z]:\\
    ) [^\s`'")]*"""
)


class SharedLesson(Card, kw_only=True):
    kibitzer_lesson: int
    shared_by: Annotated[str, Meta(min_length=1, max_length=100)]


class Backup(Struct):
    kibitzer_backup: int
    log: LessonLog
    notebook: str


def share(lesson: Lesson, sender: str, path: Path) -> None:
    """The card alone: no session, project, time or feedback, and no path from this machine."""

    def public(text: str) -> str:
        text = text.replace(lesson.project + "/", "").replace(lesson.project, ".") if lesson.project else text
        return _PRIVATE_PATH.sub("…", text)

    title, body, angle = public(lesson.title), public(lesson.body), lesson.angle and public(lesson.angle)
    sender = sender.strip()[:100] or "anonymous"
    card = SharedLesson(lesson.topic, lesson.level, title, body, angle, kibitzer_lesson=FORMAT, shared_by=sender)
    _write(path, card, "kibitzer_lesson")


def import_shared(home: Home, path: Path, now: datetime) -> tuple[Lesson, bool]:
    """The lesson, and whether it is new."""
    files.read_text(path, MAX_SHARED_BYTES)  # for its limit: the file is someone else's
    card = checked(read_document(path), SharedLesson, f"{path} is not a shared lesson")
    lesson_log.require_known_format(path, card.kibitzer_lesson)
    words = unicodedata.normalize("NFC", f"{card.title} {card.body}").split()
    lesson = lesson_from(digest(topic_name(card.topic), *words)[:8], card, now)
    lesson.shared_by = " ".join(card.shared_by.split()) or "unknown"
    with lesson_log.changing(home) as log:
        is_new = all(other.lesson_id != lesson.lesson_id for other in log.lessons)
        log.lessons += [lesson] * is_new
    return lesson, is_new


def backup(home: Home, path: Path) -> None:
    _write(path, Backup(FORMAT, lesson_log.read(home), notebook.read(home)), "kibitzer_backup")


def restore(home: Home, path: Path, now: datetime) -> tuple[int, Path]:
    """Missing lessons are added; the backup's profile and notebook win.

    Returns how many were added, and a backup of what was there before.
    """
    saved = checked(read_document(path), Backup, f"{path} is not a backup of lessons")
    lesson_log.require_known_format(path, saved.kibitzer_backup)
    with lesson_log.changing(home) as log:
        backup(home, before := home.lessons / f"before-restore-{now:%Y%m%d-%H%M%S-%f}.json")
        lessons = {lesson.lesson_id: lesson for lesson in (*saved.log.lessons, *log.lessons)}
        added = len(lessons) - len(log.lessons)
        log.lessons = sorted(lessons.values(), key=lambda lesson: lesson.taught_at)
        log.profile |= saved.log.profile
        log.inferred |= saved.log.inferred
        if saved.notebook:
            files.replace(notebook.path(home), saved.notebook.encode())
    return added, before


def _write(path: Path, document: Struct, kind: str) -> None:
    """The key that names the kind of file goes first, where it is looked for before one is replaced."""
    encoded = msgspec.json.encode({kind: FORMAT} | msgspec.structs.asdict(document))
    files.write_own(path, msgspec.json.format(encoded) + b"\n", kind.encode())
