"""Codex's rollout files."""

import re
from collections.abc import Iterator
from pathlib import Path

from kibitzer.sources.raw import Environment, first_value, user_home
from kibitzer.sources.transcripts.codex.forks import CopiedHistory
from kibitzer.sources.transcripts.codex.reader import Reader
from kibitzer.sources.transcripts.codex.records import DECODER
from kibitzer.sources.transcripts.recorder import Recorder

_LINE_TYPE = re.compile(rb'"type"\s*:\s*"(?:session_meta|response_item|event_msg|turn_context)"')


def recognises(start: bytes) -> bool:
    return bool(_LINE_TYPE.search(start)) and b'"payload"' in start


def thread_of(path: Path, start: bytes) -> tuple[str, str | None]:
    meta = start.partition(b"\n")[0]  # a fork repeats its parent's after its own
    if b'"session_meta"' not in meta:
        return path.stem, None
    own = first_value(meta, "id") or path.stem
    parent = first_value(meta, "parent_thread_id")
    root = first_value(meta, "session_id")
    if root and root != own and (parent or b'"subagent"' in meta):
        return root, own
    return (parent, own) if parent else (own, None)


def usual_folders(environment: Environment) -> list[Path]:
    home = Path(environment.get("CODEX_HOME") or user_home(environment) / ".codex").expanduser()
    return [home / "sessions", home / "archived_sessions"]


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader, copied = Reader(recorder), CopiedHistory(path)
    for line in recorder.records(path, DECODER):
        reader.take(line, copied.holds(line))
        if recorder.is_full:
            yield
    reader.finish()
