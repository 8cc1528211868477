"""What a project's instruction files tell its agents."""

import os
import re
from pathlib import Path

from kibitzer import files

INSTRUCTION_FILES = (
    "CLAUDE.md", "AGENTS.md", "GEMINI.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.override.md",
    ".github/copilot-instructions.md",
)  # fmt: skip
_MAX_FILES = 50
_IMPORT = re.compile(r"(?<!\S)@([\w./-]{1,200}\.md)\b")


def instructions_in(root: str | None) -> str:
    """All of them as they are on disk now, with Claude Code's rules and the files that they import with `@`."""
    if not (root and files.stamp(root)):
        return ""
    paths = [*(Path(root, name) for name in INSTRUCTION_FILES), *sorted(Path(root).glob(".claude/rules/**/*.md"))]
    texts: dict[str, str] = {}
    while paths and len(texts) < _MAX_FILES:
        path = paths.pop(0)
        if os.access(path, os.R_OK) and path.is_file() and (real := os.path.realpath(path)) not in texts:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                texts[real] = file.read(files.MAX_TEXT_BYTES)
            paths += [path.parent / name for name in _IMPORT.findall(texts[real])[:_MAX_FILES]]
    return "\n".join(texts.values())
