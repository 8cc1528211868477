"""A fork's rollout begins with a copy of its parent's, under new timestamps. That history is the parent's."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from kibitzer.sources import lines
from kibitzer.sources.lines import Skipped
from kibitzer.sources.raw import lookup, text
from kibitzer.sources.transcripts.codex.records import DECODER, Line

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-(?=7)")


def marked_lines(path: Path, skipped: Skipped) -> Iterator[tuple[Line, bool]]:
    """Each line, and whether it is a copy."""
    remaining = lines.records(path, DECODER, skipped)
    first = next(remaining, None)
    if first is None:
        return
    yield first, False
    own_id, parent_id = text(first.payload, "id"), text(first.payload, "forked_from_id")
    originals: Iterator[object] | None = None
    has_turn_ids = False
    for line in remaining:
        if line.type == "session_meta":
            parent_id = parent_id or (named if (named := text(line.payload, "id")) != own_id else None)
            continue
        is_copy = bool(parent_id)
        if parent_id and (is_older := _is_older(text(line.payload, "turn_id"), own_id)) is not None:
            is_copy, has_turn_ids = is_older, True
        elif parent_id and not has_turn_ids and (mark := _mark(line)):
            originals = originals or _marks_of(parent_id, path)
            is_copy = mark in originals  # uses them up, so the order counts
        yield line, is_copy
        if not is_copy:
            break
    yield from ((line, False) for line in remaining)


def _is_older(turn_id: str | None, thread_id: str | None) -> bool | None:
    """Both are UUIDs that begin with the time."""
    turn, thread = (_TIME_ORDERED_ID.match(each or "") for each in (turn_id, thread_id))
    return turn[0] < thread[0] if turn and thread else None


def _marks_of(thread_id: str, fork: Path) -> Iterator[object]:
    """Without turn ids, only the parent's own file tells what was copied."""
    homes = [folder.parent for folder in fork.parents if folder.name in ("sessions", "archived_sessions")]
    name = f"*{glob.escape(Path(thread_id).name)}*"
    patterns = (f"sessions/*/*/*/{name}", f"*sessions/{name}")
    candidates = [*fork.parent.glob(name), *(each for home in homes for pattern in patterns for each in home.glob(pattern))]
    if parent := next((each for each in candidates if each != fork and each.is_file()), None):
        yield from filter(None, map(_mark, lines.records(parent, DECODER, Skipped())))


def _mark(line: Line) -> object:
    """What tells a prompt, a call or a token count from any other."""
    payload = line.payload
    item = lookup(payload, ("item",))
    if payload.get("type") == "user_message" or item.get("type") == "UserMessage":
        return payload.get("message") or item.get("content")
    return payload.get("call_id") or lookup(payload, ("info",)).get("total_token_usage")
