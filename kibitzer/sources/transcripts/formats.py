"""The transcript formats, and which of them a file is in. To add one, write its module and list it here."""

import codecs
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from kibitzer.sources import lines
from kibitzer.sources.raw import Environment, first_value, parse_time
from kibitzer.sources.transcripts import claude, codex, copilot, gemini, opencode, pi
from kibitzer.sources.transcripts.recorder import Recorder


class Format(Protocol):
    """A format's module. `start` is the beginning of the file, decompressed; it may end in the middle of a line."""

    def recognises(self, start: bytes) -> bool: ...

    def thread_of(self, path: Path, start: bytes) -> tuple[str, str | None] | None:
        """The file's session, and its subagent if it holds one. None if a closer look does not bear it out."""

    def read_transcript(self, path: Path, recorder: Recorder) -> Iterator[None]:
        """Tell the recorder, which is at the file's thread, what the file holds. Yield whenever it is full."""

    def usual_folders(self, environment: Environment) -> list[Path]: ...


# The first to recognise a file reads it, so the one with the loosest signs comes last.
FORMATS: dict[str, Format] = {
    "copilot": copilot,
    "pi": pi,
    "opencode": opencode,
    "gemini": gemini,
    "codex": codex,
    "claude": claude,
}
EMPTY = "empty files"
NOT_A_FILE = "pipes and devices"
NOT_JSON = "files that are not JSON"
_NOT_READ = {
    "Cursor's transcripts, which hold no results, times or tokens": rb'\{\s*"role"\s*:\s*"\w+"\s*,\s*"message"\s*:',
    "archives (unpack them first)": rb"(?s)PK\x03\x04|BZh\d|7z\xbc\xaf|.{257}ustar",
    "files in UTF-16 (save them as UTF-8)": rb"\xff\xfe[{\[]\0|\xfe\xff\0[{\[]",
}
_AUDIT_LOG = "Claude Code's audit logs and streamed output, which repeat its transcripts"
# A first line can be long: a pasted picture, say.
_START_SIZES = (16_000, 1_000_000, lines.MAX_LINE_BYTES)


class Identity(NamedTuple):
    host: str
    session_id: str
    agent_id: str | None
    started_at: datetime | None


def identify(path: Path) -> Identity | str:
    """What a file holds, by its content; or the kind of file that it is, if import does not read that kind."""
    if not path.is_file():
        return NOT_A_FILE
    for size in _START_SIZES:
        content = lines.start_of(path, size)
        start = content.removeprefix(codecs.BOM_UTF8).lstrip()
        if not start:
            return EMPTY if content or not path.stat().st_size else "compressed files that are empty or cut short"
        if kind := next((kind for kind, sign in _NOT_READ.items() if re.match(sign, start)), None):
            return kind
        for host, module in FORMATS.items():
            if module.recognises(start) and (thread := module.thread_of(path, start)):
                return Identity(host, *thread, parse_time(first_value(start, "timestamp")))
        if claude.is_a_log(start):
            return _AUDIT_LOG
        if len(content) < size or not start.startswith(b'{"') or start.count(b"\n") > 1000:
            break
    return "JSON files that are no known agent's transcript" if re.match(rb'\[?\s*\{\s*"', start) else NOT_JSON


def usual_folders(environment: Environment, host: str | None = None) -> list[Path]:
    """Where a host, or every host, keeps its transcripts."""
    modules = [module for name, module in FORMATS.items() if host in (None, name)]
    return [folder for module in modules for folder in module.usual_folders(environment)]
