"""Copilot CLI's `events.jsonl`, which holds a session with all its subagents."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from kibitzer.sources import events, jobs, lines
from kibitzer.sources.patches import as_edit
from kibitzer.sources.raw import Environment, Raw, count, first_value, lookup, renamed, tables, text, user_home
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.transcripts.results import Result, exited

_SIGN = re.compile(rb'"type"\s*:\s*"(?:session\.(?:start|resume)|(?:user|assistant)\.message)"')
_FILE_ARGUMENTS = {"path": "file_path", "old_str": "old_string", "new_str": "new_string", "file_text": "content"}
_EXIT_CODE = re.compile(r"<(?:shellId: \S{1,100} completed|exited) with exit code (-?\d{1,10})>")
_HOOK_CONTEXT = re.compile(r'\n\n(?:Tool "[^"\n]{1,200}" \w+\. )?Additional guidance from \w+ hooks:')
_TOKENS = ("inputTokens", "outputTokens", "cacheWriteTokens", "cacheReadTokens")


def recognises(start: bytes) -> bool:
    return start.startswith(b"{") and bool(_SIGN.search(start.partition(b"\n")[0]))


def thread_of(path: Path, start: bytes) -> tuple[str, None]:
    return first_value(start, "sessionId") or path.parent.name or path.stem, None


def usual_folders(environment: Environment) -> list[Path]:
    return [Path(environment.get("COPILOT_HOME") or user_home(environment) / ".copilot") / "session-state"]


def common_arguments(name: str, arguments: object) -> object:
    """A tool's arguments under the names that the other hosts use."""
    if name == "apply_patch":
        return as_edit(str(arguments.get("input") if isinstance(arguments, dict) else arguments))
    is_on_a_file = name.lower() in ("view", "read", "edit", "create", "write")
    return renamed(arguments, _FILE_ARGUMENTS) if is_on_a_file and isinstance(arguments, dict) else arguments


def read_result(name: str, result: str, failed: bool) -> Result:
    """A shell tool succeeds whatever its command does; the last line of its result says how that ended."""
    result = _HOOK_CONTEXT.split(result, 1)[0] if "Additional guidance" in result else result
    output, _, last_line = result.rstrip().rpartition("\n")
    ending = name.lower() in ("bash", "powershell") and not failed and _EXIT_CODE.fullmatch(last_line)
    return exited(int(ending[1]), output) if ending else Result(result, failed)


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader = _Reader(recorder)
    for line in recorder.records(path, lines.ANY_TABLE):
        data = lookup(line, ("data",))
        recorder.agent_id = text(line, "agentId") or text(data, "parentToolCallId")
        recorder.line_id = text(line, "id")
        recorder.set_time(line.get("timestamp"))
        reader.take(text(line, "type"), data)
        if recorder.is_full:
            yield


class _Reader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._model: str | None = None
        self._mode: str | None = None
        # By agent: the id of the response that is about to be written.
        self._announced: dict[str | None, str] = {}
        self._counted: dict[str | None, Counter[str]] = defaultdict(Counter)

    def take(self, kind: str | None, data: Raw) -> None:
        recorder = self._recorder
        match kind:
            case "session.start" | "session.resume" | "session.context_changed":
                self._situation(lookup(data, ("context",)) or data)
                self._model = text(data, "selectedModel") or self._model
                recorder.start()
            case "session.model_change" if not recorder.agent_id:
                self._model = text(data, "newModel") or self._model
            case "session.mode_changed":
                self._set_mode(text(data, "newMode"))
            case "user.message":
                self._prompt(data)
            case "subagent.started":
                recorder.agent_id = recorder.agent_id or text(data, "toolCallId")
                recorder.agent_types[str(recorder.agent_id)] = text(data, "agentName") or ""
            case "session.usage_record":
                self._announced[recorder.agent_id] = self._tokens(self._line_name(), lookup(data, ("usage",)))
            case "assistant.message":
                self._response(data)
            case "assistant.turn_end" if self._mode != "autopilot":
                recorder.end_reply(handed_back=True)
            case "permission.completed":
                recorder.began(str(data.get("toolCallId")))
            case "tool.execution_complete":
                self._result(data)
            case "system.notification":
                notice = lookup(data, ("kind",))
                if isinstance(notice.get("exitCode"), int) and (job := text(notice, "shellId")):
                    recorder.late([jobs.result(job, notice["exitCode"])])
            case "session.task_complete":
                recorder.reply(self._line_name(), str(data.get("summary") or ""), is_final=True)
            case "session.compaction_complete" if data.get("success") is not False:
                recorder.note(events.COMPACTION)
            case "abort":
                recorder.note(events.INTERRUPT)
            case "session.shutdown":
                self._totals(lookup(data, ("modelMetrics",)))

    def _situation(self, context: Raw) -> None:
        recorder = self._recorder
        if cwd := text(context, "cwd", 2000):
            recorder.cwd, recorder.git_branch = cwd, text(context, "branch")
            repository, server = text(context, "repository"), text(context, "repositoryHost") or "github.com"
            recorder.repository = repository and f"https://{server}/{repository}"

    def _set_mode(self, mode: str | None) -> None:
        if mode and not self._recorder.agent_id:
            self._mode = mode
            self._recorder.permission_mode = "plan" if mode == "plan" else "default"

    def _prompt(self, data: Raw) -> None:
        recorder = self._recorder
        self._set_mode(text(data, "agentMode"))
        if data.get("isAutopilotContinuation"):
            recorder.drop_reply()
        is_machine_made = data.get("source") not in (None, "user") or bool(data.get("isAutopilotContinuation"))
        recorder.prompt(str(data.get("content") or ""), is_machine_made)

    def _response(self, data: Raw) -> None:
        recorder, model = self._recorder, text(data, "model") or self._model
        if not (message_id := self._announced.pop(recorder.agent_id, None)):
            message_id = self._tokens(text(data, "messageId") or self._line_name(), data)
        requests = tables(data.get("toolRequests"))
        for request in requests:
            name = str(request.get("name"))
            arguments = common_arguments(name, request.get("arguments") or {})
            recorder.call(message_id, model, str(request.get("toolCallId")), name, arguments)
        if not requests and data.get("content"):
            recorder.reply(message_id, str(data["content"]))

    def _result(self, data: Raw) -> None:
        call_id, failed = str(data.get("toolCallId")), data.get("success") is False
        given = lookup(data, ("error",)).get("message") or lookup(data, ("result",)).get("content") or ""
        self._recorder.result(call_id, *read_result(self._recorder.tool_awaited(call_id) or "", str(given), failed))

    def _tokens(self, message_id: str, usage: Raw) -> str:
        model = text(usage, "model") or self._model
        given, output, written, read = counts = [count(usage, name) for name in _TOKENS]
        if any(counts):
            self._counted[model].update(dict(zip(_TOKENS, counts, strict=True)))
            self._recorder.usage(message_id, model, given - written - read, output, written, read)
        return message_id

    def _totals(self, by_model: Raw) -> None:
        """Older versions give input tokens only here, as totals. What no response accounts for is one row."""
        for model in by_model:
            totals = lookup(by_model, (model, "usage"))
            rest = {name: max(count(totals, name) - self._counted[model][name], 0) for name in _TOKENS}
            self._tokens(f"{self._line_name()}/totals/{model[:200]}", {"model": model, **rest})

    def _line_name(self) -> str:
        return f"{self._recorder.line_id}/{self._recorder.at.isoformat()}"
