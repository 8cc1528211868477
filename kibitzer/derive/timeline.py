"""One session's events, numbered into calls. The live coach and the store both derive their rows here."""

from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

import msgspec

from kibitzer.bundle import vocabulary
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import ToolCall, thread_key
from kibitzer.sources import events, outcomes
from kibitzer.sources.events import Call, Event, Payload, Workspace

# How far back a pattern may look.
MAX_WINDOW = 500
_REPEAT_WITHIN = 5
_ON_FILES = frozenset({"read", "edit", "search"})

ClassifierFor = Callable[[str | None, str | None], Classifier]
_ENDS_A_TURN = (
    events.PROMPT,
    events.STOP,
    events.SUBAGENT_STOP,
    events.SESSION_END,
    events.SESSION_START,
    "Interrupt",
)


@dataclass
class Thread:
    """One agent in one session."""

    key: int
    agent_id: str | None
    prompt_number: int
    prompt: str | None = None
    agent_type: str | None = None
    model: str | None = None
    permission_mode: str | None = None
    open_todos: int = 0
    just_compacted: bool = False
    calls: deque[ToolCall] = field(default_factory=lambda: deque(maxlen=MAX_WINDOW))
    numbered: set[str] = field(default_factory=set)
    providers_used: set[str] = field(default_factory=set)
    # Calls reported one by one: those waiting for their batch, and those numbered without one.
    waiting: dict[str, Event] = field(default_factory=dict)
    unbatched: dict[str, Call] = field(default_factory=dict)
    announced: Event | None = None


class Timeline:
    def __init__(self, session_id: str, classifier_for: ClassifierFor) -> None:
        self.session_id = session_id
        self.threads: dict[str | None, Thread] = {}
        self.started_at: datetime | None = None
        self.project: str | None = None
        self.root: str | None = None
        self.workspace = Workspace()
        self.prompts = 0
        self.turn_is_machine_made = False
        self.mode_switches = 0
        self._chosen_mode: str | None = None
        self._sends_batches = False
        self._classifier_for = classifier_for

    @property
    def mode(self) -> str:
        return self._chosen_mode or self.workspace.default_mode or "free"

    def mode_of(self, thread: Thread) -> str:
        read_only = thread.agent_type in vocabulary("tools")["session"]["read_only_subagents"]
        return "explore" if read_only or thread.permission_mode == "plan" else self.mode

    def thread(self, agent_id: str | None) -> Thread:
        if agent_id not in self.threads:
            self.threads[agent_id] = Thread(thread_key(self.session_id, agent_id), agent_id, self.prompts)
        return self.threads[agent_id]

    def add(self, event: Event) -> list[ToolCall]:
        """The rows that an event makes. A row replaces any earlier one with its thread and id."""
        payload, name = event.payload, event.event_name
        thread = self.thread(event.agent_id)
        rows = self._give_up_on_announced(event, thread) if thread.announced else []
        if name in _ENDS_A_TURN:
            rows += self._release(thread)
        self._note_situation(event, thread)
        if name == events.BATCH:
            self._sends_batches |= event.origin != "import"
            rows += self._add_batch(event, thread)
        elif payload.silent_if_failed and not payload.is_error:
            thread.announced = event
        elif payload.tool_name and (payload.silent_if_failed or name in (events.CALL, events.FAILURE)):
            rows += self._add_call(event, thread)
        return rows

    def finish(self) -> list[ToolCall]:
        """The calls whose batch has not come."""
        return [row for thread in self.threads.values() for row in self._release(thread)]

    def _note_situation(self, event: Event, thread: Thread) -> None:
        payload = event.payload
        self.started_at = min(self.started_at or event.received_at, event.received_at)
        if payload.project:
            self.project, self.root = payload.project, payload.root
        self.workspace = payload.workspace or self.workspace
        thread.model = payload.model or thread.model
        thread.agent_type = payload.agent_type or thread.agent_type
        thread.permission_mode = payload.permission_mode or thread.permission_mode
        if payload.mode:
            self._switch(payload.mode)
        thread.just_compacted |= event.event_name in (events.BEFORE_COMPACTION, events.COMPACTION)
        if event.event_name == events.SUBAGENT_START:
            thread.prompt = payload.prompt or thread.prompt
        elif event.event_name == events.PROMPT:
            self.turn_is_machine_made = not _is_from_a_person(payload.prompt)
            if not self.turn_is_machine_made:
                self.prompts += 1
                thread.prompt_number, thread.prompt = self.prompts, payload.prompt
        elif event.event_name == events.SESSION_START and payload.source != "compact":
            self._sends_batches = False

    def _switch(self, mode: str) -> None:
        self.mode_switches += mode != self.mode
        self._chosen_mode = mode

    def _release(self, thread: Thread) -> list[ToolCall]:
        """An interrupted turn sends no batch."""
        events, thread.waiting = list(thread.waiting.values()), {}
        if not events:
            return []
        self._sends_batches = False
        return self._add_turn(events[-1], thread, [event.payload for event in events], heard=False)

    def _give_up_on_announced(self, event: Event, thread: Thread) -> list[ToolCall]:
        announced, thread.announced = thread.announced, None
        assert announced
        if any(call.tool_use_id == announced.payload.tool_use_id for call in event.payload.calls):
            return []
        # A new prompt means that the user stopped the call; anything else, that it failed.
        stopped = event.event_name in _ENDS_A_TURN and event.event_name != events.STOP
        call = msgspec.structs.replace(
            announced.payload, is_error=True, is_interrupt=stopped, tool_response=outcomes.NOT_APPLIED
        )
        thread.unbatched[call.tool_use_id] = call
        heard = event.payload.silent_if_failed and not event.payload.is_error
        return self._add_turn(announced, thread, [call], heard)

    def _add_call(self, event: Event, thread: Thread) -> list[ToolCall]:
        call = event.payload
        earlier = thread.unbatched.get(call.tool_use_id)
        if isinstance(earlier, Payload) and earlier.silent_if_failed and not call.silent_if_failed:
            _take_back(thread, {call.tool_use_id})  # it was presumed to fail, and did not
        if call.tool_use_id in thread.numbered:
            return []
        if self._sends_batches if call.batched is None else call.batched:
            thread.waiting[call.tool_use_id] = event
            return []
        thread.unbatched[call.tool_use_id] = call
        return self._add_turn(event, thread, [call], heard=not call.mute)

    def _add_batch(self, event: Event, thread: Thread) -> list[ToolCall]:
        calls = {call.tool_use_id: call for call in event.payload.tool_calls}
        # Calls that were each numbered as a turn are numbered again, together.
        reported = _take_back(thread, calls.keys())
        reported |= {key: thread.waiting.pop(key).payload for key in calls.keys() & thread.waiting.keys()}
        thread.unbatched.clear()
        new = [
            completed(call, reported[key]) if key in reported else call
            for key, call in calls.items()
            if key not in thread.numbered
        ]
        return self._add_turn(event, thread, new, heard=not event.payload.mute)

    def _add_turn(self, event: Event, thread: Thread, calls: list[Call], heard: bool) -> list[ToolCall]:
        if not calls:
            return []
        classifier = self._classifier_for(self.project, self.root)
        chosen = [
            mode.strip().lower()
            for call in calls
            if "mode" in classifier.tool_actions(call.tool_name) and not call.is_error
            if isinstance(mode := call.tool_input.get("mode"), str)
        ]
        if chosen:
            self._switch(chosen[-1])
        for call in calls:
            if not call.is_error:
                thread.providers_used.update(classifier.providers_of(call.tool_name))
                thread.open_todos = _open_todos(call, thread.open_todos)
        offers = self._offers(event.host, thread, classifier)
        turn_number = _turn_number(thread, event)
        rows = []
        for call in calls:
            rows.append(self._row(event, thread, call, turn_number, offers, classifier))
            thread.calls.append(rows[-1])
            thread.numbered.add(call.tool_use_id)
        if heard:
            _mark_moment(thread)
        return rows

    def _offers(self, host: str, thread: Thread, classifier: Classifier) -> dict[str, str]:
        equipped = vocabulary("tools")["session"]["fully_equipped_subagents"]
        found = self.workspace if thread.agent_id is None or thread.agent_type in equipped else Workspace()
        offers = classifier.offers(host, tuple(found.servers), tuple(found.programs), frozenset(thread.providers_used))
        if "logged_tests" in offers and "test" not in found.blq_commands:  # blq runs only registered commands
            return {capability: tool for capability, tool in offers.items() if capability != "logged_tests"}
        return offers

    def _row(
        self,
        event: Event,
        thread: Thread,
        call: Call,
        turn: int,
        offers: dict[str, str],
        classifier: Classifier,
    ) -> ToolCall:
        outcome, error_class = outcomes.outcome_and_class(call)
        workspace = self.workspace
        row = ToolCall(
            session_id=self.session_id,
            agent_id=thread.agent_id,
            thread=thread.key,
            sequence_number=thread.calls[-1].sequence_number + 1 if thread.calls else 1,
            turn_number=turn,
            prompt_number=thread.prompt_number,
            tool_use_id=call.tool_use_id,
            message_id=event.payload.message_id,
            called_at=event.received_at,
            tool_name=call.tool_name,
            arguments=call.tool_input,
            input_hash=call.input_hash,
            actions=[],
            outcome=outcome,
            failed=outcome == "error",
            error_class=error_class,
            output=call.tool_response or None,
            output_hash=call.response_hash,
            output_chars=call.response_chars,
            duration_ms=call.duration_ms,
            host=event.host,
            model=thread.model,
            mode=self.mode_of(thread),
            permission_mode=thread.permission_mode,
            mode_switches=self.mode_switches,
            project=self.project,
            prompt=thread.prompt and thread.prompt[:300],
            open_todos=thread.open_todos,
            offers=offers,
            declared_test_command=workspace.test_command,
            has_commit_hook=workspace.has_commit_hook or None,
            outside_check_at=workspace.outside_check_at,
            outside_failure=workspace.outside_failure,
            git_branch=workspace.git_branch,
            git_dirty=workspace.git_dirty,
        )
        classifier.describe(row, event.payload.cwd, self.root)
        if row.failed:
            row.error_signature = outcomes.error_signature(call.tool_response, self.root)
        if change := call.change:
            row.changed_lines, row.renamed_from, row.renamed_to = (
                change.lines,
                change.renamed_from,
                change.renamed_to,
            )
        if disk := call.disk:
            row.fingerprint, row.uses_tabs = disk.fingerprint, disk.uses_tabs
            row.test_file, row.imports = disk.test_file, disk.imports or None
        row.tags = _tags(row, thread.calls) + ["compacted"] * thread.just_compacted
        thread.just_compacted = False
        return row


def _is_from_a_person(prompt: str | None) -> bool:
    return not (prompt or "").lstrip().startswith(tuple(vocabulary("tools")["session"]["machine_prompts"]))


def completed(call: Call, other: Call) -> Call:
    """One report of a call, with what only another report of it knows."""
    return msgspec.structs.replace(
        call,
        is_error=call.is_error or other.is_error,
        is_interrupt=call.is_interrupt or other.is_interrupt,
        tool_response=other.tool_response if other.is_error and not call.is_error else call.tool_response,
        duration_ms=call.duration_ms if other.duration_ms is None else other.duration_ms,
        disk=call.disk or other.disk,
    )


def _turn_number(thread: Thread, event: Event) -> int:
    """Parallel calls that are reported one by one share the id of the model's response."""
    if not thread.calls:
        return 1
    latest = thread.calls[-1]
    if event.event_name != events.BATCH and latest.message_id and latest.message_id == event.payload.message_id:
        return latest.turn_number
    return latest.turn_number + 1


def _take_back(thread: Thread, ids: Container[str]) -> dict[str, Call]:
    taken = {}
    while thread.calls and (key := thread.calls[-1].tool_use_id) in ids and key in thread.unbatched:
        thread.numbered.remove(thread.calls.pop().tool_use_id)
        taken[key] = thread.unbatched.pop(key)
    return taken


def _tags(row: ToolCall, earlier: deque[ToolCall]) -> list[str]:
    """The words that a pattern's `due` and `skip_unless` can name."""
    latest = list(islice(reversed(earlier), _REPEAT_WITHIN))
    facts = {
        "failed": row.failed,
        "file_tool": "shell" not in row.actions and not _ON_FILES.isdisjoint(row.actions),
        "rename": row.renamed_from,
        "stale_import": row.imports,
        "repeat": any(row.input_hash == each.input_hash and row.output_hash == each.output_hash for each in latest),
        "mode": row.mode_switches != (latest[0].mode_switches if latest else 0),
    }
    return [*row.actions, row.outcome, *(name for name, holds in facts.items() if holds)]


def _mark_moment(thread: Thread) -> None:
    """Say on the latest call what has happened since advice could last be heard."""
    triggers: set[str] = set()
    new_calls = 0
    for row in reversed(thread.calls):
        if row.triggers is not None:
            break
        triggers.update(row.tags)
        new_calls += 1
    thread.calls[-1].triggers, thread.calls[-1].new_calls = sorted(triggers), new_calls


def _open_todos(call: Call, before: int) -> int:
    items = call.tool_input.get("todos", call.tool_input.get("plan"))
    closed = ("completed", "cancelled", "deleted")
    if isinstance(items, list):
        return sum(isinstance(item, dict) and item.get("status") not in closed for item in items)
    if call.tool_name == "TaskUpdate" and call.tool_input.get("status") in closed:
        return max(before - 1, 0)
    return before + (call.tool_name == "TaskCreate")
