"""Turns what a transcript reader finds into the events that the hooks would have sent."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from kibitzer.home import digest
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event, Payload, Usage
from kibitzer.sources.lines import Skipped
from kibitzer.sources.outcomes import NO_RESULT
from kibitzer.sources.trim import prompt_excerpt, reply_excerpt, trim_call

# Events are held back this long, since results come out of order. It bounds memory on a huge transcript.
_HELD_EVENTS = 4000
_HELD_EARLY_RESULTS = 200
_TICK = timedelta(microseconds=1)
_PLAUSIBLE_YEARS = range(1970, 3000)
# Shorter ids, as proxies and local models make them, repeat from one session to the next.
UNIQUE_ID_CHARS = 16


@dataclass
class _OpenCall:
    event: Event
    call: Call
    arguments: object
    started_at: datetime


@dataclass
class Recorder:
    """A reader sets the public fields to where it is in the transcript, then says what it found there."""

    host: str = ""
    session_id: str = ""
    agent_id: str | None = None
    cwd: str | None = None
    permission_mode: str | None = None
    git_branch: str | None = None
    repository: str | None = None
    line_id: str | None = None
    at: datetime = datetime(1970, 1, 1, tzinfo=UTC)
    skipped: Skipped = field(default_factory=Counter)
    lines_used: int = 0
    # The kind of each subagent, by its id or else by the start of its prompt.
    agent_types: dict[str, str] = field(default_factory=dict)

    _events: list[Event] = field(default_factory=list)
    _usage: dict[str, Usage] = field(default_factory=dict)
    _turns: dict[tuple[str, str | None, str], Event] = field(default_factory=dict)
    _open: dict[tuple[str, str], _OpenCall] = field(default_factory=dict)
    _early: dict[tuple[str, str], tuple[str, bool, str | None, bool, bool]] = field(default_factory=dict)
    _seen: set[tuple[str, str]] = field(default_factory=set)
    _latest: dict[tuple[str, str | None], datetime] = field(default_factory=dict)

    def set_time(self, timestamp: object) -> None:
        """A line without a readable time happened when the one before it did."""
        self.lines_used += 1
        if isinstance(timestamp, str):
            try:
                at = datetime.fromisoformat(timestamp.strip().upper())
            except ValueError:
                at = datetime.min
            if at.year in _PLAUSIBLE_YEARS:
                self.at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
            else:
                self.skipped["unreadable timestamps (the lines were kept)"] += 1

    def start(self) -> None:
        name = events.SUBAGENT_START if self.agent_id else events.SESSION_START
        self.note(name, key=f"{self.session_id} {self.agent_id}", timed=False)

    def prompt(self, text: str, is_machine_made: bool = False) -> None:
        prompt = prompt_excerpt(text)
        if self.agent_id:
            self.note(events.SUBAGENT_START, f"{self.session_id} {self.agent_id}", timed=False, prompt=prompt)
        else:
            self.note(events.PROMPT, prompt, prompt=prompt, is_machine_made=is_machine_made)

    def stop(self, message_id: str, reply: str, background_jobs: int | None = None) -> None:
        """The agent hands back, with this response."""
        name = events.SUBAGENT_STOP if self.agent_id else events.STOP
        tokens = self._context_tokens(self.session_id, message_id)
        timed = len(message_id) < UNIQUE_ID_CHARS
        excerpt = reply_excerpt(reply) or None
        self.note(name, message_id, timed, reply=excerpt, context_tokens=tokens, background_jobs=background_jobs)

    def note(self, event_name: str, key: str = "", timed: bool = True, **fields: Any) -> None:
        """A fork copies lines with their ids and times, so an event id made of those finds the copies."""
        event_id = digest(event_name, key, f"{self.line_id} {self.at}" if timed else "")
        if (self.session_id, event_id) not in self._seen:
            self._seen.add((self.session_id, event_id))
            self._add(event_id, event_name, Payload(**fields))

    def call(
        self, turn: str, model_name: str | None, call_id: str, name: str, arguments: object, cwd: str | None = None
    ) -> None:
        key = self._call_key(call_id)
        if key in self._seen:
            return
        self._seen.add(key)
        event = self._turns.get((self.session_id, self.agent_id, turn))
        if event is None:
            event = self._add(self._global_id(call_id), events.BATCH, Payload(model=model_name, message_id=turn))
            self._turns[self.session_id, self.agent_id, turn] = event
        event.payload.tool_calls.append(call := Call(name[:200] or "unknown", call_id[:200], cwd=cwd))
        self._open[key] = _OpenCall(event, call, arguments, self.at)
        if key in self._early:
            self.result(call_id, *self._early.pop(key))

    def result(
        self,
        call_id: str,
        text: str,
        is_error: bool,
        job: str | None = None,
        is_pending: bool = False,
        is_interrupt: bool = False,
    ) -> None:
        key = self._call_key(call_id)
        if opened := self._open.pop(key, None):
            opened.call.is_error, opened.call.is_interrupt = is_error, is_interrupt
            opened.call.job, opened.call.is_pending = job, is_pending
            elapsed = (self.at - opened.started_at) // timedelta(milliseconds=1)
            opened.call.duration_ms = elapsed if 0 < elapsed < 2**31 else None
            opened.event.received_at = max(opened.event.received_at, self.at)
            trim_call(opened.call, opened.arguments, text)
        elif key not in self._seen:
            self._early[key] = text[:100_000], is_error, job, is_pending, is_interrupt
            if len(self._early) > _HELD_EARLY_RESULTS:
                del self._early[next(iter(self._early))]

    def usage(self, message_id: str, model_name: str | None, *tokens: int | None, one_hour: int | None = None) -> None:
        """Input, output, cache write and cache read. A response repeats them, growing, on each of its lines."""
        row = self._usage.get(key := f"{self.session_id} {message_id}")
        if row is None:
            row = Usage(self._global_id(message_id), self.session_id, self.agent_id, message_id, model_name, self.at)
            self._usage[key] = row
        fresh, output, written, read = [int(count) if count and 0 < count < 2**40 else 0 for count in tokens]
        row.input_tokens = max(row.input_tokens, fresh)
        row.output_tokens = max(row.output_tokens, output)
        row.cache_write_tokens = max(row.cache_write_tokens, written)
        row.cache_read_tokens = max(row.cache_read_tokens, read)
        if one_hour is not None:
            row.cache_write_1h_tokens = min(max(row.cache_write_1h_tokens or 0, int(one_hour)), row.cache_write_tokens)

    def _context_tokens(self, session_id: str, message_id: str) -> int | None:
        row = self._usage.get(f"{session_id} {message_id}")
        return (row.context_tokens or None) if row else None

    @property
    def is_full(self) -> bool:
        return max(len(self._events), len(self._usage)) > 2 * _HELD_EVENTS

    def drain(self, everything: bool) -> tuple[list[Event], list[Usage]]:
        """Events in the order they happened. Within a thread the file's order wins over its clock."""
        kept = 0 if everything else _HELD_EVENTS
        cut = max(len(self._events) - kept, 0)
        events, self._events = self._events[:cut], self._events[cut:]
        for event in events:
            self._close(event)
            thread = event.session_id, event.agent_id
            if thread in self._latest and event.received_at <= self._latest[thread]:
                event.received_at = self._latest[thread] + _TICK
            self._latest[thread] = event.received_at
        usage = [self._usage.pop(key) for key in list(self._usage)[: max(len(self._usage) - kept, 0)]]
        events.sort(key=lambda event: (event.received_at, event.event_id))
        return events, usage

    def _close(self, event: Event) -> None:
        payload = event.payload
        if event.event_name == events.SUBAGENT_START:
            by_prompt = self.agent_types.get((payload.prompt or "")[:100])
            payload.agent_type = self.agent_types.get(event.agent_id or "", by_prompt)
        elif payload.message_id:
            del self._turns[event.session_id, event.agent_id, payload.message_id]
            payload.context_tokens = self._context_tokens(event.session_id, payload.message_id)
        for call in payload.tool_calls if self._open else ():
            if opened := self._open.pop(_key(event.session_id, event.agent_id, call.tool_use_id), None):
                call.is_error = True
                trim_call(call, opened.arguments, NO_RESULT)

    def _add(self, event_id: str, event_name: str, payload: Payload) -> Event:
        payload.cwd, payload.git_branch, payload.repository = self.cwd, self.git_branch, self.repository
        payload.permission_mode = None if self.agent_id else self.permission_mode
        event = Event(event_id, self.session_id, self.agent_id, event_name, self.at, self.host, "import", payload)
        self._events.append(event)
        return event

    def _call_key(self, call_id: str) -> tuple[str, str]:
        return _key(self.session_id, self.agent_id, call_id[:200])

    def _global_id(self, host_id: str) -> str:
        return digest(host_id) if len(host_id) >= UNIQUE_ID_CHARS else digest(host_id, self.at)


def _key(session_id: str, agent_id: str | None, call_id: str) -> tuple[str, str]:
    return session_id, call_id if len(call_id) >= UNIQUE_ID_CHARS else f"{agent_id} {call_id}"
