"""Runs cases through the live coach and through the backtest, which must agree."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from kibitzer import files, problems, tables
from kibitzer.analysis.backtest import Backtest
from kibitzer.analysis.cases.file import Case, Step
from kibitzer.analysis.cases.script import Script
from kibitzer.analysis.replay import live_findings, throwaway
from kibitzer.coach.coach import Coach
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.runner.observer import add_disk_facts
from kibitzer.store import database, snapshots

_START = datetime(2020, 1, 1, tzinfo=UTC)
_COMPARED = ("tool_use_id", "message", "followed")


@dataclass
class CaseRun:
    pattern: Pattern
    case: Case
    failure: str | None = None
    expected: dict[str, Step] = field(default_factory=dict)


def run_cases(home: Home, setup: Setup, trials: Sequence[CaseRun]) -> None:
    """Sets each trial's failure. Every case gets a project of its own, and the pattern's own thresholds."""
    with throwaway(home) as scratch:
        roots = [scratch.data.resolve() / "projects" / str(number) for number in range(len(trials))]
        setups = {root.as_posix(): _setup_of(setup, trial) for root, trial in zip(roots, trials, strict=True)}

        def setup_for(project: str | None, _: str | None) -> Setup:
            return setups.get(project or "", setup)

        with closing(Coach(scratch, exit_with, setup_for)) as coach:
            for root, trial in zip(roots, trials, strict=True):
                try:
                    _play(scratch, coach, trial, root)
                except (KibitzerError, msgspec.ValidationError) as error:
                    trial.failure = str(error)
        live = live_findings(scratch)
        with database.writing(scratch) as store:
            for root, trial in zip(roots, trials, strict=True):
                for table, rows in _history(trial.case, root).items():
                    tables.insert(store, table, rows)
        with Backtest(scratch) as backtest:
            bulk = backtest.run(setup_for)
        errors = [problem.message for problem in problems.since(scratch, _START)]

    for root, trial in zip(roots, trials, strict=True):
        found = [[row for row in rows if row["session_id"] == root.name] for rows in (live, bulk)]
        fault = next(
            (text for text in errors if str(trial.pattern.path) in text),
            backtest.faults.get(trial.pattern.id),
        )
        trial.failure = trial.failure or fault or _judge(trial.expected, *found)


def _setup_of(setup: Setup, trial: CaseRun) -> Setup:
    variant = setup.trying([trial.pattern], {})
    variant.settings.tables |= {
        "coach": {"enabled": True, "holdout": 0.0, "default_mode": "free", "frequency": trial.case.frequency},
        "patterns": {trial.pattern.id: {"trial": False, **trial.case.params}},
    }
    return variant


def _history(case: Case, root: Path) -> snapshots.History:
    stamp = {"project": root.as_posix(), "learned_at": "2019-01-01 00:00:00"}
    return {
        table: [
            row | stamp | {"session_id": f"{root.name}-{row.get('session_id')}"} for row in case.history.get(table, [])
        ]
        for table in snapshots.HISTORY_TABLES
    }


def _play(scratch: Home, coach: Coach, trial: CaseRun, root: Path) -> None:
    root.mkdir(parents=True)
    case = trial.case
    files.replace(snapshots.history_path(scratch, root.as_posix()), msgspec.json.encode(_history(case, root)))
    for day, steps in enumerate([*case.earlier, case.calls]):
        session_id = root.name if steps is case.calls else f"{root.name}-earlier-{day}"
        script = Script(case, session_id, root, _START + timedelta(days=30 * day))
        for event in script.events(steps):
            session = coach.session(session_id)
            add_disk_facts(event, session, coach.setup(event.payload.project, event.payload.root))
            coach.observe(session, event)
            coach.finish()
        trial.expected = script.expected


def _judge(expected: dict[str, Step], live: list[dict[str, Any]], bulk: list[dict[str, Any]]) -> str | None:
    as_live, as_bulk = ([[row[name] for name in _COMPARED] for row in rows] for rows in (live, bulk))
    if as_live != as_bulk:
        return f"live gives {as_live}, but a backtest gives {as_bulk}; is an order left undefined?"
    if [row["tool_use_id"] for row in live] != list(expected):
        actual = f"fired at call {live[0]['sequence_number']}: {live[0]['message']}" if live else "stayed silent"
        wanted = f"fire at {next(iter(expected)).replace('-', ' ')}" if expected else "stay silent"
        return f"should {wanted}, but {actual}"
    for row in live:
        step = expected[row["tool_use_id"]]
        if isinstance(step.fires, str) and step.fires not in row["message"]:
            return f"{step.fires!r} is not in: {row['message']}"
        if step.followed is not None and step.followed != row["followed"]:
            outcome = "unknown" if row["followed"] is None else row["followed"]
            return f"followed should be {step.followed}, but is {outcome}"
    return None
