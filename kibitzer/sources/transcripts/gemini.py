"""Gemini CLI's chat files: one JSON document in older versions, JSON Lines in newer ones."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from kibitzer import files
from kibitzer.sources import lines
from kibitzer.sources.documents import read_document
from kibitzer.sources.raw import Raw, lookup, text
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import response_text

_DECODER = msgspec.json.Decoder(dict[str, Any])
_FRAMING = re.compile(
    r"(?m)^(?:</?untrusted_context>|(?:Process Group PGID|Background PIDs|Signal|Directory|Command): .*"
    r"|Error: \(none\)|Exit Code: (-?\d{1,5}))$\n?"
)


def common_tool_name(name: str) -> str:
    """`mcp_server_tool` as the other hosts spell it."""
    return re.sub(r"^mcp_([^_]+(?:_mcp)?)_", r"mcp__\1__", name)


def plain_result(tool_name: str, result: str) -> tuple[str, bool]:
    """A result without framing or hook context, and whether it tells of a non-zero exit."""
    result = result.partition("\n\n<hook_context>")[0]
    if tool_name != "run_shell_command":
        return result, False
    codes = [code for code in _FRAMING.findall(result) if code]
    output = _FRAMING.sub("", result).removeprefix("Output: ")
    failed = bool(codes) and int(codes[-1]) != 0
    return f"Exit code {codes[-1]}\n{output}" if failed else output, failed


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    records: Iterable[Raw]
    if path.suffix == ".json":
        document = read_document(path)
        records = [document, *_tables(document.get("messages"))]
    else:
        records = lines.records(path, _DECODER, recorder.skipped)
    marker = path.parent.parent / ".project_root"
    recorder.cwd = files.read_text(marker).strip() if marker.is_file() else None
    recorder.session_id, recorder.agent_id = path.stem, None
    for record in records:
        recorder.set_time(record.get("timestamp") or record.get("startTime"))
        if session_id := text(record, "sessionId"):
            recorder.session_id = session_id
            recorder.start()
        elif record.get("type") == "user":
            prompt = response_text(record.get("displayContent") or record.get("content")).strip()
            if prompt and not prompt.startswith("<session_context>"):
                recorder.prompt(prompt)
        elif record.get("type") == "gemini":
            _response(record, recorder)
        if recorder.is_full:
            yield


def _response(message: Raw, recorder: Recorder) -> None:
    """A message is written again whenever one of its calls moves on."""
    message_id, model_name = str(message.get("id")), text(message, "model")
    if tokens := lookup(message, ("tokens",)):
        names = ("input", "output", "thoughts", "cached")
        given, output, thoughts, read = (count if isinstance(count := tokens.get(name), int) else 0 for name in names)
        recorder.usage(message_id, model_name, given - read, output + thoughts, 0, read)
    for call in _tables(message.get("toolCalls")):
        call_id, name, status = (
            str(call.get("id")),
            common_tool_name(str(call.get("name"))),
            call.get("status"),
        )
        recorder.call(message_id, model_name, call_id, name, call.get("args") or {})
        if status in ("success", "error", "cancelled"):
            recorder.set_time(call.get("timestamp"))
            response = lookup(next(iter(_tables(call.get("result"))), {}), ("functionResponse", "response"))
            result, failed = plain_result(name, str(response.get("error") or response.get("output") or ""))
            result = "[Operation Cancelled]" if status == "cancelled" else result
            recorder.result(call_id, result, failed or status != "success")


def _tables(given: object) -> list[Raw]:
    return [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []
