"""`doctor`: each check says what it found and, if that is a fault, what to do."""

import errno
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from kibitzer import problems, tables
from kibitzer.bundle import sql
from kibitzer.config.trust import is_trusted
from kibitzer.engine.checks import broken_patterns
from kibitzer.engine.setup import Setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook import client
from kibitzer.hook.control import ask
from kibitzer.install.hooks_check import HooksCheck, Results, Status
from kibitzer.install.round_trip import round_trip
from kibitzer.install.wiring import hook_command, scope_of
from kibitzer.sources.hosts.base import Host
from kibitzer.sources.hosts.facts import Folders
from kibitzer.sources.hosts.registry import HOSTS, configured_servers
from kibitzer.sources.workspace import outside_tools
from kibitzer.sources.workspace.project import Place
from kibitzer.store import live_sessions
from kibitzer.store.database import StoreLocked
from kibitzer.store.sync import current_store

_RECENT = timedelta(days=3)
_MAX_PROBLEMS = 10
_LOW_SPACE_BYTES = 20_000_000
_ACTIVITY = (
    "the latest session here made {session_calls} calls in {mode} mode. Most patterns are due every "
    "{frequency} calls for its model ({model}); {runs} ran, {delivered} spoke, and {silent} were withheld or on "
    "trial. Most sessions rightly get no advice"
)


class Diagnosis(NamedTuple):
    check: str
    status: Status
    detail: str


class Doctor:
    def __init__(self, home: Home, place: Place, only_host: str | None) -> None:
        self._home = home
        self._place = place
        self._root = Path(place.root)
        self._hosts = [HOSTS[only_host]] if only_host else list(HOSTS.values())
        self._setup = Setups(home).current(*place)
        self._commands: dict[Host, str] = {}

    def examine(self) -> Iterator[Diagnosis]:
        checks: dict[str, Callable[[], Results]] = {
            "hooks": self._hooks,
            "round trip": self._round_trip,
            "state": self._state,
            "runner": self._runner,
            "store": self._store,
            "config": self._config,
            "patterns": self._patterns,
            "tools": self._tools,
            "recent errors": self._recent_errors,
        }
        for name, check in checks.items():
            try:
                for status, detail in check():
                    yield Diagnosis(name, status, detail)
            except StoreLocked as error:
                yield Diagnosis(name, "warning", str(error))
            except (KibitzerError, OSError) as error:
                yield Diagnosis(name, "fault", str(error))

    def _hooks(self) -> Results:
        for host in self._hosts:
            check = HooksCheck(self._home, host, Folders.around(self._root, Path.cwd()))
            yield from check.run()
            if check.commands:
                self._commands[host] = check.commands[0]
                if host.facts.after_init and not self._has_been_heard_from(host):
                    yield "warning", f"no event has come from {host.facts.title} yet. {host.facts.after_init}"
        if not self._commands:
            option = f" --host {self._hosts[0].name}" if len(self._hosts) == 1 else ""
            yield "fault", f"not wired in {Path.cwd()}; run `kibitzer init{option}`"

    def _has_been_heard_from(self, host: Host) -> bool:
        return any(
            entry.host == host.name and entry.project == self._place.project
            for entry in live_sessions.entries(self._home)
        )

    def _round_trip(self) -> Results:
        host, command = next(iter(self._commands.items()), (HOSTS["claude"], None))
        # The settings may have come with a clone, and what they name is not ours to run.
        if not command or scope_of(command) == "shared" or not is_trusted(self._home, self._place.project):
            command = hook_command(self._home, host, per_call=False)
        as_claude = command.replace(f"--host {host.name}", "--host claude")
        milliseconds = round_trip(self._home, as_claude, host.facts.windows_shell)
        yield "ok", f"advice came back in {milliseconds:.0f} ms"

    def _state(self) -> Results:
        home = self._home
        if not home.data.exists():
            yield "note", f"{home.data} did not exist, and has been created; `kibitzer import` restores history"
        try:
            home.prepare()
            for folder in (home.data, home.journals, home.run):
                with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                    probe.write(bytes(8192))
        except OSError as error:
            cure = (
                "Free some space"
                if error.errno in (errno.ENOSPC, errno.EDQUOT)
                else "Make it writable, or set KIBITZER_HOME"
            )
            raise KibitzerError(
                f"{home.data} cannot be written ({error.strerror}), so events are not kept. {cure}"
            ) from None
        if (free := shutil.disk_usage(home.data).free) < _LOW_SPACE_BYTES:
            yield "warning", f"the disk is nearly full ({free / 1e6:.0f} MB left); free some space"
        yield "ok", str(home.data)

    def _runner(self) -> Results:
        if os.environ.get("KIBITZER_RUNNER") == "inline" or sys.platform == "win32":
            yield "note", "inline: each hook does the work itself, which is slower"
        elif status := ask(Path(client.socket_path(str(self._home.data))), "status"):
            yield "ok", f"pid {status['pid']}, {status['requests']:,} events answered"
        else:
            yield "ok", "not running; the next event starts it"

    def _store(self) -> Results:
        notes: list[str] = []
        with current_store(self._home, notes.append) as store:
            [facts] = tables.fetch(store, sql("store/health"), {"project": self._place.project})
        yield "ok", f"{facts['sessions']:,} sessions and {facts['calls']:,} calls in {self._home.database}"
        yield from (("note", text) for text in notes)
        if unpriced := facts["unpriced_models"]:
            yield "note", f"no price is known for {', '.join(unpriced)}, so dollars leave them out; set [prices.MODEL]"
        if not facts["session_id"]:
            yield (
                "note",
                "why quiet: no hook event has come from this project yet; start a new agent session in it",
            )
            return
        activity = _ACTIVITY.format(**facts, frequency=self._setup.settings.frequency(facts["model"]))
        yield "note", activity if facts["delivered"] else f"why quiet: {activity}"

    def _config(self) -> Results:
        settings = self._setup.settings
        yield from (("fault", fault) for fault in settings.faults)
        if not settings["coach"]["enabled"]:
            yield (
                "warning",
                "why quiet: the coach is disabled by `[coach] enabled = false`; events are still recorded",
            )
        if share := settings["coach"].get("holdout"):
            yield "note", f"why quiet: holdout withholds {share:.0%} of suggestions"
        if not settings.faults:
            lessons = "on" if settings["lessons"]["enabled"] else "off"
            yield "ok", f"lessons are {lessons}; your file is {self._home.config / 'config.toml'}"

    def _patterns(self) -> Results:
        setup = self._setup
        broken = broken_patterns(setup)
        yield from (("fault", f"skipped: {fault}") for fault in broken.values())
        if setup.untrusted:
            names = ", ".join(path.name for path in setup.untrusted)
            yield (
                "warning",
                f"this project is not trusted, so its patterns are off. Read {names}, then `kibitzer patterns trust`",
            )
        off = sorted(name for name, pattern in setup.patterns.items() if not setup.is_enabled(pattern))
        usable = len(setup.patterns.keys() - broken.keys() - {*off})
        yield "ok", f"{usable} in use" + (f"; switched off: {', '.join(off)}" if off else "")

    def _tools(self) -> Results:
        hosts = self._commands or self._hosts[:1]
        found = [configured_servers(host, self._root, os.environ, Path.cwd()) for host in hosts]
        servers = [name.lower() for each in found for name in (*each, *each.values())]
        for name in ("fledgling", "blq", "jetsam"):
            ways = ["MCP"] * any(server.startswith(name) for server in servers) + ["PATH"] * bool(shutil.which(name))
            try:
                if name == "blq" and (self._root / ".bird" / "blq.duckdb").exists():
                    ways.append(f"commands: {', '.join(outside_tools.read_blq(self._root)['blq_commands']) or 'none'}")
                if name == "jetsam" and (program := shutil.which(name)) and (self._root / ".git").exists():
                    ways.append(f"branch {outside_tools.read_jetsam(self._root, program)['git_branch']}")
                yield (("ok", f"{name}: {'; '.join(ways)}") if ways else ("note", f"{name}: not found; it is optional"))
            except KibitzerError as error:
                yield "warning", f"{name}: {error}. Coaching goes on without it"

    def _recent_errors(self) -> Results:
        recent = [each for each in problems.since(self._home, datetime.now(UTC) - _RECENT) if each.source != "setup"]
        counts = Counter((problem.source, problem.message) for problem in recent)
        latest = {(problem.source, problem.message): problem.at for problem in recent}
        for (source, message), at in sorted(latest.items(), key=lambda item: item[1])[-_MAX_PROBLEMS:]:
            times = f", {count} times" if (count := counts[source, message]) > 1 else ""
            yield "warning", f"{at.astimezone():%Y-%m-%d %H:%M}{times}, {source}: {message}"
        if not recent:
            yield "ok", f"none in {_RECENT.days} days"
