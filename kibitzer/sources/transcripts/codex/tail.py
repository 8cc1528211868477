"""What a hook's payload lacks, from the end of the rollout that Codex is writing."""

import re
from pathlib import Path

from kibitzer.sources import jobs, lines
from kibitzer.sources.events import Call
from kibitzer.sources.outcomes import NO_RESULT
from kibitzer.sources.raw import lookup
from kibitzer.sources.transcripts.codex import records
from kibitzer.sources.transcripts.codex.reader import Reader
from kibitzer.sources.transcripts.codex.records import PATCH, SHELL, Item, Line, Use
from kibitzer.sources.transcripts.recorder import Recorder

# The response under way, and the two before it.
_RESPONSES = 3


class Tail:
    def __init__(self, transcript: object, thread_id: str) -> None:
        self._thread_id = thread_id
        self._lines = _latest_lines(transcript)

    @property
    def has_calls(self) -> bool:
        return any("call_id" in line.payload for line in self._lines)

    def turn_under_way(self) -> str | None:
        """The id of the latest response, while any of its calls is unanswered."""
        calls, answered = [], set()
        for line in reversed(self._lines):
            kind, call_id = line.payload.get("type"), str(line.payload.get("call_id"))
            if kind in records.CALLS:
                calls.append(call_id)
            elif kind in records.RESULTS:
                if calls:
                    break
                answered.add(call_id)
        return None if answered.issuperset(calls) else f"{self._thread_id}/{calls[-1]}"

    def finished(self, call_id: str) -> Item | None:
        """A command with its folder and, if that is written yet, its result."""
        found = None
        for payload in (line.payload for line in self._lines):
            if call_id not in (payload.get("call_id"), lookup(payload, ("item",)).get("id")):
                continue
            if payload.get("type") in records.CALLS:
                found = Item(call_id, records.use_of(*records.called(payload)), records.Result())
            elif payload.get("type") not in records.RESULTS:
                found = records.item_of(payload) or found
            elif not (found and found.result.has_ended):
                use = found.use if found else Use(SHELL, {})
                found = Item(call_id, use, records.result_of(payload.get("output")))
        return found

    def late_results(self) -> list[Call]:
        """Of the latest commands, whose hooks may have come before their exit codes, and of patches not applied."""
        reader = Reader(recorder := Recorder(session_id=self._thread_id))
        for line in self._lines:
            reader.take(line)
        return [
            jobs.report(job_id(event.payload.message_id, call), _error_of(call), call.is_error)
            for event in recorder.drain(everything=True)[0]
            for call in event.payload.tool_calls
            if _has_result(call) and (call.tool_name == SHELL or (call.tool_name == PATCH and call.is_error))
        ]


def job_id(turn: str | None, command: Call) -> str:
    """The rollout may not hold the id that a script's call has in the hook."""
    return f"{(turn or '')[-12:]} {command.input_hash}"


def is_of_a_headless_run(path: Path) -> bool:
    """`codex exec`, or a subagent."""
    return path.is_file() and re.search(rb'"source": ?(?:"exec"|\{)', lines.start_of(path, 2000)) is not None


def _latest_lines(transcript: object) -> list[Line]:
    latest: list[Line] = []
    responses = 0
    for record in lines.last_records(transcript, b'"payload"'):
        payload = lookup(record, ("payload",))
        responses += payload.get("type") == "token_count" and bool(payload.get("info"))
        if responses == _RESPONSES or payload.get("type") == "task_started":
            break
        latest.append(Line(str(record.get("type")), record.get("timestamp"), payload))
    return latest[::-1]


def _has_result(call: Call) -> bool:
    return not (call.is_pending or call.is_interrupt or call.tool_response == NO_RESULT)


def _error_of(call: Call) -> str:
    return call.tool_response if call.is_error else ""
