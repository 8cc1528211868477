"""One append-only file per session. Nothing is acknowledged before it is here."""

import os
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from kibitzer import files
from kibitzer.engine.finding import Finding
from kibitzer.home import Home, digest
from kibitzer.sources.events import Event
from kibitzer.store.mark import Mark


class PatternRun(Struct, tag="run"):
    session_id: str
    suggestion_type: str
    ran_at: datetime
    elapsed_ms: float
    failed: bool


Record = Event | Finding | PatternRun | Mark
_DECODER = msgspec.json.Decoder(Record)


def journal_path(home: Home, session_id: str) -> Path:
    return home.journals / f"{digest(session_id)}.jsonl"


def sizes(home: Home) -> dict[str, int]:
    entries = os.scandir(home.journals) if home.journals.is_dir() else ()
    return {
        entry.name: found[1]
        for entry in entries
        if entry.name.endswith(".jsonl") and (found := files.stamp(entry.path))
    }


def append(path: Path, *records: Record) -> tuple[int, int]:
    """Returns where the records start and end. The first newline ends any line that a crash left torn."""
    content = b"\n" + b"\n".join(map(msgspec.json.encode, records)) + b"\n"
    end = files.append(path, content)
    return end - len(content), end


def read(path: Path, offset: int = 0, limit: int | None = None) -> tuple[list[Record], int, int]:
    """The whole records after an offset, the offset after them, and the number of damaged lines."""
    records: list[Record] = []
    damaged = 0
    with path.open("rb") as file:
        file.seek(offset)
        for line in islice(file, limit):
            if not line.endswith(b"\n"):
                break  # still being written
            offset += len(line)
            try:
                records += [_DECODER.decode(line)] if len(line) > 1 else []
            except ValueError:
                damaged += 1
    return records, offset, damaged


def is_unreadable(path: Path) -> bool:
    """It has text, and not one whole record."""
    return not read(path, limit=3)[0] and path.stat().st_size > 0 and not read(path)[0]


def beginning(path: Path) -> str:
    with path.open("rb") as file:
        return digest(file.read(100))


def has_event_before(path: Path, offset: int, end: datetime) -> bool:
    """Events are in the order of their arrival, so the first few records tell."""
    return any(isinstance(record, Event) and record.received_at < end for record in read(path, offset, limit=100)[0])
