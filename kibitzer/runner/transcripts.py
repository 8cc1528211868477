"""Adds to a live session's events what only its transcripts know: tokens, turns, times and more."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

from kibitzer.derive.state import is_compaction
from kibitzer.runner.request import Request
from kibitzer.runner.timing import add_times
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event, Payload
from kibitzer.sources.hosts.follower import AskedCall, Follower
from kibitzer.sources.trim import reply_excerpt

# No model answers this soon, so a call that comes sooner after another may be of the same turn.
_QUICKER_THAN_A_MODEL = timedelta(milliseconds=400)
_FLUSH_WAIT_SECONDS = 0.3
_FLUSH_POLL_SECONDS = 0.02
_MAX_FILES = 50
_MAX_EARLY_CALLS = 20

Found = TypeVar("Found")


class _EarlyCall(NamedTuple):
    """A call that a hook reported before the transcript had it."""

    call: Call
    agent_id: str | None
    turn: str


class SessionTranscripts:
    def __init__(self) -> None:
        self._followers: dict[Path, Follower] = {}
        self._is_first_look = True
        self._modes: dict[Path, str | None] = {}
        self._early: list[_EarlyCall] = []
        self._turn_names: dict[str, str] = {}

    def add_facts(self, request: Request, earlier: Sequence[Event]) -> list[Event]:
        """`earlier` are the session's latest events. Returns events that came before this one, and had no hook."""
        event, payload = request.event, request.event.payload
        self._read(request)
        for call in payload.calls if event.event_name != events.ANNOUNCEMENT else ():
            asked = self._claim(call, request, earlier) if call.id_is_ours else self._by_id(call)
            if asked:
                payload.message_id = payload.message_id or self._turn_names.get(asked.turn, asked.turn)
            tells_starts = any(each.tells_starts for each in self._followers.values())
            is_brief = "file_path" in call.tool_input or (tells_starts and "command" in call.tool_input)
            add_times(call, event, asked, earlier, is_brief)
        if event.event_name == events.STOP and not payload.reply:
            lags = request.host.facts.transcript_lags
            said = self._wait_for(self._last_reply, request) if lags else self._last_reply()
            payload.reply = said and reply_excerpt(said)
        for path, follower in self._followers.items():
            self._add_situation(request, path, follower)
        self._add_responses(event, earlier)
        compactions = list(self._compactions(request, earlier))
        self._is_first_look = False
        return compactions

    def _read(self, request: Request) -> None:
        """A file that was read before is read again: a subagent's last response is written after its last hook."""
        event = request.event
        for path in request.transcripts:
            if path not in self._followers and path.is_file() and path.stat().st_size:
                self._followers[path] = Follower(request.host.name, event.session_id, path, event.payload.cwd)
        spare = [path for path in self._followers if path not in request.transcripts]
        for path in spare[: max(len(self._followers) - _MAX_FILES, 0)]:
            del self._followers[path]
        self._followers = {path: each for path, each in self._followers.items() if each.read_on()}

    def _by_id(self, call: Call) -> AskedCall | None:
        found = (each.calls.get(call.tool_use_id) for each in self._followers.values())
        return next(filter(None, found), None)

    def _claim(self, call: Call, request: Request, earlier: Sequence[Event]) -> AskedCall | None:
        """Find a call that has no id by its input. That tells its turn and, on Gemini CLI, its subagent."""
        event, facts = request.event, request.host.facts
        if facts.transcript_lags:
            return self._claim_once_written(call, request, earlier)
        asked = self._unclaimed(call, list(self._asked()))
        if asked:
            event.agent_id = event.agent_id or asked.agent_id
        elif latest := next((each.latest[None] for each in self._followers.values() if None in each.latest), None):
            # A response is in the transcript before its calls run, but older versions add the calls afterwards.
            event.payload.message_id = event.payload.message_id or latest.message_id
        return asked

    def _claim_once_written(self, call: Call, request: Request, earlier: Sequence[Event]) -> AskedCall | None:
        """Only the transcript tells parallel calls from turns, so wait a little for it when they could be either."""
        event = request.event
        follows_closely = bool(earlier and earlier[-1].payload.calls) and (
            event.received_at - earlier[-1].received_at < _QUICKER_THAN_A_MODEL
        )

        def find() -> AskedCall | None:
            self._early = [each for each in self._early[-_MAX_EARLY_CALLS:] if not self._name_turn(each)]
            own = [each for each in self._asked() if each.agent_id == event.agent_id and not each.answered_at]
            return self._unclaimed(call, own)

        if asked := self._wait_for(find, request) if follows_closely else find():
            return asked
        event.payload.message_id = event.event_id
        self._early.append(_EarlyCall(call, event.agent_id, event.event_id))
        return None

    def _wait_for(self, find: Callable[[], Found | None], request: Request) -> Found | None:
        is_expected = any(path.parent.is_dir() for path in request.transcripts)
        deadline = time.monotonic() + _FLUSH_WAIT_SECONDS * is_expected
        while not (found := find()) and time.monotonic() < deadline:
            time.sleep(_FLUSH_POLL_SECONDS)
            self._read(request)
        return found

    def _last_reply(self) -> str | None:
        return next(filter(None, [each.replies.pop(None, None) for each in self._followers.values()]), None)

    def _name_turn(self, early: _EarlyCall) -> bool:
        """The rest of an early call's turn goes by the name that it was given."""
        own = [each for each in self._asked() if each.agent_id == early.agent_id]
        if asked := self._unclaimed(early.call, own):
            self._turn_names = dict(list(self._turn_names.items())[-_MAX_EARLY_CALLS:])
            self._turn_names.setdefault(asked.turn, early.turn)
        return asked is not None

    def _asked(self) -> Iterator[AskedCall]:
        return (asked for each in self._followers.values() for asked in each.calls.values() if not asked.is_claimed)

    def _unclaimed(self, call: Call, candidates: list[AskedCall]) -> AskedCall | None:
        """Of several alike, the first that is still running, or else the last."""
        alike = [each for each in candidates if (each.name, each.input_hash) == (call.tool_name, call.input_hash)]
        if not alike:
            return None
        asked = next((each for each in alike if not each.answered_at), alike[-1])
        asked.is_claimed = True
        return asked

    def _add_situation(self, request: Request, path: Path, follower: Follower) -> None:
        event, payload = request.event, request.event.payload
        if is_compaction(event):
            follower.latest.pop(event.agent_id, None)
        if latest := follower.latest.get(event.agent_id):
            payload.context_tokens = follower.context_tokens(latest, payload.message_id)
            payload.model = payload.model or latest.model
        if follower.own_agent:
            if follower.own_agent == event.agent_id and not payload.agent_type:
                kinds = (each.agent_types.get((follower.first_prompt or "")[:100]) for each in self._followers.values())
                payload.agent_type = next(filter(None, kinds), None)
        elif not event.agent_id and not request.host.facts.hooks_tell_mode:
            mode = follower.permission_mode
            if mode == "plan" and request.raw.get("permission_mode"):  # Codex's hooks name a mode, but never this one
                payload.permission_mode = mode
            elif mode != self._modes.get(path):
                payload.permission_mode = payload.permission_mode or mode
            self._modes[path] = follower.permission_mode

    def _add_responses(self, event: Event, earlier: Sequence[Event]) -> None:
        responses = [row for follower in self._followers.values() for row in follower.take_responses()]
        if event.event_name == events.SESSION_START and event.payload.source != "compact":
            known_since = earlier[-1].received_at if earlier else event.received_at
            responses = [row for row in responses if row.responded_at > known_since]  # the rest is history
        elif self._is_first_look and (reported := [row for each in earlier for row in each.payload.responses]):
            known_since = max(row.responded_at for row in reported)
            responses = [row for row in responses if row.responded_at >= known_since and row not in reported]
        for row in responses:
            row.session_id, row.model = event.session_id, row.model or event.payload.model
        event.payload.responses = responses

    def _compactions(self, request: Request, earlier: Sequence[Event]) -> Iterator[Event]:
        event = request.event
        for follower in self._followers.values():
            while follower.compactions:
                agent_id, at = follower.compactions.popleft()
                is_history = event.event_name == events.SESSION_START or (
                    self._is_first_look and not (earlier and at > earlier[-1].received_at)
                )
                if not is_history and not request.host.facts.hooks_tell_compaction:
                    event_id, when = f"{event.event_id}-{at.timestamp()}", event.received_at - timedelta(microseconds=1)
                    yield Event(
                        event_id,
                        event.session_id,
                        agent_id,
                        events.COMPACTION,
                        when,
                        event.host,
                        event.origin,
                        Payload(),
                    )
