"""The patterns, memories and settings in force in a project, read again whenever one of their files changes."""

import copy
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from kibitzer import files
from kibitzer.bundle import SQL, vocabulary
from kibitzer.config.settings import Settings, family
from kibitzer.config.trust import is_trusted
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.timeline import ClassifierFor
from kibitzer.engine.memory_file import Memory, read_memory
from kibitzer.engine.pattern import Pattern, for_family, pattern_id, read_pattern
from kibitzer.engine.prices import Prices
from kibitzer.engine.quiet import NoGain, no_gains_path, read_no_gains
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home, digest
from kibitzer.sources.workspace.project import Place, find_place

MAX_FILES_IN_A_FOLDER = 200


_File = TypeVar("_File", Pattern, Memory)


@dataclass(frozen=True, eq=False)
class Rule:
    """A pattern as it applies to one family of models, in one project."""

    pattern: Pattern
    params: dict[str, Any]
    template: str
    trial: bool
    holdout: float
    memories: dict[str, Memory]


class Setup:
    def __init__(self, home: Home, folder: Path | None, is_for_testing: bool = False) -> None:
        """Tests speak to no agent, so there a project's files need no trust."""
        self.folder = folder
        self._home = home
        self.broken: dict[str, str] = {}
        self.settings = Settings()
        self._rules: dict[tuple[object, ...], list[Rule]] = {}
        self._stopped = set_aside(home)

        try:
            # By the checkout, or any folder that claims a trusted project's remote would run its files.
            trusted = is_for_testing or bool(folder and is_trusted(home, find_place(str(folder.parent)).project))
        except KibitzerError as error:
            trusted = False
            self.settings.faults.append(str(error))
        layers = {"built-in": SQL, "user": home.config, **({"project": folder} if folder and trusted else {})}
        self.untrusted = sql_files(folder, "patterns") if folder and not trusted else []
        self.patterns = self._read(layers, "patterns", read_pattern)
        self.memories = self._read(layers, "memory", read_memory)

        unread = {name: {"*": Any} for name in [*self.broken, *map(pattern_id, self.untrusted)]}
        schemas = {name: pattern.config_schema for name, pattern in self.patterns.items()} | unread
        self.settings.add(home.config / "config.toml", schemas)
        if folder:
            self.settings.add(folder / "config.toml", schemas, trusted, is_of_a_project=True)
        self._drop_unknown_modes()
        try:
            self.quiet = {each.key: each for each in read_no_gains(home) if self._may_go_quiet(each)}
        except KibitzerError as error:
            self.quiet = {}
            self.settings.faults.append(str(error))

    def _read(self, layers: dict[str, Path], kind: str, read: Callable[[Path, str], _File]) -> dict[str, _File]:
        """A later layer's file replaces an earlier one's, even if it is broken: its author did not want that one."""
        paths = {pattern_id(path): (path, layer) for layer, top in layers.items() for path in sql_files(top, kind)}
        found = {}
        for name, (path, layer) in paths.items():
            try:
                file = _built_in(read, path) if layer == "built-in" else read(path, layer)
                if file.digest in self._stopped:
                    raise KibitzerError(f"{path}: set aside until the file changes: {self._stopped[file.digest]}")
                found[name] = file
            except KibitzerError as error:
                self.broken[name if kind == "patterns" else f"{kind}/{name}"] = str(error)
        return found

    def _may_go_quiet(self, found: NoGain) -> bool:
        """A built-in pattern may, unless the user has switched it on. One of the user's own only if they ask."""
        pattern, own = self.patterns.get(found.pattern), self.settings["patterns"].get(found.pattern, {})
        if pattern is None or pattern.version != found.version:
            return False
        return bool(own.get("go_quiet", pattern.layer == "built-in" and "enabled" not in own))

    def _drop_unknown_modes(self) -> None:
        modes = [*self.settings["modes"], "writable", "all"]
        for name, pattern in list(self.patterns.items()):
            if faults := [f"modes: {unknown_name('mode', mode, modes)}" for mode in pattern.modes if mode not in modes]:
                self.broken[name] = f"{self.patterns.pop(name).path}: {'; '.join(faults)}"

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.settings)

    @cached_property
    def prices(self) -> Prices:
        return Prices(self._home, self.settings)

    @cached_property
    def digest(self) -> str:
        """Changes with anything that could change a suggestion."""
        texts = sorted(each.digest for layer in (self.patterns, self.memories) for each in layer.values())
        return digest(
            texts, sorted(self.quiet), *(self.settings[section] for section in ("coach", "patterns", "modes", "prices"))
        )

    def trying(self, patterns: Iterable[Pattern], settings: dict[str, Any]) -> "Setup":
        """The same with only these patterns, switched on and speaking, under further settings."""
        variant = copy.copy(self)
        variant.patterns, variant.broken, variant._rules = {each.id: each for each in patterns}, {}, {}
        variant.quiet = {}
        switched_on = {name: {"enabled": True, "trial": False} for name in variant.patterns}
        variant.settings = self.settings.under({"patterns": switched_on}).under(settings)
        return variant

    def is_enabled(self, pattern: Pattern) -> bool:
        return bool(self.settings["patterns"].get(pattern.id, {}).get("enabled", True))

    def rule(self, pattern: Pattern, model: str | None) -> Rule:
        """A threshold that the user set beats the pattern's own, for every model."""
        own = for_family(self.settings["patterns"].get(pattern.id, {}), family(model))
        params = {name: own.get(name, value) for name, value in pattern.params_for(family(model)).items()}
        template = pattern.plain_message if pattern.plain_message and family(model) == "haiku" else pattern.message
        holdout = own.get("holdout", self._holdout(pattern))
        return Rule(pattern, params, template, own.get("trial", pattern.trial), holdout, self.memories)

    def _holdout(self, pattern: Pattern) -> float:
        """The `[coach]` table's share beats a built-in pattern's, but not one that the user wrote in a header."""
        shares = [self.settings["coach"].get("holdout"), pattern.holdout]
        ranked = shares if pattern.layer == "built-in" else reversed(shares)
        return next((share for share in ranked if share is not None), 0.0)

    def rules(self, model: str | None, mode: str, capabilities: Iterable[str]) -> list[Rule]:
        """The patterns that may speak to this agent, in the order in which they are asked."""
        key = (model, mode, frozenset(capabilities))
        if key not in self._rules:
            base = self.settings.base_mode(mode)
            modes = {mode, base, "all"} | (set() if base == "explore" else {"writable"})
            self._rules[key] = [
                self.rule(pattern, model)
                for pattern in sorted(self.patterns.values(), key=lambda pattern: (pattern.priority, pattern.id))
                if self.is_enabled(pattern)
                and (pattern.id, pattern.version, model or "") not in self.quiet
                and pattern.advice in vocabulary("models")[family(model)]["advice"]
                and (not pattern.modes or not modes.isdisjoint(pattern.modes))
                and (not pattern.requires or not key[2].isdisjoint(pattern.requires))
            ]
        return self._rules[key]


SetupFor = Callable[[str | None, str | None], Setup]


class Setups:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._known: dict[str | None, tuple[list[object], Setup]] = {}
        self._shared_files = [str(path) for path in (home.trusted, home.set_aside, no_gains_path(home))]

    def current(self, project: str | None, root: str | None) -> Setup:
        """A worktree's own `.kibitzer` folder counts, or else the main checkout's."""
        candidates = (f"{place}/.kibitzer" for place in (root, project) if place)
        folder = next((name for name in candidates if files.stamp(name) and Path(name) != self._home.config), None)
        stamps: list[object] = [*map(files.stamp, self._shared_files)]
        for layer in filter(None, (str(self._home.config), folder)):
            sql_names = [*_sql_names(f"{layer}/patterns"), *_sql_names(f"{layer}/memory")]
            stamps += [(name, files.stamp(name)) for name in (f"{layer}/config.toml", *sql_names)]
        if folder not in self._known or self._known[folder][0] != stamps:
            self._known[folder] = stamps, Setup(self._home, Path(folder) if folder else None)
        return self._known[folder][1]


def frozen_setups(home: Home, standing_in: Place | None = None) -> SetupFor:
    """For bulk work, where looking at the files once is enough.

    A project with no `.kibitzer` folder borrows that of `standing_in`, so that a pattern can be tried on all history.
    """
    setups = Setups(home)

    @cache
    def setup_for(project: str | None, root: str | None) -> Setup:
        setup = setups.current(project, root)
        return setups.current(*standing_in) if standing_in and not setup.folder else setup

    return setup_for


def frozen_classifiers(home: Home) -> ClassifierFor:
    setup_for = frozen_setups(home)
    return lambda project, root: setup_for(project, root).classifier


def sql_files(folder: Path, kind: str) -> list[Path]:
    return [Path(name) for name in _sql_names(f"{folder}/{kind}")]


def _sql_names(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            names = [e.path for e in entries if e.name.lower().endswith(".sql") and not e.name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(names)[:MAX_FILES_IN_A_FOLDER]


@cache
def _built_in(read: Callable[[Path, str], Any], path: Path) -> Any:
    return read(path, "built-in")


def set_aside(home: Home) -> dict[str, str]:
    lines = home.set_aside.read_text(errors="replace").splitlines() if files.stamp(home.set_aside) else []
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}


def put_aside(home: Home, text_digest: str, reason: str) -> None:
    files.append(home.set_aside, f"{text_digest} {reason}\n".encode())
