"""JSON Lines as hosts really write them, in bounded memory."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

MAX_LINE_BYTES = 32_000_000
_TAIL_BYTES = 128_000

Record = TypeVar("Record")
# Why lines were left out, and how many.
Skipped = Counter[str]


def records(path: Path, decoder: "msgspec.json.Decoder[Record]", skipped: Skipped) -> Iterator[Record]:
    with path.open("rb", buffering=1 << 20) as file:
        while line := file.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                while line and not line.endswith(b"\n"):
                    line = file.readline(1 << 20)
                skipped[f"lines over {MAX_LINE_BYTES // 1_000_000} MB"] += 1
                continue
            try:
                yield decoder.decode(line)
            except (ValueError, RecursionError):
                yield from _salvaged(line, decoder, skipped)


def _salvaged(line: bytes, decoder: "msgspec.json.Decoder[Record]", skipped: Skipped) -> Iterator[Record]:
    """The standard library also takes lone surrogates, stray bytes and several objects on a line."""
    text = line.decode("utf-8-sig", errors="replace").rstrip()
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, position)
            yield decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except msgspec.ValidationError:
            skipped["lines of an unknown shape"] += 1
        except (ValueError, RecursionError):
            unfinished = not line.endswith(b"\n") and text.startswith("{")
            skipped["unfinished last lines" if unfinished else "lines that are not JSON in UTF-8"] += 1
            return


def last_records(path: object, containing: bytes) -> Iterator[dict[str, Any]]:
    """Records near the end of a transcript that is still being written, newest first."""
    if not isinstance(path, str) or not path or not Path(path).is_file():
        return
    with Path(path).open("rb") as file:
        file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
        tail = file.read(_TAIL_BYTES)
    end = len(tail)
    while (found := tail.rfind(containing, 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, found) + 1
        try:
            yield msgspec.json.decode(tail[end:].partition(b"\n")[0], type=dict[str, Any])
        except (ValueError, RecursionError):
            continue  # cut by the window, or half written
