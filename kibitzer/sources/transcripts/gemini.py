"""Gemini CLI's chat files: one JSON document in older versions, JSON Lines in newer ones."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.errors import KibitzerError
from kibitzer.sources import events, lines
from kibitzer.sources.raw import UUID, Environment, Raw, count, first_value, lookup, tables, text, user_home
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.transcripts.results import Result, exited, killed
from kibitzer.sources.trim import response_text

_SIGN = re.compile(rb'"(?:projectHash|startTime)"\s*:\s*"|"type"\s*:\s*"gemini"')
_FRAMING = re.compile(
    r"(?m)^(?:</?untrusted_context>|(?:Process Group PGID|Background PIDs|Signal|Directory|Command): .*"
    r"|Error: \(none\)|Exit Code: (?:(-?\d{1,10})|\(none\)))$\n?"
)
_SIGNAL = re.compile(r"(?m)^Signal: (?:[1-9]\d?|SIG\w+)$")
_MACHINE_PROMPTS = ("System: ", "[System: ")
_PATH = re.compile(r"(?<![\w/.~])(?:/|[A-Za-z]:\\)[^\n:]{1,200}")


def recognises(start: bytes) -> bool:
    # In other hosts' files these words can only be in a tool's arguments, and never in the first line.
    header = start if start[1:2].isspace() and b'"messages"' in start else start.partition(b"\n")[0]
    return start.startswith(b"{") and bool(_SIGN.search(header)) and b'"sessionId"' in header


def thread_of(path: Path, start: bytes) -> tuple[str, str | None]:
    """A subagent's file is in a folder named after its parent; in older versions, it has its parent's id."""
    own_id = first_value(start, "sessionId") or path.stem
    if first_value(start.partition(b'"messages"')[0].partition(b'"content"')[0], "kind") != "subagent":
        return own_id, None
    if path.parent.parent.name == "chats" or UUID.fullmatch(path.parent.name):
        return path.parent.name, own_id
    return own_id, path.stem


def usual_folders(environment: Environment) -> list[Path]:
    return sorted(Path(environment.get("GEMINI_CLI_HOME") or user_home(environment)).glob(".gemini/tmp/*/chats"))


def common_tool_name(name: str) -> str:
    """`mcp_server_tool` as the other hosts spell it."""
    return re.sub(r"^mcp_([^_]+(?:_mcp)?)_", r"mcp__\1__", name)


def mode_after(name: str, result: Result) -> str | None:
    """The permission mode that a call switched to, if it did."""
    mode: str | None = vocabulary("situation")["mode_after"].get(name)
    return None if result.is_error or "Plan rejected" in result.text[:100] else mode


def read_result(name: str, result: str, failed: bool) -> Result:
    """A result without framing or hook context. The shell tool succeeds whatever its command does."""
    result = result.partition("\n\n<hook_context>")[0]
    if name != "run_shell_command":
        return Result(result, failed)
    codes = [int(code) for code in _FRAMING.findall(result) if code]
    output = _FRAMING.sub("", result).removeprefix("Output: ")
    if codes and codes[-1]:
        return exited(codes[-1], output)
    if output.startswith("Command was cancelled") or _SIGNAL.search(result[-200:]):
        return killed(output)
    return Result(output, failed)


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader = _Reader(recorder)
    recorder.cwd = _marked_folder(path) or recorder.cwd or _hashed_folder(path.parent, _project_hash(path))
    for message in _messages(path, recorder):
        reader.take(message)
        if recorder.is_full:
            yield


def _messages(path: Path, recorder: Recorder) -> Iterator[Raw]:
    is_document = not re.match(rb"[^{]*\{[^\n]*\}\s*\n", lines.start_of(path, 16_000))
    for record in lines.document(path, lines.ANY_TABLE) if is_document else recorder.records(path, lines.ANY_TABLE):
        yield from (record, *tables(record.get("messages")))


class _Reader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._compacted_at: datetime | None = None
        self._prompts: set[int] = set()

    def take(self, message: Raw) -> None:
        recorder = self._recorder
        recorder.set_time(message.get("timestamp") or message.get("startTime"))
        if "sessionId" in message:
            if not recorder.agent_id:
                recorder.start()
        elif message.get("type") == "user":
            self._prompt(response_text(message.get("displayContent") or message.get("content")).strip())
        elif message.get("type") == "gemini":
            self._response(message)
        elif message.get("type") == "info" and message.get("content") == "Request cancelled.":
            recorder.note(events.INTERRUPT)
        for rewritten in tables(lookup(message, ("$set",)).get("messages"))[:2]:
            if rewritten.get("type") == "user" and _is_summary(response_text(rewritten.get("content"))):
                self.take(rewritten)

    def _prompt(self, prompt: str) -> None:
        recorder = self._recorder
        # Compaction writes its summary as a prompt, and then again the messages that it kept.
        just_compacted = self._compacted_at and recorder.at - self._compacted_at < timedelta(seconds=1)
        if _is_summary(prompt):
            self._compacted_at = recorder.at
            recorder.note(events.COMPACTION, prompt, timed=False)
        elif prompt and not prompt.startswith("<session_context>"):
            if is_machine_made := prompt.startswith(_MACHINE_PROMPTS):
                recorder.drop_reply()
            if not (just_compacted and hash(prompt) in self._prompts):
                recorder.prompt(prompt, is_machine_made)
            self._prompts.add(hash(prompt))

    def _response(self, message: Raw) -> None:
        """A message is written again whenever one of its calls moves on."""
        recorder, message_id, model = self._recorder, str(message.get("id")), text(message, "model")
        if tokens := lookup(message, ("tokens",)):
            given, output, read = count(tokens, "input"), count(tokens, "output"), count(tokens, "cached")
            fresh = given - read + count(tokens, "tool")
            recorder.usage(message_id, model, fresh, output + count(tokens, "thoughts"), 0, read)
        for call in (calls := tables(message.get("toolCalls"))):
            self._call(message_id, model, call)
        # Without a model, it is one that the client made up or copied.
        if not calls and (model or tokens) and (words := response_text(message.get("content")).strip()):
            recorder.reply(message_id, words)

    def _call(self, message_id: str, model: str | None, call: Raw) -> None:
        recorder, arguments = self._recorder, lookup(call, ("args",))
        call_id, name, status = str(call.get("id")), common_tool_name(str(call.get("name"))), call.get("status")
        recorder.call(message_id, model, call_id, name, arguments)
        if kind := name == "invoke_agent" and text(arguments, "agent_name"):
            recorder.expect_agent(str(arguments.get("prompt")), kind)
        if status not in ("success", "error", "cancelled") or not recorder.tool_awaited(call_id):
            return
        recorder.set_time(call.get("timestamp"))
        response = _tool_response(call)
        given = "[Operation Cancelled]" if status == "cancelled" else response.get("error") or response.get("output")
        result = read_result(name, str(given or ""), status != "success")
        recorder.result(call_id, *result)
        recorder.permission_mode = mode_after(name, result) or recorder.permission_mode


def _is_summary(prompt: str) -> bool:
    return "<state_snapshot>" in prompt and prompt.rstrip("`\n ").endswith("</state_snapshot>")


def _marked_folder(path: Path) -> str | None:
    markers = [folder / ".project_root" for folder in path.parents[1:3]]
    return next((files.read_text(each).strip() for each in markers if each.is_file()), None)


def _project_hash(path: Path) -> str | None:
    return first_value(lines.start_of(path, 16_000), "projectHash")


@lru_cache(maxsize=100)
def _hashed_folder(chats: Path, project_hash: str | None) -> str | None:
    """Without a `.project_root` there is only a hash. Try the paths that are mentioned in any chat with that hash."""
    for path in sorted(filter(Path.is_file, chats.iterdir())) if project_hash else ():
        with suppress(OSError, KibitzerError):  # import reports such a file when it comes to it
            for message in _messages(path, Recorder()) if _project_hash(path) == project_hash else ():
                if found := next((each for each in _mentioned_folders(message) if _hash(each) == project_hash), None):
                    return found
    return None


def _mentioned_folders(message: Raw) -> Iterator[str]:
    texts = [response_text(message.get("content"))]
    for call in tables(message.get("toolCalls")):
        texts += map(str, [*lookup(call, ("args",)).values(), *_tool_response(call).values()])
    for path in {path for each in texts for path in _PATH.findall(each, 0, 2000)}:
        yield from (path[: end.start()] for end in re.finditer(r"""[/\\\s"'`]|$""", path))


def _tool_response(call: Raw) -> Raw:
    return lookup(next(iter(tables(call.get("result"))), {}), ("functionResponse", "response"))


def _hash(folder: str) -> str:
    return hashlib.sha256(folder.encode(errors="replace")).hexdigest()
