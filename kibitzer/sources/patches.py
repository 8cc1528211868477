"""Codex's `apply_patch` format."""

import re
from pathlib import Path
from typing import Any

from kibitzer import files
from kibitzer.sources.raw import lookup

_FILE_HEADER = re.compile(r"(?m)^\*\*\* (Update|Add|Delete) File: (.+)$")
_MAX_CHECKED_BYTES = 2_000_000


def patched_files(patch: str) -> list[str]:
    return [path.strip() for _, path in _FILE_HEADER.findall(patch)]


def as_edit(patch: str) -> dict[str, Any]:
    """A patch as the arguments of an Edit."""
    paths = patched_files(patch)
    lines = patch.split("\n")
    return {
        "file_path": paths[0] if paths else "",
        "files": paths,
        "old_string": "\n".join([line[1:] for line in lines if line[:1] == "-"]),
        "new_string": "\n".join([line[1:] for line in lines if line[:1] == "+"]),
    }


def as_patch(changes: dict[str, Any]) -> str:
    """From Codex's record of what a patch changed, by path."""
    parts = []
    for path in changes:
        change = lookup(changes, (path,))
        sign = "-" if change.get("type") == "delete" else "+"
        whole = "\n".join(sign + line for line in str(change.get("content", "")).splitlines())
        parts += [f"*** Update File: {path}", str(change.get("unified_diff", whole))]
    return "\n".join(parts)


def is_sure_to_fail(patch: str, cwd: str) -> bool:
    """True if it expects a line that its file lacks, even with the spacing ignored as Codex ignores it."""
    parts = _FILE_HEADER.split(patch)
    names = parts[2::3]
    for kind, name, body in zip(parts[1::3], names, parts[3::3], strict=True):
        path = Path(cwd, name.strip())
        found = files.stamp(path) if kind == "Update" and names.count(name) == 1 else None
        if found and found[1] < _MAX_CHECKED_BYTES and path.is_file():
            # Codex also lets typographic dashes and quotes match plain ones, so only words are compared.
            present = {_words(line) for line in path.read_text(encoding="utf-8", errors="replace").split("\n")}
            if {_words(line[1:]) for line in body.split("\n") if line[:1] in ("-", " ")} - present - {""}:
                return True
    return False


def _words(line: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "", line)
