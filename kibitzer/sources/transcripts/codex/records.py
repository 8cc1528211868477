"""What a rollout's lines hold: tool calls, their results, and the items in which Codex reports finished work."""

import json
import re
import shlex
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from kibitzer.sources.outcomes import failure_text
from kibitzer.sources.patches import as_edit, as_patch
from kibitzer.sources.paths import program_name
from kibitzer.sources.raw import Raw, lookup, text
from kibitzer.sources.trim import response_text

SHELL, PATCH, POLL = "Bash", "apply_patch", "write_stdin"
CALLS = ("function_call", "custom_tool_call", "local_shell_call")
RESULTS = ("function_call_output", "custom_tool_call_output")
# Each as newer and older clients name it.
_COMMAND_ITEMS = ("CommandExecution", "exec_command_end")
_PATCH_ITEMS = ("FileChange", "patch_apply_end")
_MCP_ITEMS = ("McpToolCall", "mcp_tool_call_end")

_SHELL_TOOLS = ("exec_command", "shell_command", "shell", "local_shell", "container.exec")
_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "cmd")
_RUNS_NEXT_WORD = ("-c", "-lc", "-command", "/c")
_HEADER_STARTS = ("Chunk ID:", "Command:", "Exit code:", "Wall time", "Process ")
_EXIT_CODE = re.compile(r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,10})\r?$")
_RUNNING = re.compile(r"(?m)^Process running with session ID (\w{1,40})")
_ABORTED = re.compile(r"(?:Wall time: [\d.]{1,12} seconds\n)?aborted\b")
_REFUSALS = (
    "apply_patch verification failed", "patch rejected", "exec command rejected", "failed to parse",
    "unsupported call", "exec_command failed", "write_stdin failed", "execution error", "failed in sandbox",
    "approval required", "Command blocked by", "Tool call blocked by", "collab spawn failed", "tool call error",
)  # fmt: skip
_KILLED = -1  # the exit code of a process that Codex ended


class Line(Struct, gc=False):
    type: str = ""
    timestamp: Any = None
    payload: dict[str, Any] = {}


DECODER = msgspec.json.Decoder(Line)
_JSON = json.JSONDecoder(strict=False)


class Use(Struct, gc=False):
    """A tool call, named as Codex's hooks name it."""

    name: str
    arguments: Raw
    folder: str | None = None


class Result(Struct, gc=False):
    output: str = ""
    exit_code: int | None = None
    process: str | None = None  # the id by which a command can be polled
    is_refused: bool = False
    is_killed: bool = False
    duration_ms: int | None = None

    @property
    def is_error(self) -> bool:
        return bool(self.exit_code) or self.is_refused

    @property
    def has_ended(self) -> bool:
        return self.exit_code is not None or self.is_refused or self.is_killed

    @property
    def text(self) -> str:
        return failure_text(self.exit_code, self.output) if self.exit_code else self.output


class Item(Struct, gc=False):
    id: str
    use: Use
    result: Result


def called(payload: Raw) -> tuple[str, object]:
    """The tool's name and its input."""
    if payload.get("type") == "local_shell_call":
        return "local_shell", payload.get("action")
    name, namespace = str(payload.get("name")), text(payload, "namespace") or ""
    if namespace.startswith("mcp__") or namespace == "web":
        name = f"{namespace.rstrip('_')}__{name.lstrip('_')}"
    return name, payload.get("input", payload.get("arguments"))


def use_of(name: str, given: object) -> Use:
    arguments = parsed(given)
    if not isinstance(arguments, dict):
        arguments = {"input": given}
    if name == PATCH:
        return Use(PATCH, as_edit(str(arguments.get("input") or arguments.get("patch"))))
    if name not in _SHELL_TOOLS:
        return Use(name, arguments)
    folder = text(arguments, "workdir", 2000) or text(arguments, "working_directory", 2000)
    return _shell_use(arguments.get("cmd", arguments.get("command")), folder)


def result_of(given: object) -> Result:
    """A result without Codex's framing."""
    whole = response_text(given)
    framed = parsed(whole) if whole.startswith("{") and '"metadata"' in whole else None
    if isinstance(framed, dict) and "exit_code" in (metadata := lookup(framed, ("metadata",))):
        return ended(metadata["exit_code"], str(framed.get("output", "")))
    if _ABORTED.match(whole):
        return Result(whole, is_killed=True)
    if not whole.startswith(_HEADER_STARTS):
        return Result(whole, is_refused=whole.startswith(_REFUSALS))
    # The header may begin with the command, which can hold anything.
    start = max(whole.find("\nChunk ID: "), 0) if whole.startswith("Command:") else 0
    header, _, output = whole[start:].partition("Output:")
    if found := _EXIT_CODE.search(header):
        return ended(int(found[1]), output.lstrip("\r\n"))
    running = _RUNNING.search(header)
    return Result(output.lstrip("\r\n"), process=running[1] if running else None)


def ended(exit_code: object, output: str) -> Result:
    return Result(output, exit_code if isinstance(exit_code, int) else None, is_killed=exit_code == _KILLED)


def item_of(payload: Raw) -> Item | None:
    """A command, patch or MCP call that has finished."""
    item = lookup(payload, ("item",)) if payload.get("type") == "item_completed" else payload
    kind = item.get("type")
    if kind in _COMMAND_ITEMS and item.get("source") not in ("user_shell", "unified_exec_interaction"):
        use = _shell_use(item.get("command"), _folder(text(item, "cwd", 2000)))
        result = ended(item.get("exit_code"), str(item.get("aggregated_output") or item.get("stdout") or ""))
        result.process = str(item["process_id"]) if item.get("process_id") else None
    elif kind in _PATCH_ITEMS:
        use = Use(PATCH, as_edit(as_patch(lookup(item, ("changes",)))))
        result = Result(str(item.get("stderr") or item.get("stdout") or ""), 0)
    elif kind in _MCP_ITEMS:
        use, result = _mcp_call(item)
    else:
        return None
    if item.get("status") == "declined":
        result = Result(f"{'patch' if use.name == PATCH else 'exec command'} rejected by user", is_refused=True)
    elif item.get("status") == "failed" or item.get("success") is False:
        result.is_refused = True
    result.duration_ms = _milliseconds(lookup(item, ("duration",)))
    return Item(str(item.get("id") or item.get("call_id")), use, result)


def parsed(given: object) -> object:
    """JSON's value; None for free text."""
    if not isinstance(given, str):
        return given
    try:
        return _JSON.raw_decode(given.lstrip())[0] if given.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _milliseconds(duration: Raw) -> int | None:
    seconds, nanoseconds = duration.get("secs"), duration.get("nanos")
    if not isinstance(seconds, int) or not isinstance(nanoseconds, int):
        return None
    total = seconds * 1000 + nanoseconds // 1_000_000
    return total if 0 <= total < 2**30 else None


def _mcp_call(item: Raw) -> tuple[Use, Result]:
    invocation = lookup(item, ("invocation",)) or item
    use = Use(f"mcp__{invocation.get('server')}__{invocation.get('tool')}", lookup(invocation, ("arguments",)))
    outcome = lookup(item, ("result",))
    answer = lookup(outcome, ("Ok",)) or outcome
    error = outcome.get("Err") or item.get("error")
    output = response_text(error or answer.get("content"))
    return use, Result(output, 0, is_refused=bool(error or answer.get("isError")))


def _shell_use(command: object, folder: str | None) -> Use:
    if not isinstance(command, list):
        return Use(SHELL, {"command": str(command or "")}, folder)
    words = [str(word) for word in command]
    if len(words) == 2 and words[0] == PATCH:
        return Use(PATCH, as_edit(words[1]), folder)
    is_wrapped = len(words) > 2 and program_name(words[0]).lower() in _SHELLS and words[-2].lower() in _RUNS_NEXT_WORD
    return Use(SHELL, {"command": words[-1] if is_wrapped else shlex.join(words)}, folder)


def _folder(given: str | None) -> str | None:
    if not given or not given.startswith("file://"):
        return given
    path = unquote(given.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path  # file:///C:/code
