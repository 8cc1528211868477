"""What one call did: its actions, its file, its search term."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any

from kibitzer.bundle import SQL, vocabulary
from kibitzer.config.settings import Settings
from kibitzer.derive import shell_calls
from kibitzer.derive.commands import CommandClassifier
from kibitzer.derive.rows import ToolCall
from kibitzer.home import digest
from kibitzer.hook.client import VERSION
from kibitzer.sources.paths import absolute, file_kind, is_on_a_drive, relative, with_slashes
from kibitzer.sources.trim import PATH_KEYS


class Classifier:
    def __init__(self, settings: Settings) -> None:
        self._providers = settings["capabilities"]
        self._own_tools = settings["tools"].items()
        self._keys = vocabulary("tools")["arguments"]
        self._path_keys = [*PATH_KEYS, *self._keys["path"]]
        self._own_commands = settings["commands"]
        self._commands: CommandClassifier | None = None
        self.tool_actions = lru_cache(maxsize=1000)(self._tool_actions)
        self.offers = lru_cache(maxsize=1000)(self._offers)
        self.providers_of = lru_cache(maxsize=1000)(self._providers_of)
        # Stored with each session, so that history is derived again when the rules change.
        self.digest = digest(_built_in_digest(), settings["commands"], settings["tools"], self._providers)

    def _tool_actions(self, tool_name: str) -> tuple[str, ...]:
        found = [action for action, names in self._own_tools if is_named(tool_name, names)]
        short = tool_name.rpartition("__")[2]
        is_vague = tool_name.startswith("mcp__") and _any_match([short], vocabulary("tools")["vague_names"])
        spellings = [tool_name] if is_vague else [tool_name, short]
        found += [action for action, names in vocabulary("tools")["tools"].items() if _any_match(spellings, names)]
        found += [
            "semantic"
            for name in self.providers_of(tool_name)
            if is_named(tool_name, [self._providers[name].get("offers", {}).get("semantic", "")])
        ]
        return tuple(dict.fromkeys(found))

    def _providers_of(self, tool_name: str) -> list[str]:
        server = tool_name.split("__")[1] if tool_name.startswith("mcp__") else ""
        return [
            name
            for name, provider in self._providers.items()
            if _any_match([tool_name], provider.get("tools", [])) or _any_match([server], provider.get("servers", []))
        ]

    def _offers(
        self,
        host: str,
        servers: Sequence[str],
        programs: Sequence[str],
        registered: Sequence[str],
        used: frozenset[str],
    ) -> dict[str, str]:
        """For each capability that the agent has, the tool to name. `registered` are blq's commands."""
        offered: dict[str, str] = {}
        for name, provider in self._providers.items():
            is_usable = all(command in registered for command in provider.get("blq_commands", []))
            if is_usable and (
                name in used
                or host in provider.get("hosts", [])
                or _any_match(servers, [server.lower() for server in provider.get("servers", [])])
                or _any_match(programs, provider.get("programs", []))
            ):
                offered |= provider.get("offers", {})
        return offered

    def describe(self, row: ToolCall, cwd: str | None, root: str | None) -> None:
        """Fill in what a row's call did, from its tool and arguments."""
        arguments, cwd = row.arguments, cwd and with_slashes(cwd)
        row.actions = list(self.tool_actions(row.tool_name))
        if "shell" in row.actions:
            cwd = absolute(folder, cwd) if (folder := _first_text(arguments, self._keys["folder"])) else cwd
            row.command = _first_text(arguments, self._keys["command"])
            path = self._describe_shell(row, cwd, root) if row.command else None
        else:
            path = self._describe_tool(row, cwd)
        row.folder = relative(cwd, root) if cwd else None
        if path:
            row.path, row.file = path, relative(path, root)
            row.file_kind = file_kind(row.file or path)

    def _describe_tool(self, row: ToolCall, cwd: str | None) -> str | None:
        arguments = row.arguments
        if "search" in row.actions:
            row.search_term = _first_text(arguments, self._keys["search_term"])
        elif "read" in row.actions:
            limits = [f"{key}={arguments[key]}" for key in self._keys["range"] if arguments.get(key)]
            row.read_range = " ".join(limits) or "all"
        path = _first_text(arguments, self._path_keys)
        return path and absolute(path, cwd)

    def _describe_shell(self, row: ToolCall, cwd: str | None, root: str | None) -> str | None:
        self._commands = self._commands or CommandClassifier(self._own_commands)
        steps = self._commands.steps(row.command or "", _runs_in_powershell(row, cwd))
        return shell_calls.describe(row, steps, cwd, root)


def _runs_in_powershell(row: ToolCall, cwd: str | None) -> bool:
    """Some hosts have one shell tool, and give it PowerShell on Windows."""
    return row.tool_name.lower() == "powershell" or (row.host in ("codex", "gemini") and is_on_a_drive(cwd or ""))


def known_actions() -> set[str]:
    return {*vocabulary("commands")["commands"], *vocabulary("tools")["tools"]} - {"none"}


def is_named(tool_name: str, names: list[str]) -> bool:
    return _any_match([tool_name, tool_name.rpartition("__")[2]], names)


def _any_match(names: Sequence[str], globs: list[str]) -> bool:
    return any(name and fnmatchcase(name, glob) for name in names for glob in globs)


def _first_text(arguments: dict[str, Any], keys: Sequence[str]) -> str | None:
    for key in keys:
        if isinstance(value := arguments.get(key), str) and value:
            return value
    return None


@cache
def _built_in_digest() -> str:
    rules = [SQL / "vocabulary" / f"{name}.toml" for name in ("commands", "outcomes", "situation", "tools")]
    return digest(VERSION, *(path.read_bytes() for path in rules))
