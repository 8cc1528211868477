"""One order for a session that was both seen live and imported.

The transcript is complete, so it gives the order. A live event carries facts that the transcript lacks,
so it stands in for its imported twin. Clocks are compared only for events that have no twin.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from kibitzer.derive.turns import completed
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event
from kibitzer.sources.outcomes import NO_RESULT


def in_order(session_events: Iterable[Event]) -> list[Event]:
    """Live events are given as they arrived, imported ones in any order."""
    live: list[Event] = []
    imported: list[Event] = []
    for event in session_events:
        (imported if event.origin == "import" else live).append(event)
    imported.sort(key=lambda event: (event.received_at, event.event_id))
    if not live or not imported:
        return live or imported

    twins = _Twins(imported, {call.tool_use_id for event in live for call in event.payload.calls})
    places = [twins.take(event) for event in live]
    first_place = next((place for place in places if place is not None), None)
    if first_place is None:
        return sorted(imported + live, key=lambda event: event.received_at)

    placed = [((index, 1), event) for index, event in enumerate(imported) if index not in twins.replaced]
    anchor = (first_place, -1)
    for place, event in zip(places, live, strict=True):
        if place is not None:
            anchor = (place, 0)
        elif anchor[1] == 0 and event.event_name != events.FAILURE:
            anchor = (anchor[0], 2)
        placed.append((anchor, event))
    return [event for _, event in sorted(placed, key=lambda entry: entry[0])]


class _Twins:
    def __init__(self, imported: list[Event], live_ids: set[str]) -> None:
        self.replaced: set[int] = set()
        self._imported = imported
        self._by_id: dict[tuple[str | None, str], tuple[int, Call]] = {}
        self._by_input: dict[tuple[object, ...], deque[tuple[int, Call]]] = defaultdict(deque)
        self._others: dict[tuple[object, ...], deque[int]] = defaultdict(deque)
        for index, event in enumerate(imported):
            for call in event.payload.tool_calls:
                self._by_id[event.agent_id, call.tool_use_id] = index, call
                if call.tool_use_id not in live_ids:
                    self._by_input[event.agent_id, call.tool_name, call.input_hash].append((index, call))
            if not event.payload.tool_calls:
                self._others[_likeness(event)].append(index)

    def take(self, event: Event) -> int | None:
        """Where a live event's twin stands. Each learns what only the other knows."""
        if not event.payload.calls:
            if not (waiting := self._others.get(_likeness(event))):
                return None
            self.replaced.add(waiting[0])
            event.payload.prompt = event.payload.prompt or self._imported[waiting[0]].payload.prompt
            return waiting.popleft()

        place = None
        for number, call in enumerate(event.payload.calls):
            if found := self._by_id.get((event.agent_id, call.tool_use_id)) or self._take_alike(event, call):
                place, twin = found
                twin.tool_use_id = call.tool_use_id
                recorded = self._imported[place].payload
                event.payload.message_id = recorded.message_id
                event.payload.model = event.payload.model or recorded.model
                call.cwd = call.cwd or twin.cwd
                is_unsure = event.event_name != events.BATCH and not call.is_error
                if call.is_pending or twin.job or (twin.is_error and is_unsure):
                    _take_result(call, twin)
                elif event.event_name == events.BATCH and twin.is_error and not twin.is_interrupt:
                    event.payload.tool_calls[number] = completed(call, twin)
        return place

    def _take_alike(self, event: Event, call: Call) -> tuple[int, Call] | None:
        """Gemini CLI's hooks carry no ids, and Codex's transcript may lack the id of a script's call."""
        alike = self._by_input[event.agent_id, call.tool_name, call.input_hash]
        may_differ = call.id_is_ours or event.payload.silent_if_failed
        found = next((entry for entry in alike if may_differ or entry[1].id_is_ours), None)
        if found:
            alike.remove(found)
            self._by_id[event.agent_id, call.tool_use_id] = found  # for the call's next event
        return found


def _take_result(call: Call, twin: Call) -> None:
    """The transcript knows how a command ended after its hook had fired."""
    if not twin.is_pending and twin.tool_response != NO_RESULT:
        call.is_pending, call.is_error, call.is_interrupt = False, twin.is_error, twin.is_interrupt
        call.tool_response, call.response_hash = twin.tool_response, twin.response_hash


def _likeness(event: Event) -> tuple[object, ...]:
    words = (event.payload.prompt or "").split()[:8] if event.event_name == events.PROMPT else []
    return event.agent_id, event.event_name, *words
