"""Switching a pattern off and on in a configuration file, leaving the rest of the file as it was written."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from kibitzer import files
from kibitzer.config.schema import parse_toml
from kibitzer.engine.pattern import pattern_id
from kibitzer.engine.setup import Setup, Setups
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.sources.workspace.project import Place


def find_pattern_id(setup: Setup, given: str) -> str:
    """As people type it: `Stuck-Loop`, or `stuck_loop@2` from a report."""
    known = {*setup.patterns, *setup.broken, *map(pattern_id, setup.untrusted)}
    name = given.strip().lower().partition("@")[0]
    for spelling in (name, name.replace("-", "_")):
        if spelling in known:
            return spelling
    raise KibitzerError(unknown_name("pattern", given, known))


def is_muted(setup: Setup, name: str) -> bool:
    return not setup.settings["patterns"].get(name, {}).get("enabled", True)


def set_muted(home: Home, place: Place, name: str, muted: bool, here: bool = False) -> Path:
    """Returns the file. Unmuting writes `enabled = true`, which also wakes a pattern that went quiet by itself."""
    setups = Setups(home)
    setup, of_user = setups.current(*place), setups.current(None, None)
    in_project = (setup.folder or Path(place.root, ".kibitzer")) / "config.toml"
    # The project's file beats the user's, and no other project knows a project's own pattern.
    here = here or name not in {*of_user.patterns, *of_user.broken} or _has_switch(in_project, name)
    home.prepare()
    path = in_project if here else home.config / "config.toml"
    _write_switch(path, name, not muted)
    return path


def _has_switch(path: Path, name: str) -> bool:
    table: Any = parse_toml(files.read_text(path), path) if path.exists() else {}
    for key in ("patterns", name, "enabled"):
        table = table.get(_as_written(table, key)) if isinstance(table, dict) else None
    return table is not None


def _write_switch(path: Path, name: str, enabled: bool) -> None:
    """The file keeps its line ends and its byte order mark."""
    before = files.read_text(path, newline="") if path.exists() else ""
    parse_toml(before, path)  # for its message, if the file is not valid
    try:
        after = _with_switch(before.replace("\r\n", "\n"), name, enabled)
        tomllib.loads(after)
    except (AttributeError, TypeError, ValueError):
        raise KibitzerError(f"{path}: `patterns` and each entry in it must be a table; fix that first") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace_text(path, after.replace("\n", "\r\n") if "\r\n" in before else after)


def _with_switch(text: str, name: str, enabled: bool) -> str:
    document = tomlkit.parse(text)
    section = _as_written(document, "patterns")
    patterns = document.get(section, {})
    if (own := patterns.get(_as_written(patterns, name))) is not None:
        own[_as_written(own, "enabled")] = enabled
    elif isinstance(patterns, InlineTable):
        patterns[name] = {"enabled": enabled}
    else:  # at the end, where it cannot come between a comment and its subject
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return text + gap + tomlkit.dumps({section: {name: {"enabled": enabled}}})
    return document.as_string()


def _as_written(table: Iterable[str], key: str) -> str:
    return next((written for written in table if written.strip().lower() == key), key)
