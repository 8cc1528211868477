"""What a project's instruction files tell its agents."""

from pathlib import Path

from kibitzer import files

INSTRUCTION_FILES = (
    "CLAUDE.md", "AGENTS.md", "GEMINI.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md",
)  # fmt: skip


def instructions_in(root: str | None) -> str:
    """All of them, as they are on disk now."""
    paths = [Path(root, name) for name in INSTRUCTION_FILES] if root else []
    texts = []
    for path in paths:
        if files.stamp(path) and path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                texts.append(file.read(files.MAX_TEXT_BYTES))
    return "\n".join(texts)
