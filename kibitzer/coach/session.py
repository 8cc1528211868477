"""A live session. Its journal is the truth: whatever another process appended there is read before going on."""

from collections import defaultdict, deque

from kibitzer import files
from kibitzer.coach.call_log import CallLog
from kibitzer.derive.rows import Moment
from kibitzer.derive.timeline import ClassifierFor, Timeline
from kibitzer.engine.finding import Finding
from kibitzer.engine.pacing import Pacing
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.sources.workspace.project import Place
from kibitzer.store import journal
from kibitzer.store.journal import Record

_ECHO_SECONDS = 5


class Session:
    def __init__(self, home: Home, session_id: str, classifier_for: ClassifierFor) -> None:
        self.id = session_id
        self.timeline = Timeline(session_id)
        self._classifier_for = classifier_for
        self.pacing: dict[str | None, Pacing] = defaultdict(Pacing)
        self.findings: list[Finding] = []
        self.latest_moments: dict[str | None, Moment] = {}
        self.calls = CallLog()
        self._path = journal.journal_path(home, session_id)
        self._offset = 0
        self._event_ids: set[str] = set()
        self.latest: deque[Event] = deque(maxlen=32)

    @property
    def place(self) -> Place | None:
        project, root = self.timeline.project, self.timeline.root
        return Place(project, root) if project and root else None

    @property
    def cwd(self) -> str | None:
        """Where the latest event was, if its project was looked for."""
        return self.latest[-1].payload.cwd if self.latest and self.latest[-1].payload.project else None

    @property
    def host(self) -> str:
        return self.latest[-1].host if self.latest else "claude"

    def catch_up(self) -> bool:
        """False if the journal has been removed, and this state with it."""
        found = files.stamp(self._path)
        size = found[1] if found else 0
        while size > self._offset:
            records, end, _ = journal.read(self._path, self._offset, limit=1000)
            for record in records:
                self._apply(record)
            if end == self._offset:
                break
            self._offset = end
        return size >= self._offset

    def has_seen(self, event: Event) -> bool:
        """The same delivery again, or the same event through a second wiring, such as the plugin."""
        return event.event_id in self._event_ids or any(
            other.content_hash == event.content_hash is not None
            and other.origin != event.origin
            and abs((event.received_at - other.received_at).total_seconds()) < _ECHO_SECONDS
            for other in self.latest
        )

    def record(self, *records: Record) -> list[Moment]:
        start, end = journal.append(self._path, *records)
        if start == self._offset:
            self._offset = end
        return [moment for record in records for moment in self._apply(record)]

    def _apply(self, record: Record) -> list[Moment]:
        if isinstance(record, Finding):
            self.findings.append(record)
            self.pacing[record.agent_id].note(record)
        elif isinstance(record, Event) and record.event_id not in self._event_ids:
            self._event_ids.add(record.event_id)
            self.latest.append(record)
            rows = self.timeline.add(record, self._classifier_for)
            self.calls.extend(rows.tool_calls)
            self.latest_moments |= {moment.agent_id: moment for moment in rows.moments}
            return rows.moments
        return []


def open_session(home: Home, session_id: str) -> Session:
    """For a command that looks once."""
    session = Session(home, session_id, frozen_classifiers(home))
    session.catch_up()
    return session
