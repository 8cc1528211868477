"""Whether a host, started in this folder, will run the hooks."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.install import wiring
from kibitzer.install.edits import Edits
from kibitzer.install.wiring import Target
from kibitzer.sources import events
from kibitzer.sources.documents import read_document
from kibitzer.sources.hosts.base import Host
from kibitzer.sources.hosts.facts import Folders, Setting, Switch
from kibitzer.sources.raw import lookup

Status = Literal["ok", "note", "warning", "fault"]
Results = Iterator[tuple[Status, str]]


class HooksCheck:
    def __init__(self, home: Home, host: Host, folders: Folders) -> None:
        self.commands: list[str] = []  # of each wiring that was found
        self._home = home
        self._host = host
        self._title = host.facts.title
        self._personal = Target(host, "personal", folders)
        self._targets = [self._personal, Target(host, "shared", folders), Target(host, "user", folders)]

    def run(self) -> Results:
        read = {path: target for target in self._targets for path in target.settings.hooks_files(target.scope)}
        for path, target in read.items():
            try:
                yield from self._file(path, target)
            except KibitzerError as error:
                yield "fault", str(error)
        if self.commands:
            yield from self._switches()
        elif wiring.registered_hooks(unread := self._personal.at_root().hooks_file) and unread not in read:
            cure = f"run `{self._personal.command('init')}` here, or with --user"
            yield "warning", f"{self._title} does not read {unread} when it is started in this folder; {cure}"

    def _file(self, path: Path, target: Target) -> Results:
        if not wiring.mentions_us(path):
            return
        wired = wiring.registered_hooks(path)
        plugins = lookup(read_document(path), ("enabledPlugins",))
        if any(name.startswith("kibitzer@") and is_on for name, is_on in plugins.items()):
            self.commands.append(wiring.hook_command(self._home, self._host, per_call=False))
            yield _on_path(f"{self._title}: the plugin")
        if not wired:
            return
        command = next(iter(wired.values()))
        self.commands.append(command)
        read_document(path, target.scope in self._host.facts.allows_comments)
        if target.scope == "shared" and wiring.scope_of(command) != "shared":
            target = self._personal
        yield self._verdict(path, target, wired)

    def _verdict(self, path: Path, target: Target, wired: dict[str, str]) -> tuple[Status, str]:
        command, facts = self.commands[-1], self._host.facts
        per_call = events.BATCH in facts.events and events.BATCH not in wired
        again = f"run `{target.command('init')}{' --per-call' * (per_call and events.CALL in wired)}` again"
        if gone := [word for word in _first_words(command) if Path(word).is_absolute() and not Path(word).exists()]:
            return "fault", f"{path} names {gone[0]}, which is gone; {again}"
        names = {facts.common_events.get(name, name).lower() for name in wired}
        if names.isdisjoint({events.BATCH.lower(), events.CALL.lower()}):
            return "fault", f"{path} has no hook for tool calls; {again}"
        if (needed := target.needed_folder) and not needed.is_dir():
            return "fault", f"{self._title} reads {path} only if {needed} exists; {again}"
        summary = f"{self._title}: {len(wired)} events in {path}"
        if wiring.scope_of(command) and (
            missing := [name for name in facts.hook_events(per_call) if name not in wired]
        ):
            return "warning", f"{summary}. It works, but lacks {', '.join(missing)}; {again}"
        if wiring.scope_of(command) == "shared":
            return _on_path(summary)
        if wiring.scope_of(command) and path == target.hooks_file and self._would_change(target, per_call):
            return "note", f"{summary}. They differ from what this version registers; to update them, {again}"
        return "ok", summary

    def _would_change(self, target: Target, per_call: bool) -> bool:
        wiring.add_hooks(edits := Edits(), self._home, target, per_call)
        return bool(edits.changes())

    def _switches(self) -> Results:
        for switch in self._host.facts.switches:
            for file in self._host.facts.switch_files:
                path = self._personal.settings.path(file)
                try:
                    value = self._personal.settings.value(Setting(file, switch.keys))
                except KibitzerError as error:
                    yield "warning", str(error)
                    return
                if self._turns_us_off(switch, value):
                    setting = ".".join(switch.keys)
                    yield "fault", f"{path} switches the hooks off with {setting}; remove that to hear the coach"
                if isinstance(value, bool):
                    break

    def _turns_us_off(self, switch: Switch, value: object) -> bool:
        if switch.off is not None:
            return value is switch.off
        return isinstance(value, list) and any(name in value for name in (self._host.facts.hook_name, *self.commands))


def _on_path(what: str) -> tuple[Status, str]:
    return ("ok", what) if shutil.which("kibitzer") else ("fault", f"{what} needs `kibitzer` on PATH")


def _first_words(command: str) -> list[str]:
    try:
        return shlex.split(command)[:3]
    except ValueError as error:
        raise KibitzerError(f"a hook's command is not valid shell ({error}); run `kibitzer init` again") from None
