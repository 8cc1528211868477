"""One session's events in, its calls, moments and prompts out. The live coach and the store both derive here."""

from collections.abc import Callable

from msgspec.structs import astuple

from kibitzer.derive import moments, turns
from kibitzer.derive.calls import add_calls, amended
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import Prompt, Rows, ToolCall
from kibitzer.derive.state import SessionState, Thread
from kibitzer.derive.turns import Turn
from kibitzer.sources.events import Call, Event

ClassifierFor = Callable[[str | None, str | None], Classifier]


class Timeline(SessionState):
    def add(self, event: Event, classifier_for: ClassifierFor) -> Rows:
        rows = Rows()
        thread = self.thread(event.agent_id)
        if thread.announced or thread.waiting:
            self._add_turn(turns.given_up_on(event, thread), thread, classifier_for, rows)
            self._add_turn(turns.interrupted(self, thread, event), thread, classifier_for, rows)
        self.note_event(event, thread)
        if self.running_rows:
            self._settle([event.payload, *event.payload.tool_calls], rows)
        self._add_turn(turns.reported(self, thread, event), thread, classifier_for, rows)
        if kind := moments.kind_of(event, thread, self.turn_is_machine_made):
            situation = self.situation(thread, classifier_for(self.project, self.root))
            if kind != "session_start" and moments.owes_a_start(thread):
                rows.moments.append(moments.unheard_start(event, thread, situation))
            rows.moments.append(moments.between_turns(kind, event, thread, situation))
            if kind == "prompt":
                rows.prompts.append(Prompt(self.session_id, self.prompts, event.received_at, thread.prompt))
        return rows

    def finish(self, classifier_for: ClassifierFor) -> Rows:
        """The calls whose batch has not come."""
        rows = Rows()
        for thread in self.threads.values():
            self._add_turn(turns.interrupted(self, thread), thread, classifier_for, rows)
        return rows

    def _add_turn(self, turn: Turn | None, thread: Thread, classifier_for: ClassifierFor, rows: Rows) -> None:
        if turn is None:
            return
        classifier = classifier_for(self.project, self.root)
        self.note_calls(turn.calls, thread, classifier)
        situation = self.situation(thread, classifier)
        if moments.owes_a_start(thread):
            rows.moments.append(moments.unheard_start(turn.event, thread, situation))
        added = add_calls(turn, thread, situation, classifier, self.root)
        rows.tool_calls += added
        if turn.event.origin != "import":  # an import's commands have their results already
            self._await_results(turn.calls, added)
        if turn.heard:
            rows.moments.append(moments.after_turn(turn.event, thread, situation))

    def _await_results(self, calls: list[Call], added: list[ToolCall]) -> None:
        for call, row in zip(calls, added, strict=True):
            if call.job and call.is_pending:
                self.jobs.start(Call(*astuple(call)[: len(Call.__struct_fields__)]))  # a copy, to be amended
                self.running_rows[call.job] = row

    def _settle(self, reports: list[Call], rows: Rows) -> None:
        for command in self.jobs.settle([late for report in reports for late in report.late_results]):
            row = self.running_rows[command.job or ""]
            row = self.running_rows[command.job or ""] = amended(row, command, self.thread(row.agent_id), self.root)
            rows.tool_calls.append(row)
        self.running_rows = {job: self.running_rows[job] for job in self.jobs.running}
