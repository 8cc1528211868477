"""The file that a call read or edited, as it is on disk."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import PurePosixPath
from zlib import crc32

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Disk, Imported
from kibitzer.sources.paths import file_kind, relative

MAX_FILE_BYTES = 500_000
_IMPORTS_WITHIN_BYTES = 8000
_IMPORT = re.compile(
    rb"""(?x) \n (?:import|from|\}\ from|\#include|using|require\w*+|\ {0,4}(?:use|alias|mod)|const[^\n=]++=\ require)
    \b[^\n]*+"""
)
_LAYOUT = b" \t\r\n\"',;()\\"


def look_at(path: str, root: str | None, is_edit: bool, seen: Mapping[str, int]) -> Disk | None:
    """`seen` holds the fingerprints of the source files that the agent has read or edited."""
    found = _read(path)
    if found is None:
        return None
    content, modified_at = found
    disk = Disk(modified_at, _fingerprint(content))
    if is_edit:
        disk.uses_tabs = content.count(b"\n\t") > content.count(b"\n  ")
        if root and (file := relative(path, root)) and file_kind(file) == "code":
            disk.test_file = _test_file(root, PurePosixPath(file))
        disk.imports = _changed_imports(path, content, seen)
    return disk


def _read(path: str) -> tuple[bytes, float] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return None
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read(MAX_FILE_BYTES), status.st_mtime
    except (OSError, ValueError):
        return None  # no such file is a fact like any other


def _fingerprint(content: bytes) -> int:
    """Blind to what formatters change: spacing, quotes, commas, brackets and the order of imports."""
    imports = _IMPORT.finditer(b"\n" + content[:_IMPORTS_WITHIN_BYTES])
    last_import = max((match.end() for match in imports), default=0)
    head = sum(content[:last_import].translate(None, _LAYOUT))
    return crc32(content[last_import:].translate(None, _LAYOUT), head)


def _test_file(root: str, file: PurePosixPath) -> str | None:
    inner = "/".join(file.parent.parts[1:])
    known = vocabulary("tools")["test_files"].items()
    for form in next((forms for suffixes, forms in known if file.suffix[1:] in suffixes.split("|")), []):
        name = os.path.normpath(form.format(folder=file.parent, inner=inner, stem=file.stem, suffix=file.suffix))
        if os.path.isfile(f"{root}/{name}"):  # noqa: PTH113
            return str(name)
    return None


def _changed_imports(path: str, content: bytes, seen: Mapping[str, int]) -> list[Imported]:
    lines = b"\n".join(_IMPORT.findall(b"\n" + content[:_IMPORTS_WITHIN_BYTES])).decode(errors="replace")
    names = set(re.findall(r"[\w-]+", lines))
    imported = [other for other in seen if other.rpartition("/")[2].partition(".")[0] in names]
    now = {other: _fingerprint(found[0]) for other in imported[-8:] if other != path and (found := _read(other))}
    return [Imported(other, fingerprint) for other, fingerprint in now.items() if fingerprint != seen[other]]
