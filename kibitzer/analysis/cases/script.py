"""A case's steps as events."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from kibitzer.analysis.cases.file import Case, CaseStep
from kibitzer.errors import KibitzerError
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event, Payload, Workspace
from kibitzer.sources.trim import trim_call

# Stands for the throwaway project's folder.
ROOT = "{root}"
_START = CaseStep(start="startup")


class Script:
    """Yields lazily, so that a change on disk happens between the calls around it."""

    def __init__(self, case: Case, session_id: str, root: Path, at: datetime) -> None:
        # Both by the time of an event, which no other event of the script has.
        self.expected: dict[datetime, CaseStep] = {}
        self.labels: dict[datetime, str] = {}
        self._case = case
        self._session_id = session_id
        self._root = root
        self._at = at
        self._count = 0

    def events(self, steps: list[CaseStep]) -> Iterator[Event]:
        """A session starts by itself, unless the first step that is an event is a start."""
        first = next((step for step in steps if not step.on_disk), None)
        turn: Event | None = None
        steps = steps if first and first.start else [_START, *steps]
        for written, number in ((each, n) for each in steps for n in range(1, each.repeat + 1)):
            step = self._filled(written, number)
            call = self._call(step)
            if turn and not (call and step.parallel):
                yield turn
                turn = None
            if step.on_disk:
                self._write(step.on_disk)
                continue
            self._at += timedelta(seconds=step.seconds or 0)
            event = turn or self._event(step, call)
            event.payload.git_branch = step.branch or event.payload.git_branch
            event.payload.context_tokens = step.context_tokens or event.payload.context_tokens
            if step.fires and number == step.repeat:
                self.expected[event.received_at] = step
            self.labels[event.received_at] = (
                f"call {self._count}" if call else f"the {event.event_name} after call {self._count}"
            )
            if call:
                turn = event
                turn.payload.cwd = (self._root / (step.folder or "")).as_posix()
                turn.payload.tool_calls.append(call)
            else:
                yield event
        if turn:
            yield turn

    def _filled(self, step: CaseStep, number: int) -> CaseStep:
        root = msgspec.json.encode(self._root.as_posix())[1:-1]
        encoded = msgspec.json.encode(step).replace(ROOT.encode(), root)
        return msgspec.json.decode(
            encoded.replace(b"{n}", b"%d" % number) if step.repeat > 1 else encoded, type=CaseStep
        )

    def _call(self, step: CaseStep) -> Call | None:
        shorthands: list[tuple[str | None, str, dict[str, Any]]] = [
            (step.read, "Read", {"file_path": step.read}),
            (
                step.edit,
                "Edit",
                {"file_path": step.edit, "old_string": "x = 0", "new_string": f"x = {self._count + 1}"},
            ),
            (step.run, "Bash", {"command": step.run}),
            (step.search, "Grep", {"pattern": step.search}),
            (step.tool, step.tool or "", {}),
        ]
        for given, tool_name, arguments in shorthands:
            if given:
                self._count += 1
                call = Call(tool_name, f"call-{self._count}", is_error=step.error is not None)
                call.duration_ms = None if step.seconds is None else int(step.seconds * 1000)
                trim_call(call, arguments | step.input, step.error or step.output)
                return msgspec.convert(msgspec.to_builtins(call) | step.facts, Call) if step.facts else call
        return None

    def _write(self, contents: dict[str, str]) -> None:
        for name, text in contents.items():
            path = (self._root / name).resolve()
            if not path.is_relative_to(self._root) or ".kibitzer" in path.parts:
                raise KibitzerError(f"on_disk: {name} is not a file of the case's project")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def _event(self, step: CaseStep, call: Call | None) -> Event:
        case = self._case
        name, payload = (events.BATCH, Payload()) if call else self._without_calls(step)
        self._at += timedelta(seconds=1)
        payload.project = payload.root = self._root.as_posix()
        payload.model, payload.permission_mode, payload.agent_type = case.model, case.permission_mode, case.agent_type
        agent_id = "subagent" if case.agent_type else None
        return Event(
            f"{self._session_id}-{self._at}", self._session_id, agent_id, name, self._at, case.host, "case", payload
        )

    def _without_calls(self, step: CaseStep) -> tuple[str, Payload]:
        if step.start:
            workspace = msgspec.convert(self._case.workspace, Workspace)
            return events.SESSION_START, Payload(source=step.start.lower(), workspace=workspace)
        if step.prompt is not None:
            return events.PROMPT, Payload(prompt=step.prompt)
        if step.stop is not None:
            return events.STOP, Payload(reply=step.stop, background_jobs=step.background_jobs)
        if step.mode:
            return events.MODE_CHANGE, Payload(mode=step.mode.lower())
        raise KibitzerError("a step needs one of read, edit, run, search, tool, start, prompt, stop, mode and on_disk")
