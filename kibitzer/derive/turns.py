"""Which calls an event completes. Hosts report a turn as one batch, call by call, or both."""

from collections.abc import Container
from typing import NamedTuple

import msgspec

from kibitzer.derive.state import SessionState, Thread
from kibitzer.sources import events, outcomes
from kibitzer.sources.events import Call, Event, Payload

_ENDS_A_TURN = (
    events.PROMPT, events.STOP, events.SUBAGENT_STOP, events.SESSION_END, events.SESSION_START, events.INTERRUPT,
)  # fmt: skip


class Turn(NamedTuple):
    event: Event
    calls: list[Call]
    heard: bool  # whether advice given now would reach the agent


def given_up_on(event: Event, thread: Thread) -> Turn | None:
    """A call that the host reports only if it succeeds, when another event comes first."""
    announced, thread.announced = thread.announced, None
    if not announced or any(call.tool_use_id == announced.payload.tool_use_id for call in event.payload.calls):
        return None
    # Unless the host has said why, a new prompt means that the user stopped the call; anything else, that it failed.
    job = announced.payload.job
    reason = next((late.tool_response for late in event.payload.late_results if late.job == job), None)
    stopped = not reason and event.event_name in _ENDS_A_TURN and event.event_name != events.STOP
    call = msgspec.structs.replace(
        announced.payload, is_error=True, is_interrupt=stopped, tool_response=reason or outcomes.NOT_APPLIED
    )
    thread.unbatched[call.tool_use_id] = call
    return Turn(announced, [call], heard=event.payload.silent_if_failed and not event.payload.is_error)


def interrupted(state: SessionState, thread: Thread, event: Event | None = None) -> Turn | None:
    """The calls whose batch will never come, since this event, or the end of the session, came first."""
    if not thread.waiting or (event and event.event_name not in _ENDS_A_TURN):
        return None
    waiting, thread.waiting = list(thread.waiting.values()), {}
    state.sends_batches = False
    return Turn(waiting[-1], [each.payload for each in waiting], heard=False)


def reported(state: SessionState, thread: Thread, event: Event) -> Turn | None:
    payload, name = event.payload, event.event_name
    if name == events.BATCH:
        state.sends_batches |= event.origin != "import"
        return _batch(event, thread)
    if name == events.SESSION_START and payload.source != "compact":
        state.sends_batches = False
    elif payload.silent_if_failed and not payload.is_error:
        thread.announced = event
    elif payload.tool_name and (payload.silent_if_failed or name in (events.CALL, events.FAILURE)):
        return _single(state, event, thread)
    return None


def completed(call: Call, other: Call) -> Call:
    """One report of a call, with what only another report of it knows."""
    return msgspec.structs.replace(
        call,
        is_error=call.is_error or other.is_error,
        is_interrupt=call.is_interrupt or other.is_interrupt,
        tool_response=other.tool_response if other.is_error and not call.is_error else call.tool_response,
        duration_ms=call.duration_ms if other.duration_ms is None else other.duration_ms,
        waited_ms=call.waited_ms if other.waited_ms is None else other.waited_ms,
        disk=call.disk or other.disk,
        job=call.job or other.job,
    )


def _single(state: SessionState, event: Event, thread: Thread) -> Turn | None:
    call = event.payload
    earlier = thread.unbatched.get(call.tool_use_id)
    if earlier and earlier.silent_if_failed and not call.silent_if_failed:
        _take_back(thread, {call.tool_use_id})  # it was presumed to fail, and did not
    if call.tool_use_id in thread.numbered:
        return None
    if state.sends_batches if call.batched is None else call.batched:
        thread.waiting[call.tool_use_id] = event
        return None
    thread.unbatched[call.tool_use_id] = call
    return Turn(event, [call], heard=not call.mute)


def _batch(event: Event, thread: Thread) -> Turn | None:
    calls = {call.tool_use_id: call for call in event.payload.tool_calls}
    if thread.unbatched or thread.waiting:
        # Calls that were each numbered as a turn are numbered again, together.
        singles = _take_back(thread, calls.keys())
        singles |= {key: thread.waiting.pop(key).payload for key in calls.keys() & thread.waiting.keys()}
        thread.unbatched.clear()
        calls |= {key: completed(calls[key], single) for key, single in singles.items()}
    new = [call for key, call in calls.items() if key not in thread.numbered]
    return Turn(event, new, heard=not event.payload.mute) if new else None


def _take_back(thread: Thread, ids: Container[str]) -> dict[str, Payload]:
    taken = {}
    while thread.calls and (key := thread.calls[-1].tool_use_id) in ids and key in thread.unbatched:
        thread.numbered.remove(thread.calls.pop().tool_use_id)
        taken[key] = thread.unbatched.pop(key)
    return taken
