"""What a project declares and what is installed around it."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.config.settings import Settings
from kibitzer.sources.events import Workspace
from kibitzer.sources.redact import excerpt
from kibitzer.sources.workspace.project import git_folder


def survey(root: Path, servers: dict[str, str], settings: Settings, environment: Mapping[str, str]) -> Workspace:
    wanted = {program for provider in settings["capabilities"].values() for program in provider.get("programs", [])}
    return Workspace(
        default_mode=settings["coach"]["default_mode"],
        servers=sorted(servers),
        server_programs=sorted(set(servers.values()) - servers.keys()),
        programs=sorted(name for name in wanted if shutil.which(name, path=environment.get("PATH", ""))),
        test_command=_declared_test_command(root),
        has_commit_hook=_has_commit_hook(root),
    )


def current_branch(root: str) -> str | None:
    """Or "HEAD" where none is checked out, as transcripts have it. It is read for every event, so git is not run."""
    marker = Path(root, ".git")
    try:
        own = Path(root, _text(marker).removeprefix("gitdir:").strip()) if marker.is_file() else marker
        head = _text(own / "HEAD").strip()
    except (OSError, ValueError):
        return None  # no repository
    branch = head.removeprefix("ref: refs/heads/")
    if branch == ".invalid":  # the reftable format keeps the branch elsewhere
        return None
    return excerpt(branch, 200) if branch != head else "HEAD"


def _text(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(files.MAX_TEXT_BYTES)


def _declared_test_command(root: Path) -> str | None:
    for rule in vocabulary("tools")["project"]["test_commands"]:
        paths = [root / name for name in rule["files"]]
        if all(map(files.stamp, paths)) and paths[0].is_file() and re.search(rule.get("text", ""), _text(paths[0])):
            return str(rule["command"])
    return None


def _has_commit_hook(root: Path) -> bool:
    shared = git_folder(root)
    if shared is None:
        return False
    configured = (shared / "config").is_file() and re.search(r"(?mi)^\s*hooksPath\s*=\s*(.+)", _text(shared / "config"))
    hooks = root / configured[1].strip() if configured else shared / "hooks"
    return files.stamp(hooks / "pre-commit") is not None
