"""What `init` adds to a host's settings and `uninstall` takes away."""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook import client
from kibitzer.install.edits import Edits
from kibitzer.lessons import INSTRUCTIONS
from kibitzer.sources import events
from kibitzer.sources.documents import read_document
from kibitzer.sources.hosts.base import Host
from kibitzer.sources.hosts.facts import Folders, HostSettings, Scope, Setting, host_facts
from kibitzer.sources.raw import lookup

_ENTRY = str(Path(client.__file__).with_name("entry.py"))
_PERSONAL = re.compile(r"kibitzer(?:/hook/entry\.py| hook --state )")
_SHARED = re.compile(r"kibitzer hook .*--via shared\b")
_WIRED_BY_HAND = re.compile(r"kibitzer(?:\.exe)?['\"]? hook\b")
_SKILL_HEADER = """\
---
name: kibitzer-lessons
description: Teach the user one short lesson. Use only when a [kibitzer] line says that a lesson is due.
---

"""


@dataclass(frozen=True)
class Target:
    """One of a host's settings files, with the skill and the MCP server that go with it."""

    host: Host
    scope: Scope
    folders: Folders

    @cached_property
    def settings(self) -> HostSettings:
        return HostSettings(self.host.facts, self.folders, os.environ)

    @property
    def hooks_file(self) -> Path:
        return self.settings.hooks_files(self.scope)[0]

    @property
    def folder(self) -> Path:
        """Where a project's hooks apply."""
        is_local = self.hooks_file.is_relative_to(self.folders.cwd)
        return self.folders.cwd if is_local else self.folders.root

    @property
    def skill_file(self) -> Path:
        skills = self.host.facts.skills["user" if self.scope == "user" else "project"]
        return self.settings.path(skills) / "kibitzer-lessons" / "SKILL.md"

    @property
    def servers_file(self) -> Path:
        return self.settings.path(self._servers.file)

    @property
    def needed_folder(self) -> Path | None:
        needed = self.host.facts.needs_folder
        return self.settings.path(needed) if needed and self.scope != "user" else None

    def servers(self, edits: Edits) -> Any:
        return edits.table(self.servers_file, *self._servers.keys)

    def at_root(self) -> "Target":
        """As `init` sees it at the top of this worktree, if that were the main checkout."""
        return Target(self.host, self.scope, Folders(*[self.folders.root] * 3))

    def command(self, verb: str) -> str:
        """The command line that names this target."""
        host = "" if self.host.name == "claude" else f" --host {self.host.name}"
        return f"kibitzer {verb}{host}{'' if self.scope == 'personal' else f' --{self.scope}'}"

    @property
    def _servers(self) -> Setting:
        return self.host.facts.servers[self.scope == "user"]


def mentions_us(path: Path) -> bool:
    """A file that does not is none of our business, whatever state it is in."""
    return path.is_file() and b"kibitzer" in path.read_bytes()


def hook_command(home: Home, host: Host, per_call: bool, via: str = "hook") -> str:
    """The shell exits 0 even when the installation is gone; Python's exit 2 would stop the agent."""
    options = ["--state", home.data.as_posix(), *_options(host, per_call, via)]
    if sys.platform != "win32":
        return shlex.join([sys.executable, "-SE", _ENTRY, *options]) + " --pid $PPID || true"
    words = shlex.join([Path(sys.executable).as_posix(), "-m", "kibitzer", "hook", *options])
    # PowerShell has its own way to quote a quote, and runs a quoted path only after "&".
    in_powershell = "& " + words.replace("'\"'\"'", "''")
    return (in_powershell if host.facts.windows_shell == "powershell" else words) + "; exit 0"


def shared_command(host: Host, per_call: bool) -> str:
    """It names no path. Without Kibitzer it says nothing, and takes the event so that the host sees no broken pipe."""
    words = shlex.join(["kibitzer", "hook", *_options(host, per_call, "shared")])
    return f"{words} --pid $PPID 2>/dev/null || cat >/dev/null"


def _options(host: Host, per_call: bool, via: str) -> list[str]:
    calls = "batch" if events.BATCH in host.facts.hook_events(per_call) else "each"
    return ["--host", host.name, "--calls", calls, "--via", via]


def scope_of(command: str) -> Scope | None:
    """Whether `init` or `init --shared` registered a command; `init --user` registers the personal one."""
    return "shared" if _SHARED.search(command) else "personal" if _PERSONAL.search(command) else None


def is_shared(path: Path) -> bool:
    return "shared" in map(scope_of, registered_hooks(path).values())


def add_hooks(edits: Edits, home: Home, target: Target, per_call: bool) -> None:
    host, path = target.host, target.hooks_file
    read_document(path, target.scope in host.facts.allows_comments)  # the host would skip a file that fails this
    for_team = target.scope == "shared"
    if not for_team and is_shared(path):
        return  # the file is committed, and already wires the coach
    # The runner knows a second delivery of an event by its other `via`.
    via = "user" if target.scope == "user" and host.facts.runs_equal_hooks_twice else "hook"
    command = shared_command(host, per_call) if for_team else hook_command(home, host, per_call, via)
    wanted = {event: _group(host, event, command) for event in host.facts.hook_events(per_call)}
    _remove(edits, path, ("personal", "shared"), keep=wanted)
    hooks = edits.table(path, "hooks")
    for event, group in wanted.items():
        groups = hooks.setdefault(event, [])
        if not isinstance(groups, list):
            raise KibitzerError(f"{path}: hooks.{event} should be a list; fix it and try again")
        if group not in groups:
            groups.append(group)


def _group(host: Host, event: str, command: str) -> dict[str, Any]:
    facts = host.facts
    handler = {"type": "command", "command": command, "timeout": facts.timeouts.get(event, facts.timeout)}
    name = {"name": facts.hook_name} if facts.hook_name else {}
    matcher = {"matcher": facts.matchers[event]} if event in facts.matchers else {}
    return {**matcher, "hooks": [name | handler]}


def remove_all(edits: Edits, target: Target) -> None:
    for_team = target.scope == "shared"
    if mentions_us(target.hooks_file):
        _remove(edits, target.hooks_file, ("shared" if for_team else "personal",), keep={})
    if not for_team:
        if mentions_us(target.servers_file) and _is_our_server(target.servers(edits).get("kibitzer")):
            del target.servers(edits)["kibitzer"]
        edits.write_text(target.skill_file, None)


def _remove(edits: Edits, path: Path, scopes: tuple[Scope, ...], keep: dict[str, Any]) -> None:
    for event, groups in edits.table(path, "hooks").items():
        for group in list(groups) if isinstance(groups, list) else ():
            ours = [handler for handler in _handlers(group) if scope_of(_command_of(handler)) in scopes]
            if ours and group != keep.get(event):
                if others := [handler for handler in group.get("hooks", []) if handler not in ours]:
                    group["hooks"] = others
                else:
                    groups.remove(group)


def registered_hooks(path: Path) -> dict[str, str]:
    """Each event's Kibitzer command in a settings file, whoever put it there."""
    return {
        event: command
        for event, groups in (lookup(read_document(path), ("hooks",)) if mentions_us(path) else {}).items()
        for group in (groups if isinstance(groups, list) else ())
        for handler in _handlers(group)
        if scope_of(command := _command_of(handler)) or _WIRED_BY_HAND.search(command)
    }


def remaining_hooks(host: Host, folders: Folders) -> dict[Path, str]:
    """The files that still wire the coach here, and how to change that."""
    remaining = {}
    for scope in host.facts.hooks_files:
        target = Target(host, scope, folders)
        for path in target.settings.hooks_files(scope):
            kinds = set(map(scope_of, registered_hooks(path).values()))
            if ("shared" if scope == "shared" else "personal") in kinds:
                where = "" if path == target.hooks_file else f" in {folders.main}"
                remaining[path] = f"`{target.command('uninstall')}`{where} takes them out"
            elif None in kinds:
                remaining[path] = "they were added by hand"
    return remaining


def _handlers(group: object) -> list[dict[str, Any]]:
    """Copilot CLI also takes a handler with no group around it."""
    handlers = group.get("hooks", [group]) if isinstance(group, dict) else None
    return [handler for handler in handlers if isinstance(handler, dict)] if isinstance(handlers, list) else []


def _command_of(handler: dict[str, Any]) -> str:
    return str(handler.get("command") or handler.get("bash"))


def add_server(edits: Edits, home: Home, target: Target) -> None:
    servers = target.servers(edits)
    if "kibitzer" in servers and not _is_our_server(servers["kibitzer"]):
        raise KibitzerError("another MCP server is registered as kibitzer; rename or remove it and try again")
    entry = {"command": sys.executable, "args": ["-P", "-m", "kibitzer", "mcp", "--state", str(home.data)]}
    servers["kibitzer"] = {**servers.get("kibitzer", {}), **entry}


def _is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and list(entry.get("args") or [])[:4] == ["-P", "-m", "kibitzer", "mcp"]


def set_lessons(edits: Edits, home: Home, target: Target, enabled: bool) -> None:
    """The switch is in the user's own configuration: lessons are for a person, not for a project."""
    edits.table(home.config / "config.toml", "lessons")["enabled"] = enabled
    edits.write_text(target.skill_file, _SKILL_HEADER + INSTRUCTIONS.read_text(encoding="utf-8") if enabled else None)


def remove_empty_folders(removed: Path, folders: Folders) -> None:
    """Those that `init` made for a file. The hosts' own folders stay."""
    kept = {*folders, *(facts.user_folder(os.environ) for facts in host_facts().values())}
    for folder in removed.parents:
        if folder in kept or folder.is_symlink() or not folder.is_dir() or any(folder.iterdir()):
            return
        folder.rmdir()
