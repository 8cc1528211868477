"""Records tool calls, whether made directly or from a script, and gives each command its result, however late."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kibitzer.sources import jobs
from kibitzer.sources.paths import absolute, with_slashes
from kibitzer.sources.raw import Raw
from kibitzer.sources.transcripts.codex import records
from kibitzer.sources.transcripts.codex.records import PATCH, POLL, SHELL, Item, Result, Use
from kibitzer.sources.transcripts.codex.scripts import Script, Step
from kibitzer.sources.transcripts.recorder import Recorder

_MAX_HELD = 100
_CONTROL_C = "\x03"


@dataclass
class _Job:
    """A recorded call with no result yet. Its job id is its call id."""

    use: Use
    since: datetime
    process: str | None = None
    is_interrupted: bool = False


class Calls:
    def __init__(self, recorder: Recorder) -> None:
        self.model: str | None = None
        self._recorder = recorder
        self._direct: dict[str, Step] = {}
        self._scripts: dict[str, Script] = {}  # until they end
        self._jobs: dict[str, _Job] = {}
        self._has_command_items = False

    def begin(self, turn: str, call_id: str, payload: Raw) -> None:
        name, given = records.called(payload)
        if name == "exec":
            self._scripts[call_id] = Script(call_id, turn, str(given), self._recorder.at)
            if len(self._scripts) > _MAX_HELD:
                self._close(next(iter(self._scripts.values())))
            return
        step = self._direct[call_id] = Step(records.use_of(name, given))
        self._record_call(turn, call_id, step.use)
        self._note_keys(step.use)

    def end(self, call_id: str, given: object) -> None:
        if script := self._scripts.get(call_id):
            self._script_output(script, given)
        elif step := self._direct.pop(call_id, None):
            result = records.result_of(given)
            is_declined = step.result.is_refused and step.result.exit_code is None
            if step.item_id and (is_declined or not result.has_ended):
                result = step.result
            self._record_result(call_id, step.use, result)
            if step.use.name == "wait" and (script := self._in_cell(str(step.use.arguments.get("cell_id")))):
                self._script_output(script, given)

    def add_item(self, item: Item) -> None:
        self._has_command_items |= item.use.name == SHELL
        if step := self._direct.get(item.id):
            step.item_id, step.result = item.id, item.result
            return
        scripts = list(self._scripts.values())[::-1]
        expecting = next((script for script in scripts if script.expects(item)), None)
        job = item.id if item.id in self._jobs else self._job_of(item.result.process)
        if job := job or (None if expecting else self._job_like(item.use)):
            self._settle(job, item.result)
        elif scripts:
            step = (expecting or scripts[0]).add_item(item)
            if step.call_id:
                self._settle(step.call_id, item.result)

    def finish(self) -> None:
        """The rollout ends before these results."""
        for script in list(self._scripts.values()):
            self._close(script)
        for call_id, step in self._direct.items():
            if step.item_id:
                self._record_result(call_id, step.use, step.result)

    def _script_output(self, script: Script, given: object) -> None:
        script.add_output(given)
        if script.cell:
            self._record_steps(script)
        else:
            self._close(script)

    def _close(self, script: Script) -> None:
        del self._scripts[script.call_id]
        for step in script.steps:
            if step.call_id and step.use.name == POLL:
                self._note_poll(step.use, step.result)
            elif step.call_id and not step.item_id:
                self._settle(step.call_id, step.result)
        self._record_steps(script)

    def _record_steps(self, script: Script) -> None:
        """The first keeps the script's own id. A script whose calls cannot be told is one call, `exec`."""
        steps = [step for step in script.steps if self._has_run(step)]
        if not steps and not script.is_recorded:
            self._record_call(script.turn, script.call_id, use := Use("exec", {"input": script.source}))
            self._record_result(script.call_id, use, script.output)
        for number, step in enumerate(steps, start=1):
            if not step.call_id:
                spare_id = f"{script.call_id}#{number}" if script.is_recorded else script.call_id
                step.call_id, script.is_recorded = step.item_id or spare_id, True
                self._record_step(script, step, step.call_id)
        script.is_recorded = True

    def _record_step(self, script: Script, step: Step, call_id: str) -> None:
        recorder, result, now = self._recorder, step.result, self._recorder.at
        # The recorder times a call from here to its result.
        if result.duration_ms is not None:
            recorder.at = now - timedelta(milliseconds=result.duration_ms)
        elif len(script.steps) == 1:
            recorder.at = script.started_at
        self._record_call(script.turn, call_id, step.use, id_is_ours=not step.item_id)
        recorder.at = now
        result.is_killed |= script.output.is_killed and not result.has_ended
        self._note_keys(step.use)
        self._record_result(call_id, step.use, result, awaits_script=not result.has_ended)

    def _has_run(self, step: Step) -> bool:
        if step.item_id or step.call_id:
            return True
        has_left_a_trace = step.result.has_ended or bool(step.result.process)
        leaves_an_item = self._has_command_items and step.use.name in (SHELL, PATCH)
        return step.is_known and (step.is_certain or has_left_a_trace or not leaves_an_item)

    def _record_call(self, turn: str, call_id: str, use: Use, id_is_ours: bool = False) -> None:
        recorder = self._recorder
        folder = absolute(use.folder, recorder.cwd) if use.folder else None
        own_folder = folder if folder != with_slashes(recorder.cwd or "") else None
        recorder.call(turn, self.model, call_id, use.name, use.arguments, cwd=own_folder, id_is_ours=id_is_ours)

    def _record_result(self, call_id: str, use: Use, result: Result, awaits_script: bool = False) -> None:
        recorder = self._recorder
        if use.name == POLL:  # it worked, whatever it says of its command
            recorder.result(call_id, result.output, result.is_refused, is_interrupt=_is_aborted(result))
            self._note_poll(use, result)
        elif not result.has_ended and (use.name == SHELL or (awaits_script and use.name == PATCH)):
            recorder.result(call_id, result.output, False, job=call_id, is_pending=True)
            self._jobs[call_id] = _Job(use, recorder.at, result.process)
            if len(self._jobs) > _MAX_HELD:
                del self._jobs[next(iter(self._jobs))]
        else:
            recorder.result(call_id, result.text, result.is_error, is_interrupt=result.is_killed)

    def _note_keys(self, use: Use) -> None:
        if use.name == POLL and _CONTROL_C in str(use.arguments.get("chars")) and (job := self._polled(use)):
            self._jobs[job].is_interrupted = True

    def _note_poll(self, use: Use, result: Result) -> None:
        if not result.is_refused and not _is_aborted(result) and (job := self._polled(use)):
            self._settle(job, result)

    def _settle(self, job_id: str, result: Result) -> None:
        if not (job := self._jobs.get(job_id)):
            return
        job.process = job.process or result.process
        if not result.has_ended and not result.output:
            return
        # The rest of a patch's error quotes the file.
        text = result.text.partition("\n")[0] if job.use.name == PATCH else result.text
        late = jobs.report(job_id, text, result.is_error, is_pending=not result.has_ended)
        if result.has_ended:
            late.is_interrupt = result.is_killed or job.is_interrupted
            late.duration_ms = min(max((self._recorder.at - job.since) // timedelta(milliseconds=1), 0), 2**30)
            del self._jobs[job_id]
        self._recorder.late([late])

    def _polled(self, poll: Use) -> str | None:
        if "session_id" in poll.arguments:
            return self._job_of(str(poll.arguments["session_id"]))
        running = [job_id for job_id, job in self._jobs.items() if job.process]
        return running[0] if len(running) == 1 and not self._has_command_items else None

    def _job_of(self, process: str | None) -> str | None:
        return next((key for key, job in reversed(self._jobs.items()) if process and job.process == process), None)

    def _job_like(self, use: Use) -> str | None:
        """For a command whose script did not print its process."""
        alike = (key for key, job in self._jobs.items() if not job.process and job.use.arguments == use.arguments)
        return next(alike, None)

    def _in_cell(self, cell: str) -> Script | None:
        return next((script for script in reversed(self._scripts.values()) if script.cell == cell), None)


def _is_aborted(result: Result) -> bool:
    """The person stopped the wait, not the command."""
    return result.is_killed and result.exit_code is None
