"""Pi's session files. A fork copies its parent's entries with their ids and times; Pi has no subagents."""

import re
from collections.abc import Iterator
from pathlib import Path

from kibitzer.sources import events, lines
from kibitzer.sources.raw import Environment, Raw, count, first_value, lookup, renamed, tables, text, user_home
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.transcripts.results import Result, exited, killed, timed_out
from kibitzer.sources.trim import response_text

_EDIT_NAMES = {"path": "file_path", "oldText": "old_string", "newText": "new_string"}
_ENDING = re.compile(r"Command (?:exited with code (-?\d{1,10})|(timed out) after .*|aborted)")


def recognises(start: bytes) -> bool:
    header = start.partition(b"\n")[0]
    return header.startswith(b"{") and first_value(header, "type") == "session" and b'"cwd"' in header


def thread_of(path: Path, start: bytes) -> tuple[str, None]:
    return first_value(start, "id") or path.stem, None


def usual_folders(environment: Environment) -> list[Path]:
    folder = Path(environment.get("PI_CODING_AGENT_DIR") or user_home(environment) / ".pi/agent")
    return [Path(environment.get("PI_CODING_AGENT_SESSION_DIR") or folder / "sessions").expanduser()]


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    for entry in recorder.records(path, lines.ANY_TABLE):
        recorder.line_id = text(entry, "id")
        recorder.set_time(entry.get("timestamp"))
        message = lookup(entry, ("message",))
        match entry.get("type"), message.get("role"):
            case "session", _:
                recorder.cwd = text(entry, "cwd", 2000)
                recorder.start()
            case "compaction", _:
                recorder.note(events.COMPACTION)
            case "message", "user":
                recorder.prompt(response_text(message.get("content")))
            case "message", "assistant":
                _response(message, recorder)
            case "message", "toolResult":
                recorder.result(str(message.get("toolCallId")), *_result(message))
        if recorder.is_full:
            yield


def _response(message: Raw, recorder: Recorder) -> None:
    message_id, model = f"{recorder.line_id}/{recorder.at.isoformat()}", text(message, "model")
    tokens = [count(lookup(message, ("usage",)), name) for name in ("input", "output", "cacheWrite", "cacheRead")]
    if any(tokens):
        recorder.usage(message_id, model, *tokens)
    blocks = tables(message.get("content"))
    for block in blocks:
        if block.get("type") == "toolCall":
            name, arguments = str(block.get("name")), lookup(block, ("arguments",))
            if name in ("read", "edit", "write"):
                arguments = renamed(arguments, _EDIT_NAMES)
            if name == "edit" and "edits" in arguments:
                arguments["edits"] = [renamed(edit, _EDIT_NAMES) for edit in tables(arguments["edits"])]
            recorder.call(message_id, model, str(block.get("id")), name, arguments)
    if message.get("stopReason") in ("stop", "length"):
        recorder.reply(message_id, response_text(blocks).strip(), is_final=True)
    elif message.get("stopReason") == "aborted":
        recorder.note(events.INTERRUPT)


def _result(message: Raw) -> Result:
    whole, failed = response_text(message.get("content")), message.get("isError") is True
    output, _, last_line = whole.rpartition("\n")
    if not (ending := failed and _ENDING.fullmatch(last_line)):
        return Result(whole, failed)
    if ending[1]:
        return exited(int(ending[1]), output)
    return timed_out(output) if ending[2] else killed(whole)
