"""JSON and JSON Lines as hosts really write them, compressed or not, in bounded memory."""

import gzip
import io
import json
import lzma
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import zstandard

from kibitzer.errors import KibitzerError

MAX_LINE_BYTES = 32_000_000
MAX_DOCUMENT_BYTES = 250_000_000
_TAIL_BYTES = 128_000

Record = TypeVar("Record")
# Why lines were left out, and how many.
Skipped = Counter[str]
ANY_TABLE = msgspec.json.Decoder(dict[str, Any])


@contextmanager
def _opened(path: Path, buffer_size: int = 1 << 17) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    with io.BufferedReader(io.FileIO(path), buffer_size) as file:
        magic = file.peek()[:6]
        try:
            if magic.startswith(b"\x1f\x8b"):
                yield gzip.GzipFile(fileobj=file)
            elif magic == b"\xfd7zXZ\0":
                yield lzma.LZMAFile(file)  # noqa: SIM115 - it holds only the file above
            elif magic.startswith(zstandard.FRAME_HEADER) or magic[1:4] == b"*M\x18":  # pzstd's first frame
                yield io.BufferedReader(zstandard.open(file))
            else:
                yield file
        except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError):
            raise KibitzerError("the compressed data is damaged or cut short") from None


def start_of(path: Path, size: int) -> bytes:
    with _opened(path, size) as file:
        return file.read(size)


def whole(path: Path) -> bytes:
    with _opened(path) as file:
        content = b"".join(islice(iter(lambda: file.read(1_000_000), b""), MAX_DOCUMENT_BYTES // 1_000_000))
        if file.read(1):
            raise KibitzerError(f"over {MAX_DOCUMENT_BYTES // 1_000_000} MB, and not JSON Lines")
    return content


def document(path: Path, decoder: "msgspec.json.Decoder[Record]") -> list[Record]:
    """A file that is one JSON object, without what a program printed before it."""
    content = whole(path)
    found = decoded(content[max(content.find(b"{"), 0) :], decoder, Skipped())
    if not found:
        raise KibitzerError("not valid JSON, or cut short")
    return found


def decoded(content: bytes, decoder: "msgspec.json.Decoder[Record]", skipped: Skipped) -> list[Record]:
    try:
        return [decoder.decode(content)]
    except (ValueError, RecursionError):
        return list(_salvaged(content, decoder, skipped))


def records(path: Path, decoder: "msgspec.json.Decoder[Record]", skipped: Skipped) -> Iterator[Record]:
    with _opened(path) as file:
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
