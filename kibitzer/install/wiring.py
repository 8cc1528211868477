"""What `init` adds to a host's settings and `uninstall` takes away."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook import client
from kibitzer.install.edits import Edits
from kibitzer.lessons import INSTRUCTIONS
from kibitzer.sources.documents import read_document
from kibitzer.sources.hosts.base import Host, ServerTable
from kibitzer.sources.raw import lookup

_ENTRY = str(Path(client.__file__).with_name("entry.py"))
_REGISTERED_BY_INIT = re.compile(r"kibitzer(?:/hook/entry\.py| hook --state )")
_WIRED_BY_HAND = re.compile(r"kibitzer['\"]? hook\b")
_SKILL_HEADER = """\
---
name: kibitzer-lessons
description: Teach the user one short lesson. Use only when a [kibitzer] line says that a lesson is due.
---

"""


@dataclass(frozen=True)
class Target:
    """One host, for one worktree or, with no root, for the user."""

    host: Host
    root: Path | None

    @property
    def hooks_file(self) -> Path:
        return self.host.hooks_file(self.root, os.environ)

    @property
    def skill_file(self) -> Path:
        return self.hooks_file.parent / "skills" / "kibitzer-lessons" / "SKILL.md"

    @property
    def server_table(self) -> ServerTable:
        return self.host.server_tables(self.root or Path.cwd(), os.environ)[0 if self.root else 1]

    def servers(self, edits: Edits) -> Any:
        table = self.server_table
        return edits.table(table.path, *table.keys)


def mentions_us(path: Path) -> bool:
    """A file that does not is none of our business, whatever state it is in."""
    return path.is_file() and b"kibitzer" in path.read_bytes()


def hook_command(home: Home, host: Host, per_call: bool, via: str = "hook") -> str:
    """The shell exits 0 even when the installation is gone; Python's exit 2 would stop the agent."""
    calls = "batch" if "PostToolBatch" in host.hook_events(per_call) else "each"
    options = ["--state", str(home.data), "--host", host.name, "--calls", calls, "--via", via]
    if sys.platform == "win32":
        return (
            subprocess.list2cmdline([Path(sys.executable).as_posix(), "-m", "kibitzer", "hook", *options])
            + " || exit 0"
        )
    return shlex.join([sys.executable, "-SE", _ENTRY, *options]) + " --pid $PPID || true"


def add_hooks(edits: Edits, home: Home, target: Target, per_call: bool) -> None:
    hooks = edits.table(target.hooks_file, "hooks")
    handler = {
        "type": "command",
        "command": hook_command(home, target.host, per_call),
        "timeout": target.host.timeout,
    }
    wanted = {
        event: {**({"matcher": matcher} if matcher else {}), "hooks": [handler]}
        for event, matcher in target.host.hook_events(per_call).items()
    }
    remove_hooks(edits, target, keep=wanted)
    for event, group in wanted.items():
        groups = hooks.setdefault(event, [])
        if not isinstance(groups, list):
            raise KibitzerError(f"{target.hooks_file}: hooks.{event} should be a list; mend it and try again")
        if group not in groups:
            groups.append(group)


def remove_hooks(edits: Edits, target: Target, keep: dict[str, Any] | None = None) -> None:
    for event, groups in edits.table(target.hooks_file, "hooks").items():
        for group in list(groups) if isinstance(groups, list) else ():
            ours = [handler for handler in _handlers(group) if _REGISTERED_BY_INIT.search(str(handler.get("command")))]
            if ours and group != (keep or {}).get(event):
                group["hooks"] = [handler for handler in group["hooks"] if handler not in ours]
                if not group["hooks"]:
                    groups.remove(group)


def registered_hooks(path: Path) -> dict[str, str]:
    """Each event's Kibitzer command in a settings file, whoever put it there."""
    return {
        event: command
        for event, groups in lookup(read_document(path), ("hooks",)).items()
        for group in (groups if isinstance(groups, list) else ())
        for handler in _handlers(group)
        if _REGISTERED_BY_INIT.search(command := str(handler.get("command"))) or _WIRED_BY_HAND.search(command)
    }


def _handlers(group: object) -> list[dict[str, Any]]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return [handler for handler in handlers if isinstance(handler, dict)] if isinstance(handlers, list) else []


def add_server(edits: Edits, home: Home, target: Target) -> None:
    servers = target.servers(edits)
    if "kibitzer" in servers and not _is_our_server(servers["kibitzer"]):
        raise KibitzerError("another MCP server is registered as kibitzer; rename or remove it and try again")
    entry = {"command": sys.executable, "args": ["-P", "-m", "kibitzer", "mcp", "--state", str(home.data)]}
    servers["kibitzer"] = {**servers.get("kibitzer", {}), **entry}


def remove_server(edits: Edits, target: Target) -> None:
    if _is_our_server((servers := target.servers(edits)).get("kibitzer")):
        del servers["kibitzer"]


def _is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and list(entry.get("args") or [])[:4] == ["-P", "-m", "kibitzer", "mcp"]


def set_lessons(edits: Edits, home: Home, target: Target, enabled: bool) -> None:
    """The switch is in the user's own configuration: lessons are for a person, not for a project."""
    edits.table(home.config / "config.toml", "lessons")["enabled"] = enabled
    edits.write_text(target.skill_file, _SKILL_HEADER + INSTRUCTIONS.read_text(encoding="utf-8") if enabled else None)


def remove_empty_folders(target: Target) -> None:
    for folder in target.skill_file.parents[: 3 if target.root else 2]:
        if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()
