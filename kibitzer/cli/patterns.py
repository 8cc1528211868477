"""The `patterns` commands."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from kibitzer.analysis.cases.capture import capture
from kibitzer.analysis.cases.file import case_files, own_case_file, read_cases
from kibitzer.analysis.cases.run import CaseRun, run_cases
from kibitzer.analysis.experiment import find_pattern
from kibitzer.cli.options import format_option
from kibitzer.cli.output import counted, note, print_rows, printable
from kibitzer.config.trust import set_trust
from kibitzer.engine.checks import broken_patterns
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup, Setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place

_NEW_PATTERN = """\
-- summary = "A force push."
-- due = ["push"]
-- message = "`{{ command }}` can overwrite others' commits. --force-with-lease refuses to."

SELECT command
FROM recent_tool_calls(5)
WHERE turns_ago = 0 AND regexp_matches(command, 'git push.* (--force|-f)( |$)');

-- Followed when this returns a row. The hit's columns are hit.NAME.
SELECT 1 FROM next_tool_calls(5) WHERE contains(command, '--force-with-lease');
"""
_NEW_CASES = """\
[[case]]
name = "fires on a force push"
calls = [
    { run = "git push --force", fires = "can overwrite", followed = true },
    { run = "git push --force-with-lease" },
]

[[case]]
name = "silent on a plain push"
calls = [{ run = "git push" }]
"""


def _here() -> tuple[Home, Setup]:
    home = Home.locate()
    return home, Setups(home).current(*current_place())


def _status(setup: Setup, pattern: Pattern) -> str:
    if not setup.is_enabled(pattern):
        return "off"
    if models := [each.model or "unknown models" for each in setup.quiet.values() if each.pattern == pattern.id]:
        return f"quiet for {', '.join(models)}"
    return "trial" if setup.rule(pattern, None).trial else "on"


@click.group()
def patterns() -> None:
    """List, write and test patterns."""


@patterns.command("list")
@format_option
def list_(output_format: str) -> None:
    """List the patterns of this project, in the order in which they are asked."""
    _, setup = _here()
    broken = broken_patterns(setup)
    rows = [
        {**vars(each), "status": _status(setup, each)}
        for each in sorted(setup.patterns.values(), key=lambda each: (each.priority, each.id))
        if each.id not in broken
    ]
    rows += [{"id": name, "status": "broken", "summary": fault} for name, fault in broken.items()]
    rows += [
        {"id": path.stem, "status": "untrusted", "layer": "project", "summary": "see `kibitzer patterns trust`"}
        for path in setup.untrusted
    ]
    details = (
        []
        if output_format == "table"
        else ["version", "priority", "on", "to", "once_per", "due", "modes", "advice", "params"]
    )
    print_rows(rows, ["id", "status", "layer", *details, "summary"], output_format)
    for fault in setup.settings.faults:
        note(f"Warning: {fault}")


@patterns.command()
@click.argument("name", metavar="ID")
def show(name: str) -> None:
    """Print a pattern's file."""
    pattern = find_pattern(_here()[1], name)
    note(f"-- {pattern.path}")
    click.echo(printable(pattern.text.expandtabs(4)), nl=False)


@patterns.command()
@click.argument("name", metavar="ID")
@click.option("--user", is_flag=True, help="For all your projects, not only this one.")
def new(name: str, user: bool) -> None:
    """Start a pattern and its cases, and trust this project. The ID of a built-in one starts from a copy of it."""
    name = name.removesuffix(".sql").lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise KibitzerError("an id is lower-case letters, digits and underscores, such as force_push")
    (home, setup), place = _here(), current_place()
    folder = home.config if user else setup.folder or Path(place.root, ".kibitzer")
    existing = setup.patterns.get(name)
    texts = {folder / "patterns" / f"{name}.sql": existing.text if existing else _NEW_PATTERN}
    texts |= {} if existing else {folder / "cases" / f"{name}.toml": _NEW_CASES}
    if taken := [path for path in texts if path.exists()]:
        raise KibitzerError(f"{taken[0]} exists; edit it, or choose another id")
    home.prepare()
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        click.echo(f"Wrote {path}")
    if not user:
        set_trust(home, place.project, True)
    note(f"It applies from the next event on. Try `kibitzer patterns test {name}` and `kibitzer backtest {name}`.")


@patterns.command()
@click.argument("names", metavar="[ID or FILE]...", nargs=-1)
@format_option
def test(names: Sequence[str], output_format: str) -> None:
    """Check patterns and run their cases, live and in bulk. Exits 1 on a failure.

    The project's own files are tested even if it is not trusted, so this works in CI.
    """
    home, setup = _here()
    setup = Setup(home, setup.folder, is_for_testing=True)
    chosen = [find_pattern(setup, name) for name in names] or list(setup.patterns.values())
    broken = broken_patterns(setup.trying(chosen, {}) if names else setup)
    runs = [
        CaseRun(pattern, case)
        for pattern in chosen
        if pattern.id not in broken
        for path in case_files(home, setup, pattern)
        for case in read_cases(path)
    ]
    run_cases(home, setup, runs)
    for pattern in chosen:
        if pattern.id not in broken and not any(run.pattern is pattern for run in runs):
            note(f"{pattern.id} has no cases; they go in {own_case_file(home, pattern)}")
    rows = [{"pattern": name, "case": "the file", "failure": fault} for name, fault in broken.items()]
    rows += [{"pattern": "config.toml", "case": "the file", "failure": fault} for fault in setup.settings.faults]
    rows += [{"pattern": run.pattern.id, "case": run.case.name, "failure": run.failure or ""} for run in runs]
    failed = [row for row in rows if row["failure"]]
    if output_format == "table":
        for row in failed:
            click.echo(printable(f"FAILED {row['pattern']}, {row['case']}: {row['failure']}"))
        tested = {*broken, *(each.id for each in chosen)}
        passed = counted(len(rows) - len(failed), "case")
        click.echo(f"{passed} passed and {len(failed)} failed, in {counted(len(tested), 'pattern')}.")
    else:
        print_rows(
            ({**row, "passed": not row["failure"]} for row in rows),
            ["pattern", "case", "passed", "failure"],
            output_format,
        )
    if failed:
        raise SystemExit(1)


@patterns.command()
@click.argument("name", metavar="ID")
@click.argument("session")
@click.option("--call", type=int, help="Its sequence number, if it spoke more than once in the session.")
def wrong(name: str, session: str, call: int | None) -> None:
    """Turn a wrong suggestion in a SESSION into a case where the pattern must stay silent."""
    home, setup = _here()
    path = capture(home, setup, find_pattern(setup, name), session, call)
    click.echo(f"Added the case to {path}. It quotes the session, so read it before you share it.")
    click.echo(f"`kibitzer patterns test {name}` fails until the pattern is fixed.")


@patterns.command()
@click.option("--revoke", is_flag=True, help="Stop trusting it.")
def trust(revoke: bool) -> None:
    """Let this project's own patterns, modes and reports run."""
    project = current_place().project
    set_trust(Home.locate(), project, not revoke)
    click.echo(f"{project} is {'no longer ' * revoke}trusted.")
