"""A memory file: a query over one session and, optionally, one that sums up what several sessions learnt."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec

from kibitzer import files
from kibitzer.bundle import sql
from kibitzer.config.schema import Line, checked
from kibitzer.engine.header import MAX_SQL_BYTES, read_header
from kibitzer.errors import KibitzerError
from kibitzer.home import digest

HELPER_MACROS = ("macros/helpers", "macros/habits")
_HEADER = {"summary": Line, "sessions": Annotated[int, msgspec.Meta(ge=1, le=1000)]}


@dataclass(frozen=True)
class Memory:
    id: str
    path: Path
    layer: str
    text: str
    digest: str
    summary: str = ""
    sessions: int = 200  # how many earlier sessions are recalled


@cache
def macros_digest() -> str:
    """What is stored of a query's results is stale once a macro that it may call has changed."""
    return digest(*map(sql, HELPER_MACROS))


def read_memory(path: Path, layer: str) -> Memory:
    name, text = path.stem.lower(), files.read_text(path, MAX_SQL_BYTES)
    faults = [] if re.fullmatch(r"[a-z0-9_-]+", name) else ["its name may hold only letters, digits, _ and -"]
    header = checked(read_header(text, path), _HEADER, faults)
    if faults:
        raise KibitzerError(f"{path}: {'; '.join(faults)}")
    return Memory(name, path, layer, text, digest(name, text, macros_digest()), **header)
