"""How long a live call ran, and how long it waited for permission."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from kibitzer.sources import events
from kibitzer.sources.events import Call, Event
from kibitzer.sources.hosts.follower import AskedCall

_MILLISECOND = timedelta(milliseconds=1)
_LONGEST = timedelta(days=7)  # beyond it, two clocks disagree


def add_times(call: Call, event: Event, asked: AskedCall | None, earlier: Sequence[Event], is_brief: bool) -> None:
    """A call that `is_brief` ended right after its start, unless the transcript tells of that start."""
    ended_at = (asked and asked.answered_at) or event.received_at
    began_at = asked.began_at if asked else None
    if call.duration_ms is not None:
        began_at = event.received_at - call.duration_ms * _MILLISECOND
    if requested_at := _permission_request(call, event, earlier):
        # With no known start, the wait and the run cannot be told apart.
        if waited_until := began_at or (ended_at if is_brief else None):
            call.waited_ms = _milliseconds(requested_at, max(waited_until, requested_at))
    elif asked:
        began_at = began_at or asked.asked_at
    if call.duration_ms is None and began_at:
        call.duration_ms = _milliseconds(began_at, ended_at) or None


def _permission_request(call: Call, event: Event, earlier: Sequence[Event]) -> datetime | None:
    """A request names no call. It has the call's input or, on some hosts, nothing: then it is for the next call."""
    is_next = True
    for other in reversed(earlier):
        if other.event_name == events.PERMISSION_REQUEST:
            has_its_input = other.agent_id == event.agent_id and other.payload.input_hash == call.input_hash
            if has_its_input or (is_next and not other.payload.input_hash):
                return other.received_at
        elif other.agent_id == event.agent_id and other.event_name == events.PROMPT:
            break
        for done in other.payload.calls if other.event_name != events.ANNOUNCEMENT else ():
            if done.input_hash == call.input_hash and done.tool_use_id != call.tool_use_id:
                return None
            is_next = False
    return None


def _milliseconds(start: datetime, end: datetime) -> int | None:
    return (end - start) // _MILLISECOND if timedelta(0) <= end - start < _LONGEST else None
