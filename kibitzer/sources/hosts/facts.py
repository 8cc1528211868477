"""A host's names for events and settings files, from `sql/vocabulary/hosts.toml`."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from kibitzer.bundle import vocabulary
from kibitzer.sources import events
from kibitzer.sources.documents import read_document
from kibitzer.sources.raw import Environment, lookup, user_home
from kibitzer.sources.workspace.project import git_folder

# Whose hooks: one person's in one project, a team's in one project, or one person's everywhere.
Scope = Literal["personal", "shared", "user"]


class Setting(Struct):
    file: str
    keys: tuple[str, ...]


class Switch(Struct):
    """A setting that turns hooks off: with the value `off`, or else by listing them."""

    keys: tuple[str, ...]
    off: bool | None = None


class Facts(Struct, forbid_unknown_fields=True):
    title: str
    folder: str
    variable: str
    events: list[str]  # those that `init` registers
    hooks_files: dict[Scope, list[str]]  # the host reads each; `init` writes the first
    skills: dict[Literal["user", "project"], str]
    servers: list[Setting]  # tables of MCP servers: the project's, the user's, then any others
    switches: list[Switch]
    switch_files: list[str]  # the first to set a switch decides
    disabled_servers: list[Setting] = []
    after_init: str = ""
    matchers: dict[str, str] = {}
    timeout: int = 10  # of a hook, in the host's own unit
    timeouts: dict[str, int] = {}  # of events for which the host allows less
    hook_name: str | None = None  # shown to the person in place of the hook's command
    needs_folder: str | None = None  # without it, the host reads no hooks of the project
    allows_comments: list[Scope] = []
    runs_equal_hooks_twice: bool = False  # if both the user's settings and the project's have one
    windows_shell: Literal["bash", "powershell"] = "powershell"
    common_events: dict[str, str] = {}  # Claude Code's name for an event
    permission_notice: str = ""  # the type of Notification that stands for a PermissionRequest
    event_with_field: dict[str, str] = {}
    own_tools: dict[str, str] = {}
    hooks_tell_mode: bool = False  # or else plan mode is read from the transcript
    hooks_tell_compaction: bool = False
    transcript_lags: bool = False  # a call that has no id is written there only after its hook

    def user_folder(self, environment: Environment) -> Path:
        return Path(environment.get(self.variable) or user_home(environment) / self.folder).expanduser()

    def hook_events(self, per_call: bool) -> list[str]:
        return [events.CALL if per_call and name == events.BATCH else name for name in self.events]


@cache
def host_facts() -> dict[str, Facts]:
    return msgspec.convert(vocabulary("hosts"), dict[str, Facts])


class Folders(NamedTuple):
    """Where a host's project settings may be."""

    cwd: Path
    root: Path
    main: Path

    @classmethod
    def around(cls, root: Path, cwd: Path | None = None) -> "Folders":
        shared = git_folder(root)
        is_linked = shared and shared.name == ".git" and (root / ".git").is_file()
        return cls(cwd or root, root, shared.parent if shared and is_linked else root)


class HostSettings:
    """One host's settings files, as seen from one folder."""

    def __init__(self, facts: Facts, folders: Folders, environment: Environment) -> None:
        self.facts = facts
        home = Path(environment.get(facts.variable) or user_home(environment)).expanduser()
        places = {**folders._asdict(), "home": home, "user": facts.user_folder(environment)}
        self._places = {name: place.as_posix() for name, place in places.items()}

    def path(self, template: str) -> Path:
        return Path(template.format_map(self._places))

    def keys(self, setting: Setting) -> list[str]:
        return [key.format_map(self._places) for key in setting.keys]

    def value(self, setting: Setting) -> object:
        *tables, key = self.keys(setting)
        return lookup(read_document(self.path(setting.file)), tuple(tables)).get(key)

    def hooks_files(self, scope: Scope) -> list[Path]:
        return [self.path(template) for template in self.facts.hooks_files[scope]]

    def servers(self) -> dict[str, str]:
        """The MCP servers on offer, each with the name of the program that runs it."""
        lists = map(self.value, self.facts.disabled_servers)
        disabled = [name for names in lists if isinstance(names, list) for name in names]
        found: dict[str, str] = {}
        for table in map(self.value, self.facts.servers):
            for name, server in table.items() if isinstance(table, dict) else ():
                entry = server if isinstance(server, dict) else {}
                if name not in disabled and entry.get("enabled") is not False and entry.get("disabled") is not True:
                    found.setdefault(name, Path(str(entry.get("command") or name)).name)
        return found
