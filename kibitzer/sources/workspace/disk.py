"""The file that a call read or edited, as it is on disk."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any
from zlib import crc32

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Disk, Imported
from kibitzer.sources.paths import absolute, file_kind, relative
from kibitzer.sources.secrets.files import is_secret_file
from kibitzer.sources.workspace import mismatch

MAX_FILE_BYTES = 500_000
_IMPORTS_WITHIN_BYTES = 8000
_IMPORT = re.compile(
    rb"""(?x) \n (?:import|from|\}\ from|\#include|using|require\w*+|\ {0,4}(?:use|alias|mod)|const[^\n=]++=\ require)
    \b[^\n]*+"""
)
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* Update File: (.+)\n((?>(?:(?!\*\*\* \w+ File: ).*\n?)*))")
_MAX_HUNKS = 50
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


def mismatch_of(arguments: Mapping[str, Any], path: str, cwd: str | None) -> str | None:
    """How a failed edit's text differs from the file. `arguments` are the tool's, before they are cut short."""
    if isinstance(patch := arguments.get("command"), str):
        return _patch_mismatch(patch, cwd)
    # Of several edits in one call, each may build on those before it, so only the first can be compared.
    edits = arguments.get("edits")
    edit = edits[0] if isinstance(edits, list) and edits and isinstance(edits[0], dict) else arguments
    old, new = (
        next((text for key, text in edit.items() if key.startswith(side) and isinstance(text, str)), "")
        for side in ("old", "new")
    )
    return mismatch.describe(_text_of(path), old, new)


def _patch_mismatch(patch: str, cwd: str | None) -> str | None:
    for name, body in _PATCHED_FILE.findall(patch)[:_MAX_HUNKS]:
        content = _text_of(absolute(name.strip(), cwd))
        text = mismatch.squeezed(content)  # a patch is applied whatever its spacing
        for hunk in re.split(r"(?m)^@@.*\n", body)[:_MAX_HUNKS]:
            old = "\n".join(line[1:] for line in hunk.split("\n") if line[:1] in ("-", " "))
            if mismatch.squeezed(old) not in text:
                found = mismatch.describe(content, old)
                return found and f"{PurePosixPath(name.strip()).name} {found}"
    return None


def _text_of(path: str) -> str:
    found = None if is_secret_file(path) else _read(path)
    return found[0].decode("utf-8-sig", errors="replace") if found else ""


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
