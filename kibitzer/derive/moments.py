"""The points at which the agent or the person can be told something."""

from functools import cache

from msgspec.structs import astuple

from kibitzer.bundle import vocabulary
from kibitzer.derive.rows import Kind, Listener, Moment, Situation
from kibitzer.derive.state import Thread, is_compaction
from kibitzer.sources import events
from kibitzer.sources.events import Event


def kind_of(event: Event, thread: Thread, is_machine_made: bool) -> Kind | None:
    """The moment that an event with no calls is."""
    name = event.event_name
    if name == events.SESSION_START or (name == events.SUBAGENT_START and not thread.moments):
        return "session_start"
    if is_compaction(event):
        # A transcript has only this line where the hooks had a start. Live, no reply to it is heard.
        return "session_start" if event.origin == "import" and owes_a_start(thread) else None
    if thread.agent_id is None and name == events.PROMPT and not is_machine_made:
        return "prompt"
    return "stop" if thread.agent_id is None and name == events.STOP else None


def owes_a_start(thread: Thread) -> bool:
    return thread.context_number > max(thread.started_context, 1)


def after_turn(event: Event, thread: Thread, situation: Situation) -> Moment:
    """It covers every call since the last such moment, since not every turn has one."""
    tags: set[str] = set()
    new_calls = 0
    for row in reversed(thread.calls):
        if row.triggers is not None:
            break
        tags.update(row.tags)
        new_calls += 1
    latest = thread.calls[-1]
    latest.triggers, latest.new_calls = sorted(tags), new_calls
    moment = _next_moment("after_turn", event, thread, situation)
    moment.triggers += latest.triggers
    moment.new_calls = new_calls
    return moment


def between_turns(kind: Kind, event: Event, thread: Thread, situation: Situation) -> Moment:
    payload = event.payload
    moment = _next_moment(kind, event, thread, situation)
    moment.prompt, moment.last_reply, moment.background_jobs = thread.prompt, thread.last_reply, payload.background_jobs
    if kind == "session_start":
        moment.source = "compact" if owes_a_start(thread) else payload.source or "startup"
        thread.started_context = thread.context_number
    # Speaking to the agent at a stop that a hook has already forced could loop.
    if payload.mute or payload.details.get("stop_hook_active"):
        moment.listeners = [listener for listener in moment.listeners if listener != "agent"]
    return moment


def unheard_start(event: Event, thread: Thread, situation: Situation) -> Moment:
    """Some hosts send no start after a compaction. What is found there is said at the next moment."""
    moment = between_turns("session_start", event, thread, situation)
    moment.listeners = []
    return moment


def _next_moment(kind: Kind, event: Event, thread: Thread, situation: Situation) -> Moment:
    thread.moments += 1
    latest = thread.calls[-1] if thread.calls else None
    return Moment(
        *astuple(situation),
        moment_number=thread.moments,
        moment=kind,
        happened_at=event.received_at,
        sequence_number=latest.sequence_number if latest else 0,
        turn_number=latest.turn_number if latest else 0,
        tool_use_id=latest.tool_use_id if latest else None,
        agent_type=thread.agent_type,
        listeners=_listeners(event.host, kind),
        triggers=[kind],
        new_calls=0,
    )


@cache
def _listeners(host: str, kind: Kind) -> list[Listener]:
    table = vocabulary("listeners")
    return list((table["default"] | table.get(host, {}))[kind])
