"""Runs cases through the live coach and through the backtest, which must agree."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from kibitzer import problems, tables
from kibitzer.analysis.backtest import open_backtest
from kibitzer.analysis.cases.file import Case
from kibitzer.analysis.cases.script import Script
from kibitzer.analysis.replay import live_findings, throwaway
from kibitzer.coach.coach import LiveCoach
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.runner.observer import add_disk_facts
from kibitzer.store import database, snapshots

_START = datetime(2020, 1, 1, tzinfo=UTC)
_COMPARED = ("suggested_at", "message", "followed", "turns_at_stake")

Row = dict[str, Any]


@dataclass
class CaseRun:
    pattern: Pattern
    case: Case
    failure: str | None = None
    script: Script | None = None


def run_cases(home: Home, setup: Setup, runs: Sequence[CaseRun]) -> None:
    """Sets each run's failure. Every case gets a project of its own, and the pattern's own thresholds."""
    with throwaway(home) as scratch:
        roots = [scratch.data.resolve() / "projects" / str(number) for number in range(len(runs))]
        setups = {root.as_posix(): _setup_of(setup, run) for root, run in zip(roots, runs, strict=True)}

        def setup_for(project: str | None, _: str | None) -> Setup:
            return setups.get(project or "", setup)

        remembered: list[Row] = []
        with closing(LiveCoach(scratch, exit_with, setup_for)) as coach:
            for root, run in zip(roots, runs, strict=True):
                try:
                    remembered += _remember(scratch, setup, run.case, root)
                    _play(coach, run, root)
                except (KibitzerError, msgspec.ValidationError) as error:
                    run.failure = str(error)
        live = live_findings(scratch)
        with database.writing(scratch) as store:
            tables.insert(store, "memories", remembered)
        with open_backtest(scratch, "session_id NOT LIKE '%earlier%'") as backtest:
            bulk = backtest.run(setup_for)
        errors = [problem.message for problem in problems.since(scratch, _START)]

    for root, run in zip(roots, runs, strict=True):
        found = [[row for row in rows if row["session_id"] == root.name] for rows in (live, bulk)]
        fault = next((text for text in errors if str(run.pattern.path) in text), backtest.faults.get(run.pattern.id))
        run.failure = run.failure or fault or (_mismatch(run.script, *found) if run.script else None)


def _setup_of(setup: Setup, run: CaseRun) -> Setup:
    variant = setup.trying([run.pattern], {})
    variant.settings.tables |= {
        "coach": {"enabled": True, "default_mode": "free", "frequency": run.case.frequency},
        "patterns": {run.pattern.id: {"trial": False, "holdout": 0, **run.case.params}},
    }
    return variant


def _remember(scratch: Home, setup: Setup, case: Case, root: Path) -> list[Row]:
    """A case's `history` as rows of `memories`. Their `session_id` is 1 for the latest earlier session, and so on."""
    remembered = []
    for name, contents in case.history.items():
        if name not in setup.memories:
            raise KibitzerError(f"history: {unknown_name('memory', name, setup.memories)}")
        sessions = {str(content.get("session_id", 1)): None for content in contents}
        rows = [
            {
                "name": name,
                "digest": setup.memories[name].digest,
                "project": root.as_posix(),
                "session_id": f"{root.name}-history-{session}",
                "learned_at": datetime(2019, 1, 1) - timedelta(days=int(session) if session.isdecimal() else 0),
                "content": content,
            }
            for session, content in [*sessions.items(), *((str(each.get("session_id", 1)), each) for each in contents)]
        ]
        snapshots.write_memory(scratch, root.as_posix(), setup.memories[name].digest, msgspec.json.encode(rows))
        remembered += rows
    return remembered


def _play(coach: LiveCoach, run: CaseRun, root: Path) -> None:
    root.mkdir(parents=True)
    for day, steps in enumerate([*run.case.earlier, run.case.calls]):
        is_judged = steps is run.case.calls
        session_id = root.name if is_judged else f"{root.name}-earlier-{day}"
        run.script = Script(run.case, session_id, root, _START + timedelta(days=30 * day))
        for event in run.script.events(steps):
            session = coach.session(session_id)
            add_disk_facts(event, session, coach.setup(event.payload.project, event.payload.root))
            if is_judged:
                coach.observe(session, event)
                coach.finish()
            else:
                session.record(event)
        coach.release(session_id)


def _mismatch(script: Script, live: list[Row], bulk: list[Row]) -> str | None:
    as_live, as_bulk = ([[str(row[name]) for name in _COMPARED] for row in rows] for rows in (live, bulk))
    if as_live != as_bulk:
        return f"live gives {as_live}, but a backtest gives {as_bulk}; is an order left undefined?"
    said = {row["suggested_at"].replace(tzinfo=UTC): row for row in live}
    if said.keys() != script.expected.keys():
        wanted = " and ".join(script.labels[at] for at in script.expected)
        actual = "; ".join(f"{script.labels[at]}: {row['message']}" for at, row in said.items())
        should, did = (
            f"fire at {wanted}" if wanted else "stay silent",
            f"fired at {actual}" if said else "stayed silent",
        )
        return f"should {should}, but {did}"
    for at, row in said.items():
        step = script.expected[at]
        if isinstance(step.fires, str) and step.fires not in row["message"]:
            return f"{step.fires!r} is not in: {row['message']}"
        for name in ("followed", "turns_at_stake"):
            if getattr(step, name) not in (None, row[name]):
                return f"{name} should be {getattr(step, name)}, but is {'unknown' if row[name] is None else row[name]}"
    return None
