"""Hands one turn's evidence to `sql/lessons/select.sql`."""

from datetime import datetime

import msgspec

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.coach.session import Session
from kibitzer.config.settings import Settings
from kibitzer.engine.relations import CALL_TYPES
from kibitzer.home import Home
from kibitzer.lessons import notebook, topics
from kibitzer.store import lesson_log
from kibitzer.store.lesson_log import LessonLog
from kibitzer.tables import Connection


class Choice(msgspec.Struct):
    reason: str
    topic: str
    level: lesson_log.Level
    angle: str | None
    evidence: str | None


class Selector:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._connection: Connection | None = None
        self._settings: Settings | None = None

    def choose(self, session: Session, settings: Settings, log: LessonLog, now: datetime) -> Choice | None:
        timeline = session.timeline
        calls = [
            call
            for thread in timeline.threads.values()
            for call in thread.calls
            if call.prompt_number == timeline.prompts
        ]
        if not calls:
            return None
        ids = {call.tool_use_id for call in calls}
        connection = self._ready(settings)
        connection.execute("BEGIN")
        try:
            tables.load(connection, "tool_calls", CALL_TYPES, calls)
            tables.insert(
                connection,
                "turn_findings",
                [each for each in session.findings if each.tool_use_id in ids and each.status != "deferred"],
            )
            tables.insert(connection, "notebook", notebook.lines(self._home))
            lesson_log.copy_to(connection, log)
            found = tables.fetch(connection, sql("lessons/select"), {"now": now.replace(tzinfo=None)})
        finally:
            connection.execute("ROLLBACK")
        return Choice(**found[0]) if found else None

    def _ready(self, settings: Settings) -> Connection:
        if self._connection is None:
            self._connection = tables.connect(threads="1")
            self._connection.execute(sql("lessons/inputs"))
        if settings is not self._settings:
            self._settings = settings
            topics.load_signals(self._connection, settings)
        return self._connection
