"""Turns what a transcript reader finds into the events that the hooks would have sent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from kibitzer.home import digest
from kibitzer.sources import events, jobs, lines
from kibitzer.sources.events import Call, Event, Payload, Usage, Workspace
from kibitzer.sources.lines import Record, Skipped
from kibitzer.sources.outcomes import NO_RESULT
from kibitzer.sources.raw import EPOCH, parse_time
from kibitzer.sources.transcripts.responses import Responses, raise_counts
from kibitzer.sources.transcripts.results import Result
from kibitzer.sources.trim import prompt_excerpt, reply_excerpt, trim_call
from kibitzer.sources.workspace.remotes import remote_in, repository_if_own

# Events are held back this long, since results come out of order. It bounds memory on a huge transcript.
_HELD_EVENTS = 4000
_HELD_EARLY_RESULTS = 200
# Stored event ids depend on it.
_PROMPT_KEY_CHARS = 500
_TICK = timedelta(microseconds=1)
_MILLISECOND = timedelta(milliseconds=1)
_UNIQUE_ID_CHARS = 16
_COUNTER = re.compile(r"[A-Za-z_.:-]{1,80}[_.:-]0*\d{1,4}")


def _is_unique(host_id: str) -> bool:
    """Short ids and counters, as proxies and local models make them, repeat from one session to the next."""
    return len(host_id) >= _UNIQUE_ID_CHARS and not (host_id[-1].isdigit() and _COUNTER.fullmatch(host_id))


class _OpenCall(msgspec.Struct, gc=False):
    event: Event
    call: Call
    arguments: object
    started_at: datetime


class _Reply(msgspec.Struct, gc=False):
    message_id: str
    text: str
    position: tuple[datetime, str | None, str | None, str | None]  # time, line, folder and repository
    is_final: bool


@dataclass(slots=True)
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
    at: datetime = EPOCH
    workspace: Workspace | None = None  # goes with the next event
    skipped: Skipped = field(default_factory=Counter)
    found: int = 0  # prompts, responses and calls, repeated ones included
    agents_with_files: frozenset[str] = frozenset()
    # The kind of each subagent, by its id or else by the start of its prompt.
    agent_types: dict[str, str] = field(default_factory=dict)
    responses: Responses = field(default_factory=Responses)

    _has_clock: bool = False
    _prompt: str | None = None
    _events: list[Event] = field(default_factory=list)
    _turns: dict[tuple[str, str | None, str], Event] = field(default_factory=dict)
    _open: dict[tuple[str, str], _OpenCall] = field(default_factory=dict)
    _early: dict[tuple[str, str], Result] = field(default_factory=dict)
    _replies: dict[tuple[str, str | None], _Reply] = field(default_factory=dict)
    _seen: set[tuple[str, ...]] = field(default_factory=set)
    _uses: Counter[tuple[str, str]] = field(default_factory=Counter)
    _latest: dict[tuple[str, str | None], datetime] = field(default_factory=dict)
    _jobs: dict[str, jobs.Jobs] = field(default_factory=lambda: defaultdict(jobs.Jobs))
    _active_sessions: set[str] = field(default_factory=set)

    def begin_file(self, host: str, session_id: str, agent_id: str | None, at: datetime) -> None:
        """`at` stands in until a line tells the time."""
        self.host, self.session_id, self.agent_id = host, session_id, agent_id
        self.at, self._has_clock, self.found = at, False, 0
        self.line_id = self.permission_mode = self._prompt = None

    def end_file(self) -> None:
        for self.session_id, self.agent_id in list(self._replies):  # noqa: B020
            # A file can end between a response's words and the call that they announce.
            reply = self._replies[self.session_id, self.agent_id]
            self.end_reply(handed_back=not reply.text.rstrip().endswith(":"))

    def records(self, path: Path, decoder: "msgspec.json.Decoder[Record]") -> Iterator[Record]:
        """A live session's recorder gives lines as they are written."""
        return lines.records(path, decoder, self.skipped)

    def set_time(self, timestamp: object) -> None:
        """A line without a readable time happened when the one before it did."""
        if at := parse_time(timestamp):
            self.at, self._has_clock = at, True
        elif timestamp:
            self.skipped["unreadable timestamps (the lines were kept)"] += 1

    def start(self) -> None:
        name = events.SUBAGENT_START if self.agent_id else events.SESSION_START
        self.note(name, key=f"{self.session_id} {self.agent_id}", timed=False)

    def prompt(self, text: str, is_machine_made: bool = False) -> None:
        self._count()
        self.end_reply(handed_back=True)
        prompt = self._prompt = prompt_excerpt(text)
        if self.agent_id:
            self.note(events.SUBAGENT_START, f"{self.session_id} {self.agent_id}", timed=False, prompt=prompt)
        else:
            key = prompt if len(prompt) <= _PROMPT_KEY_CHARS else prompt[:_PROMPT_KEY_CHARS] + "…"
            self.note(events.PROMPT, key, prompt=prompt, is_machine_made=is_machine_made)

    def expect_agent(self, prompt: str, kind: str) -> None:
        self.agent_types[prompt_excerpt(prompt)[:100]] = kind

    def reply(self, message_id: str, text: str, is_final: bool = False) -> None:
        """Words with which the agent may be handing back. Unless the host says so, what comes next decides."""
        self._count()
        thread = self.session_id, self.agent_id
        if (*thread, message_id) in self._turns:
            return
        if (earlier := self._replies.get(thread)) and earlier.message_id != message_id:
            self.end_reply(handed_back=False)
        elif earlier:
            text = text or earlier.text
        self._replies[thread] = _Reply(message_id, text, (self.at, self.line_id, self.cwd, self.repository), is_final)

    def end_reply(self, handed_back: bool) -> None:
        reply = self._replies.pop((self.session_id, self.agent_id), None)
        if not reply or not (handed_back or reply.is_final):
            return
        is_timed = len(reply.message_id) < _UNIQUE_ID_CHARS
        # A subagent's file may begin with a copy of its parent's.
        if is_timed or self._is_new(self.session_id, events.STOP, reply.message_id):
            now = self.at, self.line_id, self.cwd, self.repository
            self.at, self.line_id, self.cwd, self.repository = reply.position
            name = events.SUBAGENT_STOP if self.agent_id else events.STOP
            tokens = self.responses.context_tokens(self.session_id, reply.message_id)
            self.note(name, reply.message_id, is_timed, reply=reply_excerpt(reply.text) or None, context_tokens=tokens)
            self.at, self.line_id, self.cwd, self.repository = now

    def drop_reply(self) -> None:
        """The agent was made to go on, so its last words were no hand-back."""
        self._replies.pop((self.session_id, self.agent_id), None)

    def note(self, event_name: str, key: str = "", timed: bool = True, **fields: Any) -> None:
        """A fork copies lines with their ids and times, so an event id made of those finds the copies."""
        event_id = digest(event_name, key, f"{self.line_id} {self._when()}" if timed else "")
        if self._is_new(self.session_id, event_id):
            # Hosts compact before a request, so words that no call follows were the last of their turn.
            self.end_reply(handed_back=event_name == events.COMPACTION)
            self._add(event_id, event_name, Payload(**fields))

    def note_remote(self, url: str, event: Event | None = None) -> None:
        """An address that may be the repository's, for an event or else the latest."""
        for payload in (each.payload for each in ([event] if event else self._events[-1:])):
            payload.repository = payload.repository or repository_if_own(url, payload.cwd)

    def late(self, results: list[Call]) -> None:
        """The host itself, and no call, tells how background jobs ended."""
        self._jobs[self.session_id].follow(Call(late_results=results))

    def call(
        self,
        turn: str,
        model_name: str | None,
        call_id: str,
        name: str,
        arguments: object,
        cwd: str | None = None,
        id_is_ours: bool = False,
    ) -> None:
        self._count()
        key = self._call_key(call_id)
        unique = key[1] == call_id
        if not (self._is_new(*key) if unique else self._is_new(*key, turn)):
            return
        if not unique:
            call_id = self._numbered(key, call_id)
        if reply := self._replies.get((self.session_id, self.agent_id)):
            if reply.message_id == turn:
                self.drop_reply()
            self.end_reply(handed_back=False)
        event = self._turns.get((self.session_id, self.agent_id, turn))
        if event is None:
            event_id = digest(call_id) if unique else self._local_id(call_id, arguments)
            event = self._add(event_id, events.BATCH, Payload(model=model_name, message_id=turn))
            self._turns[self.session_id, self.agent_id, turn] = event
        event.payload.tool_calls.append(
            call := Call(name[:200] or "unknown", call_id[:200], cwd=cwd, id_is_ours=id_is_ours)
        )
        self._open[key] = _OpenCall(event, call, arguments, self.at)
        if key in self._early:
            self._answer(self._open.pop(key), self._early.pop(key))

    def _numbered(self, key: tuple[str, str], call_id: str) -> str:
        """Some models count their calls from zero in every response."""
        self._seen.add(key)
        if unanswered := self._open.pop(key, None):
            _give_up(unanswered)
        self._uses[key] += 1
        return call_id if self._uses[key] == 1 else f"{call_id[:190]}#{self._uses[key]}"

    def began(self, call_id: str) -> None:
        """The call starts to run only now: it was queued, or waited for permission."""
        if opened := self._open.get(self._call_key(call_id)):
            opened.started_at = self.at

    def tool_awaited(self, call_id: str) -> str | None:
        """The tool of a call that is waiting for its result."""
        opened = self._open.get(self._call_key(call_id))
        return opened.call.tool_name if opened else None

    def result(
        self,
        call_id: str,
        text: str,
        is_error: bool,
        job: str | None = None,
        is_pending: bool = False,
        is_interrupt: bool = False,
        late_results: list[Call] | None = None,
    ) -> None:
        key = self._call_key(call_id)
        if opened := self._open.pop(key, None):
            self._answer(opened, Result(text, is_error, job, is_pending, is_interrupt, late_results))
        elif key not in self._seen:
            self._early[key] = Result(text[:100_000], is_error, job, is_pending, is_interrupt, late_results)
            if len(self._early) > _HELD_EARLY_RESULTS:
                del self._early[next(iter(self._early))]

    def _answer(self, opened: _OpenCall, result: Result) -> None:
        event, call = opened.event, opened.call
        text, call.is_error, call.job, call.is_pending, call.is_interrupt, late_results = result
        if late_results:
            call.late_results = late_results
        elapsed = (self.at - opened.started_at) // _MILLISECOND
        call.duration_ms = elapsed if 0 < elapsed < 2**31 else None
        event.received_at = max(event.received_at, self.at)
        trim_call(call, opened.arguments, text)
        jobs.recognise(call, text)
        if url := remote_in(str(call.tool_input.get("command", "")), text):
            self.note_remote(url, event)
        if call.job or call.late_results:
            self._jobs[event.session_id].follow(call)

    def usage(self, message_id: str, model_name: str | None, *tokens: int | None, one_hour: int | None = None) -> None:
        """Input, output, cache write and cache read. A response repeats them, growing, on each of its lines."""
        row = self.responses.rows.get(key := (self.session_id, message_id))
        if row is None:
            self._count()
            row = Usage(self._global_id(message_id), self.session_id, self.agent_id, message_id, model_name, self.at)
            self.responses.rows[key] = row
        raise_counts(row, tokens, one_hour)

    @property
    def is_full(self) -> bool:
        return len(self._events) > 2 * _HELD_EVENTS or len(self.responses.rows) > 2 * _HELD_EVENTS

    def drain(self, everything: bool) -> tuple[list[Event], list[Usage]]:
        """Events in the order they happened. Within a thread the file's order wins over its clock."""
        kept = 0 if everything else _HELD_EVENTS
        cut = max(len(self._events) - kept, 0)
        drained = [event for event in self._events[:cut] if event.session_id in self._active_sessions]
        del self._events[:cut]
        for event in drained:
            self._close(event)
            thread = event.session_id, event.agent_id
            if thread in self._latest and event.received_at <= self._latest[thread]:
                event.received_at = self._latest[thread] + _TICK
            self._latest[thread] = event.received_at
        closed = set(map(id, drained))
        for key in [key for key, opened in self._open.items() if id(opened.event) in closed]:
            _give_up(self._open.pop(key))
        drained.sort(key=lambda event: (event.received_at, event.event_id))
        return drained, self.responses.drain(kept)

    def _close(self, event: Event) -> None:
        payload = event.payload
        if event.event_name == events.SUBAGENT_START:
            by_prompt = self.agent_types.get((payload.prompt or "")[:100])
            payload.agent_type = self.agent_types.get(event.agent_id or "", by_prompt)
        elif event.event_name == events.BATCH and payload.message_id is not None:
            del self._turns[event.session_id, event.agent_id, payload.message_id]
            payload.context_tokens = self.responses.context_tokens(event.session_id, payload.message_id)

    def _add(self, event_id: str, event_name: str, payload: Payload) -> Event:
        payload.cwd, payload.git_branch, payload.repository = self.cwd, self.git_branch, self.repository
        payload.permission_mode = None if self.agent_id else self.permission_mode
        payload.workspace, self.workspace = self.workspace, None
        event = Event(event_id, self.session_id, self.agent_id, event_name, self.at, self.host, "import", payload)
        self._events.append(event)
        return event

    def _count(self) -> None:
        """A session in which nothing was said or done is left out."""
        self.found += 1
        self._active_sessions.add(self.session_id)

    def _is_new(self, *key: str) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _call_key(self, call_id: str) -> tuple[str, str]:
        return self.session_id, call_id if _is_unique(call_id) else f"{self.agent_id} {call_id}"

    def _global_id(self, message_id: str) -> str:
        return digest(message_id) if len(message_id) >= _UNIQUE_ID_CHARS else self._local_id(message_id)

    def _local_id(self, host_id: str, content: object = None) -> str:
        """For an id that other sessions use too. Converters write whole seconds, which may coincide as well."""
        if self.at.microsecond and self._has_clock:
            return digest(host_id, self._when())
        return digest(host_id, self._when(), self.line_id, self._prompt, content)

    def _when(self) -> object:
        """What tells apart two things with one id: their time or, where the file has none, their thread."""
        return self.at if self._has_clock else (self.session_id, self.agent_id)


def _give_up(opened: _OpenCall) -> None:
    opened.call.is_error = True
    trim_call(opened.call, opened.arguments, NO_RESULT)
