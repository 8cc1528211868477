"""A backtest as the command line asks for it: some patterns, some thresholds, some part of history."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from kibitzer.analysis.backtest import Row, open_backtest
from kibitzer.analysis.muting import find_pattern_id
from kibitzer.bundle import vocabulary
from kibitzer.config.schema import checked
from kibitzer.engine.pattern import Pattern, read_pattern
from kibitzer.engine.setup import Setup, SetupFor, frozen_setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place
from kibitzer.store.scope import Scope
from kibitzer.store.sync import Notify, current_store
from kibitzer.tables import literal

MAX_COMBINATIONS = 100


@dataclass
class Experiment:
    varied: list[str]
    totals: Row = field(default_factory=dict)
    findings: list[Row] = field(default_factory=list)
    summary: list[Row] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def find_pattern(setup: Setup, name: str) -> Pattern:
    """By its file, or by its id."""
    if name.lower().endswith(".sql") or "/" in name:
        return read_pattern(Path(name), "file")
    name = find_pattern_id(setup, name)
    if name in setup.broken:
        raise KibitzerError(setup.broken[name])
    if name not in setup.patterns:
        raise KibitzerError(f"{name} is this project's own; read it, then run `kibitzer patterns trust`")
    return setup.patterns[name]


def run_experiment(
    home: Home,
    names: Sequence[str],
    settings: Sequence[str],
    scope: Scope,
    model: str | None,
    progress: Callable[[int, int], None],
    notify: Notify,
) -> Experiment:
    setup_for = frozen_setups(home, current_place())
    here = setup_for(*current_place())
    if here.settings.faults:
        raise KibitzerError("\n".join(here.settings.faults))
    named = [find_pattern(here, name) for name in names]
    values = _values_to_try(settings, named or list(here.patterns.values()))
    if values and not named:
        varied = {key.rpartition(".")[2] for key in values}
        named = [pattern for pattern in here.patterns.values() if varied & pattern.params.keys()]
    pattern_ids = [pattern.id for pattern in named or filter(here.is_enabled, here.patterns.values())]

    with current_store(home, notify) as store:
        sessions = scope.sessions_where(store)
    result = Experiment(list(values))
    with open_backtest(
        home, sessions, f"contains(lower(model), {literal(model.lower())})" if model else "true"
    ) as backtest:
        result.totals = backtest.totals()
        for combination in itertools.product(*values.values()):
            chosen = dict(zip(values, combination, strict=True))
            findings = backtest.run(_trying(setup_for, named, chosen) if named else setup_for, progress)
            found_ids = {*pattern_ids, *(row["suggestion_type"] for row in findings)} - backtest.faults.keys()
            result.findings += [row | chosen for row in findings]
            result.summary += [row | chosen for row in backtest.summary(findings, found_ids, result.totals["calls"])]
        result.faults = [*backtest.faults.values()]
    for row in result.summary:
        if not named and (pattern := here.patterns.get(row["suggestion_type"])):
            row["trial"] = here.rule(pattern, None).trial
    return result


def _trying(setup_for: SetupFor, patterns: list[Pattern], values: dict[str, Any]) -> SetupFor:
    def given_for(family: str) -> dict[str, Any]:
        return {key.rpartition(".")[2]: value for key, value in values.items() if key.rpartition(".")[0] == family}

    by_family = {family: given_for("") | given_for(family) for family in vocabulary("models")}
    settings = {"patterns": {pattern.id: given_for("") | by_family for pattern in patterns}}
    return cache(lambda project, root: setup_for(project, root).trying(patterns, settings))


def _values_to_try(settings: Sequence[str], patterns: list[Pattern]) -> dict[str, list[Any]]:
    schema = {name: pattern.config_schema[name] for pattern in patterns for name in pattern.params_for("")}
    schema |= {f"{family}.{name}": kind for family in vocabulary("models") for name, kind in schema.items()}
    values: dict[str, list[Any]] = {}
    faults: list[str] = []
    for setting in settings:
        name, has_values, given = setting.partition("=")
        if not has_values:
            raise KibitzerError(f"--set {setting}: expected a name and values, as in min_edits=5,8,12")
        tried = [checked({name: value.strip()}, schema, faults) for value in given.split(",")]
        if faults:
            raise KibitzerError(f"--set {faults[0]}")
        values[next(iter(tried[0]))] = [value for each in tried for value in each.values()]
    if len(list(itertools.islice(itertools.product(*values.values()), MAX_COMBINATIONS + 1))) > MAX_COMBINATIONS:
        raise KibitzerError(f"--set makes more than {MAX_COMBINATIONS} combinations; try fewer values")
    return values
