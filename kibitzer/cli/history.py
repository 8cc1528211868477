"""backtest and replay."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from kibitzer.analysis.context import calls_around
from kibitzer.analysis.experiment import Experiment, run_experiment
from kibitzer.analysis.replay import replay_files
from kibitzer.cli.options import format_option, scope_options
from kibitzer.cli.output import Row, counted, note, print_rows, printable, progress_bar
from kibitzer.engine.setup import frozen_setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place
from kibitzer.store.database import reading
from kibitzer.store.scope import Scope

HIT_COLUMNS = [
    "suggestion_type",
    "session_id",
    "agent_id",
    "sequence_number",
    "tool_use_id",
    "message",
    "followed",
    "moment",
    "listener",
    "suggested_at",
    "turns_at_stake",
    "dollars_at_stake",
]
SUMMARY_COLUMNS = [
    "sessions", "suggestions", "per_100_calls", "turns_at_stake", "tokens_at_stake", "dollars_at_stake", "known",
    "base_rate", "trial",
]  # fmt: skip
_trials_option = click.option("--trials", is_flag=True, help="List the findings of trial patterns too.")


@click.command()
@click.argument("names", metavar="[ID or FILE]...", nargs=-1)
@click.option("--hits", is_flag=True, help="List each suggestion.")
@click.option("--context", type=click.IntRange(1, 100), metavar="N", help="Show each among N calls on either side.")
@click.option("--set", "settings", multiple=True, metavar="PARAM=A,B", help="Compare values of a threshold.")
@scope_options
@click.option("--model", help="Only models with this in their name.")
@click.option("--session", help="Only this session.")
@_trials_option
@format_option
def backtest(
    names: Sequence[str],
    hits: bool,
    context: int | None,
    settings: Sequence[str],
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    model: str | None,
    session: str | None,
    trials: bool,
    output_format: str,
) -> None:
    """Show what the coach would have said over your history.

    With no argument all patterns compete, as they do live. Named ones run without the others, even if they are
    switched off or on trial. The base rate is how often the advised thing happened with no coach.
    """
    home = Home.locate()
    scope = Scope(project, since, until, session)
    with progress_bar("Backtesting") as progress:
        result = run_experiment(home, names, settings, scope, model, progress, note)
    findings = [row for row in result.findings if trials or not row["trial"]]
    if context:
        with reading(home) as store:
            _print_in_context(findings, calls_around(store, findings, context), result.varied, output_format)
    elif hits:
        _print_hits(findings, result.varied, output_format)
    elif output_format == "table":
        _print_summary(result)
    else:
        print_rows(result.summary, ["suggestion_type", *result.varied, *SUMMARY_COLUMNS], output_format)
    if not result.totals["calls"]:
        note("No stored calls match." + " `kibitzer import` reads your history." * (scope == Scope() and not model))
    for fault in result.faults:
        note(f"Skipped {fault}")
    if result.faults and names:
        raise KibitzerError("fix the pattern and try again")


def _print_hits(findings: Sequence[Row], varied: list[str], output_format: str) -> None:
    narrow = ["suggestion_type", "session_id", "sequence_number", "listener", "message", "followed", "dollars_at_stake"]
    print_rows(findings, [*(narrow if output_format == "table" else HIT_COLUMNS), *varied], output_format)


def _print_summary(result: Experiment) -> None:
    """What was said and what is at stake come first; patterns that never spoke are only named."""
    totals, said = result.totals, [row for row in result.findings if not row["trial"]]
    if totals["calls"] and not result.varied:
        advised = len({row["session_id"] for row in said})
        looked_at = f"{counted(totals['sessions'], 'session')} ({counted(totals['calls'], 'call')})"
        click.echo(f"The coach would have spoken {counted(len(said), 'time')}, in {advised:,} of {looked_at}.")
        turns, dollars = (sum(row[name] or 0 for row in said) for name in ("turns_at_stake", "dollars_at_stake"))
        if totals["dollars"] and (turns or dollars):
            share = f"{dollars / totals['dollars']:.1%} of ${totals['dollars']:,.2f} at list prices"
            click.echo(f"At stake if it were all followed: {counted(turns, 'turn')} and ${dollars:,.2f}, {share}.")
        click.echo()
    spoke = [row for row in result.summary if row["suggestions"] or result.varied]
    if spoke:
        columns = ["sessions", "suggestions", "turns_at_stake", "dollars_at_stake", "base_rate", "trial"]
        print_rows(spoke, ["suggestion_type", *result.varied, *columns], "table")
    if totals["calls"] and (silent := [row["suggestion_type"] for row in result.summary if row not in spoke]):
        note(f"\nNever spoke: {', '.join(silent)}.")
    if totals["unpriced"]:
        note(f"No price is known for {', '.join(totals['unpriced'])}; `--format csv` counts them in tokens.")
    if said:
        note("`kibitzer backtest --context 5` shows each suggestion among its calls.")


def _print_in_context(
    findings: Sequence[Row], around: list[list[dict[str, Any]]], varied: list[str], output_format: str
) -> None:
    if output_format != "table":
        rows = [{**finding, "calls": calls} for finding, calls in zip(findings, around, strict=True)]
        print_rows(rows, [*HIT_COLUMNS, *varied, "calls"], output_format)
        return
    for finding, calls in zip(findings, around, strict=True):
        about = [finding["suggestion_type"], finding["session_id"], finding["agent_id"], finding["model"]]
        click.secho(
            printable("  ".join(filter(None, about + [f"{name}={finding[name]}" for name in varied]))),
            bold=True,
        )
        prompt = None
        for call in calls:
            if call["prompt"] != prompt:
                prompt = call["prompt"]
                click.secho(printable(f"       > {' '.join(str(prompt).split())[:200]}"), dim=True)
            ending = "" if call["outcome"] == "ok" else f"  [{call['outcome']}] {call['error'] or ''}"
            line = f"{call['sequence_number']:>6} {call['tool_name']} {' '.join(call['subject'].split())}{ending}"
            click.echo(printable(line.rstrip()))
            if call["is_anchor"]:
                click.secho(printable(f"       {finding['message']}"), fg="yellow")
        click.echo()


@click.command()
@click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)
@click.option("--no-history", is_flag=True, help="Do not let patterns recall your stored earlier sessions.")
@_trials_option
@format_option
def replay(paths: Sequence[Path], no_history: bool, trials: bool, output_format: str) -> None:
    """Run hook events or transcripts through the live coach.

    It uses a throwaway store: yours is not changed.
    """
    home = Home.locate()
    paths = [Path("/dev/stdin") if str(path) == "-" else path for path in paths]
    findings = replay_files(home, paths, frozen_setups(home, current_place()), not no_history, note)
    _print_hits([row for row in findings if trials or not row["trial"]], [], output_format)
