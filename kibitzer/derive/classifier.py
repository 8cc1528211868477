"""What one call did: its actions, its file, its search term."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any

from kibitzer.bundle import SQL, vocabulary
from kibitzer.config.settings import Settings
from kibitzer.derive.commands import CommandClassifier, Step
from kibitzer.derive.rows import ShellStep, ToolCall
from kibitzer.home import digest
from kibitzer.hook.client import VERSION
from kibitzer.sources import outcomes
from kibitzer.sources.paths import absolute, file_kind, relative, with_slashes
from kibitzer.sources.trim import PATH_KEYS

_MAX_STEPS = 16
_RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "lines", "pages")
_PRINTS_FILES = frozenset({"read", "search", "git", "poll"})


class Classifier:
    def __init__(self, settings: Settings) -> None:
        self._providers = settings["capabilities"]
        self._tools = [*settings["tools"].items(), *vocabulary("tools")["tools"].items()]
        self._own_commands = settings["commands"]
        self._commands: CommandClassifier | None = None
        self.tool_actions = lru_cache(maxsize=1000)(self._tool_actions)
        self.offers = lru_cache(maxsize=1000)(self._offers)
        self.providers_of = lru_cache(maxsize=1000)(self._providers_of)
        # Stored with each session, so that history is derived again when the rules change.
        self.digest = digest(_built_in_digest(), settings["commands"], settings["tools"], self._providers)

    def _tool_actions(self, tool_name: str) -> tuple[str, ...]:
        found = [action for action, names in self._tools if is_named(tool_name, names)]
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
        self, host: str, servers: Sequence[str], programs: Sequence[str], used: frozenset[str]
    ) -> dict[str, str]:
        """For each capability that the agent has, the tool to name."""
        offered: dict[str, str] = {}
        for name, provider in self._providers.items():
            if (
                name in used
                or host in provider.get("hosts", [])
                or _any_match(servers, provider.get("servers", []))
                or _any_match(programs, provider.get("programs", []))
            ):
                offered |= provider.get("offers", {})
        return offered

    def describe(self, row: ToolCall, cwd: str | None, root: str | None) -> None:
        """Fill in what a row's call did, from its tool and arguments."""
        arguments, cwd = row.arguments, cwd and with_slashes(cwd)
        row.folder = relative(cwd, root) if cwd else None
        row.actions = list(self.tool_actions(row.tool_name))
        path = _first_text(arguments, PATH_KEYS)
        if "shell" in row.actions:
            row.command = _first_text(arguments, ("command",))
            path = self._describe_shell(row, cwd, root) if row.command else None
        elif "search" in row.actions:
            row.search_term = _first_text(arguments, ("pattern", "query", "regex"))
        elif "read" in row.actions:
            limits = [f"{key}={arguments[key]}" for key in _RANGE_KEYS if arguments.get(key)]
            row.read_range = " ".join(limits) or "all"
        if path:
            row.path = absolute(path, cwd)
            row.file = relative(row.path, root)
            row.file_kind = file_kind(row.file or row.path)

    def _describe_shell(self, row: ToolCall, cwd: str | None, root: str | None) -> str | None:
        self._commands = self._commands or CommandClassifier(self._own_commands)
        steps = self._commands.steps(row.command or "")
        row.actions += dict.fromkeys(action for step in steps for action in step.actions)
        steps = tuple(step for step in steps if step.actions or step.name not in ("echo", "true", "printf"))
        row.steps = [_stored_step(step, cwd, root) for step in steps[:_MAX_STEPS]]
        row.bare_command = "; ".join(step.text for step in row.steps)[:400] or None
        if row.outcome == "ok" and _PRINTS_FILES.isdisjoint(row.actions):
            row.failed = outcomes.shows_failure(row.output or "")

        searches = [step for step in steps if "search" in step.actions and step.operands]
        if searches and searches[0].name != "find":
            row.search_term = searches[0].operands[0]
        elif searches and sum(option in ("-name", "-iname") for option in searches[0].options) == 1:
            row.search_term = searches[0].operands[-1] if "-exec" not in searches[0].options else None
        touching = [step for action in ("edit", "read") for step in steps if action in step.actions and step.operands]
        if not touching or touching[0].operands[-1].startswith(("$", "~")):
            return None
        step = touching[0]
        if "read" in step.actions:
            is_whole = step.name == "cat" and len(step.operands) == 1 and len(steps) == 1 and not step.piped
            row.read_range = "all" if is_whole else (row.command or "")[:200]
        return posixpath.join(_folder_of(step, cwd) or "", step.operands[-1])


def _folder_of(step: Step, cwd: str | None) -> str | None:
    """A hook reports the directory after the command, so its `cd` may have happened already."""
    if not step.folder or (cwd and cwd.endswith("/" + posixpath.normpath(step.folder))):
        return cwd
    return absolute(step.folder, cwd)


def _stored_step(step: Step, cwd: str | None, root: str | None) -> ShellStep:
    """With its text as it would run from the project's root."""
    text = step.text
    if root and len(root) > 1 and root in text:
        text = f"{text} ".replace(root + "/", "").replace(f" -C {root} ", " ").replace(f" {root} ", " . ")[:-1]
    folder = _folder_of(step, cwd)
    if folder and folder != root:
        text = f"cd {relative(folder, root) or step.folder or folder} && {text}"
    syntax = vocabulary("commands")["syntax"]
    partial = any(name.removeprefix("./").rstrip("/") not in syntax["whole_operands"] for name in step.operands)
    partial |= any(option in syntax["narrowing_options"] for option in step.options)
    return ShellStep(step.actions, step.name[:80], text[:200], step.piped, partial)


def known_actions() -> set[str]:
    return {*vocabulary("commands")["commands"], *vocabulary("tools")["tools"]} - {"none"}


def is_named(tool_name: str, names: list[str]) -> bool:
    return _any_match([tool_name, tool_name.rpartition("__")[2]], names)


def _any_match(names: Sequence[str], globs: list[str]) -> bool:
    return any(name and fnmatchcase(name, glob) for name in names for glob in globs)


def _first_text(arguments: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(value := arguments.get(key), str) and value:
            return value
    return None


@cache
def _built_in_digest() -> str:
    rules = [SQL / "vocabulary" / f"{name}.toml" for name in ("commands", "outcomes", "tools")]
    return digest(VERSION, *(path.read_bytes() for path in [*rules, *sorted((SQL / "history").glob("*.sql"))]))
