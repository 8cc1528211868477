"""Codex's rollout files, with tools called directly or from a script."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from kibitzer.sources import events, lines
from kibitzer.sources.patches import as_edit
from kibitzer.sources.raw import Raw, lookup, text
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import response_text

_SHELL_TOOLS = ("exec_command", "shell_command", "shell", "container.exec")
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_EXIT_CODE = re.compile(r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,5})$")
_REFUSALS = (
    "apply_patch verification failed", "patch rejected", "exec command rejected", "aborted by user", "failed to parse",
    "unsupported call", "exec_command failed", "write_stdin failed", "execution error",
)  # fmt: skip
_PATCH_IN_SCRIPT = re.compile(r'"\*\*\* Begin Patch(?:[^"\\]++|\\.)*+"')


class _Line(msgspec.Struct):
    type: str = ""
    timestamp: Any = None
    payload: dict[str, Any] = {}


_DECODER = msgspec.json.Decoder(_Line)


def failure_text(exit_code: int, output: str) -> str:
    return f"Exit code {exit_code}\n{output}"


def exit_code_of(payload: Raw, call_id: str) -> int | None:
    item = lookup(payload, ("item",)) or payload
    if call_id not in (item.get("id"), item.get("call_id")):
        return None
    code = item.get("exit_code") if "exit_code" in item else _output(item.get("output"))[0]
    return code if isinstance(code, int) else None


def turn_under_way(transcript: object) -> str | None:
    """The id of the first call of the latest response, while any of its calls is unanswered."""
    calls, answered = [], set()
    for line in lines.last_records(transcript, b'"call_id"'):
        payload = lookup(line, ("payload",))
        if payload.get("type") in _CALLS:
            calls.append(str(payload.get("call_id")))
        elif payload.get("type") in _RESULTS:
            if calls:
                break
            answered.add(str(payload.get("call_id")))
    return None if answered.issuperset(calls) else calls[-1]


def is_of_a_headless_run(path: Path) -> bool:
    """`codex exec`, or a subagent."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb'"source": ?(?:"exec"|\{)', file.read(2000)) is not None


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader = _Reader(recorder)
    recorder.session_id, recorder.agent_id = path.stem, None
    for line in lines.records(path, _DECODER, recorder.skipped):
        recorder.set_time(line.timestamp)
        reader.take(line.type, line.payload)
        if recorder.is_full:
            yield


class _Reader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._has_begun = False
        self._model: str | None = None
        self._turn = ""
        self._turn_has_results = True
        self._total_tokens: object = None
        self._script: tuple[str, str] | None = None  # the running script's call id and text
        self._script_made_calls = False

    def take(self, kind: str, payload: Raw) -> None:
        recorder = self._recorder
        item = lookup(payload, ("item",))
        match kind, payload.get("type"), item.get("type"):
            case "session_meta", _, _ if not self._has_begun:  # a fork repeats its parent's
                self._has_begun = True
                recorder.session_id = text(payload, "id") or recorder.session_id
                recorder.cwd = text(payload, "cwd", 2000)
                recorder.start()
            case "turn_context", _, _:
                self._model = text(payload, "model") or self._model
                recorder.cwd = text(payload, "cwd", 2000) or recorder.cwd
                is_planning = lookup(payload, ("collaboration_mode",)).get("mode") == "plan"
                recorder.permission_mode = "plan" if is_planning else "default"
            case "compacted", _, _:
                recorder.note(events.COMPACTION)
            case "event_msg", "user_message", _:
                recorder.prompt(str(payload.get("message", "")))
            case "event_msg", "item_completed", "UserMessage":
                recorder.prompt(response_text(item.get("content")))
            case "event_msg", "item_completed", "CommandExecution" | "FileChange" | "McpToolCall" if self._script:
                self._call_from_script(item)
            case "event_msg", "task_complete", _:
                recorder.note(events.STOP)
            case "event_msg", "token_count", _:
                self._tokens(lookup(payload, ("info",)))
            case "response_item", name, _ if name in _CALLS:
                self._call(payload)
            case "response_item", name, _ if name in _RESULTS:
                self._result(str(payload.get("call_id")), payload.get("output"))

    def _call(self, payload: Raw) -> None:
        call_id, name = str(payload.get("call_id")), str(payload.get("name"))
        if self._turn_has_results:
            self._turn, self._turn_has_results = f"{self._recorder.session_id}/{call_id}", False
        given = payload.get("input", payload.get("arguments"))
        if name == "exec":
            self._script, self._script_made_calls = (call_id, str(given)), False
            return
        arguments = _json_object(given) or {"input": given}
        if name == "apply_patch":
            arguments = as_edit(str(arguments.get("input")))
        elif name in _SHELL_TOOLS:
            name, arguments = "Bash", {"command": _command(arguments.get("cmd", arguments.get("command")))}
        elif (namespace := text(payload, "namespace")) and namespace.startswith("mcp__"):
            name = f"{namespace.rstrip('_')}__{name.lstrip('_')}"
        self._recorder.call(self._turn, self._model, call_id, name, arguments)

    def _result(self, call_id: str, given: object) -> None:
        self._turn_has_results = True
        code, output = _output(given)
        if self._script and self._script[0] == call_id:
            self._end_script(call_id, self._script[1], output)
        else:
            failed = bool(code) or (code is None and output.startswith(_REFUSALS))
            self._recorder.result(call_id, failure_text(code, output) if code else output, failed)

    def _call_from_script(self, item: Raw) -> None:
        self._script_made_calls = True
        arguments: object
        if item["type"] == "CommandExecution":
            name, arguments = "Bash", {"command": _command(item.get("command"))}
        elif item["type"] == "FileChange":
            changes = [(path, lookup(item, ("changes", path))) for path in lookup(item, ("changes",))]
            patch = "\n".join(f"*** Update File: {path}\n{change.get('unified_diff', '')}" for path, change in changes)
            name, arguments = "apply_patch", as_edit(patch)
        else:
            name, arguments = f"mcp__{item.get('server')}__{item.get('tool')}", item.get("arguments") or {}
        call_id, code = str(item.get("id")), item.get("exit_code")
        output = str(item.get("aggregated_output") or item.get("stdout") or item.get("result") or "")
        self._recorder.call(self._turn, self._model, call_id, name, arguments)
        failed = bool(code) or item.get("status") in ("failed", "declined")
        self._recorder.result(call_id, failure_text(code, output) if code else output, failed)

    def _end_script(self, call_id: str, script: str, output: str) -> None:
        """A rejected patch leaves no item of its own: only the script's error tells of it."""
        self._script = None
        if _REFUSALS[0] in output and (patches := _PATCH_IN_SCRIPT.findall(script)):
            patch = _json_object(f'{{"patch": {patches[-1]}}}').get("patch", "")
            self._recorder.call(self._turn, self._model, call_id, "apply_patch", as_edit(patch))
            self._recorder.result(call_id, output[output.index(_REFUSALS[0]) :], True)
        elif not self._script_made_calls:
            self._recorder.call(self._turn, self._model, call_id, "exec", {"input": script})
            self._recorder.result(call_id, output, output.startswith("Script error"))

    def _tokens(self, info: Raw) -> None:
        total, last = info.get("total_token_usage"), lookup(info, ("last_token_usage",))
        if not last or total == self._total_tokens:
            return  # repeated with each update of the rate limits
        self._total_tokens = total
        names = ("input_tokens", "output_tokens", "cache_write_input_tokens", "cached_input_tokens")
        given, output, written, read = (count if isinstance(count := last.get(name), int) else 0 for name in names)
        message_id = self._turn or f"{self._recorder.session_id}/{self._recorder.at.isoformat()}"
        self._recorder.usage(message_id, self._model, given - read - written, output, written, read)
        self._turn, self._turn_has_results = self._turn if self._script else "", True


def _json_object(given: object) -> Raw:
    try:
        value = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}  # free text
    return value if isinstance(value, dict) else {}


def _command(given: object) -> str:
    if not isinstance(given, list):
        return str(given or "")
    return str(given[2]) if len(given) == 3 and given[1] in ("-c", "-lc") else shlex.join(map(str, given))


def _output(given: object) -> tuple[int | None, str]:
    """The exit code, if one is stated, and the output without Codex's framing."""
    whole = response_text(given)
    if metadata := lookup(framed := _json_object(whole[:1] == "{" and whole), ("metadata",)):
        code = metadata.get("exit_code")
        return code if isinstance(code, int) else None, str(framed.get("output", ""))
    head, has_head, output = whole.partition("Output:\n")
    found = _EXIT_CODE.search(head) if has_head else None
    return int(found[1]) if found else None, output.lstrip("\n") if has_head else whole
