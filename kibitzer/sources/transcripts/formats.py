"""The transcript formats by name, and by the look of a file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kibitzer.sources.raw import Environment, user_home
from kibitzer.sources.transcripts import claude, codex, gemini
from kibitzer.sources.transcripts.recorder import Recorder

READERS: dict[str, Callable[[Path, Recorder], Iterator[None]]] = {
    "claude": claude.read_transcript,
    "codex": codex.read_transcript,
    "gemini": gemini.read_transcript,
}


def format_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(2000)
    if re.search(rb'"projectHash"\s*:', start):
        return "gemini"
    if path.suffix.lower() == ".json":
        return None
    is_rollout = re.search(rb'"type"\s*:\s*"(?:session_meta|response_item|event_msg)"', start)
    return "codex" if is_rollout or path.name.startswith("rollout-") else "claude"


def usual_folders(environment: Environment, host: str | None = None) -> list[Path]:
    """Where a host, or every host, keeps its transcripts."""
    home = user_home(environment)
    codex_home = Path(environment.get("CODEX_HOME") or home / ".codex")
    folders = {
        "claude": [Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude").expanduser() / "projects"],
        "codex": [codex_home / "sessions", codex_home / "archived_sessions"],
        "gemini": sorted(Path(environment.get("GEMINI_CLI_HOME") or home).glob(".gemini/tmp/*/chats")),
    }
    return [folder for name, found in folders.items() if host in (None, name) for folder in found]
