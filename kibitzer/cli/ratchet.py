"""ratchet."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from kibitzer.analysis.queries import open_queries
from kibitzer.analysis.ratchet.block import Block, as_line
from kibitzer.analysis.ratchet.checkout import Checkout
from kibitzer.analysis.ratchet.feed import COLUMNS, Feed, Row
from kibitzer.cli.options import format_option, from_option, scope_options
from kibitzer.cli.output import counted, note, print_rows, printable
from kibitzer.cli.reports import renew_base_rates
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.install.ratchet import Plan
from kibitzer.sources.workspace.project import git_folder, is_folder, is_home_or_above
from kibitzer.store.scope import Scope
from kibitzer.tables import Connection

_MOST_SHOWN = 12


@click.command()
@click.option("--apply", "applies", is_flag=True, help="Choose among a project's proposals, see the diff and write it.")
@click.option("--only", multiple=True, metavar="NAME", help="With --apply: take this proposal, without asking.")
@click.option("--yes", "-y", is_flag=True, help="With --apply: take every line without asking, but no setting.")
@click.option("--undo", is_flag=True, help="Take back the project's latest --apply.")
@click.option("--dry-run", is_flag=True, help="With --apply or --undo: only show the diff.")
@click.option(
    "--file", "path", type=click.Path(dir_okay=False, path_type=Path), help="Instead of CLAUDE.md or AGENTS.md."
)
@scope_options
@from_option
@format_option
def ratchet(
    applies: bool,
    only: Sequence[str],
    yes: bool,
    undo: bool,
    dry_run: bool,
    path: Path | None,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    exports: Sequence[str],
    output_format: str,
) -> None:
    """Propose instructions and settings that would end recurring waste, and show whether earlier ones did.

    It also says which advice to promote, retire, escalate or wait on, with underused tools and a cadence per model.
    """
    if applies and undo:
        raise click.UsageError("give --apply or --undo, not both")
    if (only or yes) and not applies:
        raise click.UsageError("--only and --yes go with --apply")
    if not (exports or undo):
        renew_base_rates()
    home, scope = Home.locate(), Scope(project, since, until)
    # Everything is read first, so that the store is not held while the person thinks.
    with open_queries(home, scope, exports, notify=note) as runner:
        feed = Feed(home, runner)
        if not (applies or undo):
            rows = feed.rows()
            return _print_feed(rows) if output_format == "table" else print_rows(rows, COLUMNS, output_format)
        checkout = _checkout(feed, Scope() if exports else scope, runner.connection, has_file=path is not None)
        path = path.absolute() if path else checkout.instructions_file
        offered = _offered(feed, checkout, path, wanted_again=bool(only)) if applies else []
        pattern_instructions = feed.pattern_instructions.values()

    asks = applies and sys.stdin.isatty() and not (yes or only or dry_run)
    plan = Plan(checkout)
    for row in _named(offered, only) if only else _chosen(offered, asks):
        plan.take(row, path)
    if undo:
        standing = [change for change in checkout.changes if change.is_removal or checkout.text_of(change)]
        for change in standing:
            if change.made_at == standing[-1].made_at:
                plan.undo(change, pattern_instructions)

    diff = plan.diff()
    click.echo(printable(diff or f"Nothing to {'undo' if undo else 'change'} in {checkout.root}."))
    if applies and not offered:
        note("`kibitzer ratchet` lists the proposals of all projects, and --project NAME picks one.")
    if diff and not dry_run and (not asks or click.confirm("Write this?", default=True, err=True)):
        plan.commit(feed.log)
        note("Undone." if undo else "Written. `kibitzer ratchet --undo` takes it back.")
    return None


def _checkout(feed: Feed, scope: Scope, store: Connection, has_file: bool) -> Checkout:
    """The project that is named, or else the one that we are in, or else the only one there is."""
    if scope.project:
        named = scope.one_project(store, may_be_new=True)
        checkout = feed.checkout(feed.project_of(named))
        if not (has_file or is_folder(checkout.root)):
            raise KibitzerError(f"{checkout.root} is not on this machine; give --file to write the lines elsewhere")
        return checkout
    here = feed.checkout(feed.current_project)
    is_a_project = git_folder(here.root) or (here.project in feed.main_hosts and not is_home_or_above(here.project))
    others = [each for each in map(feed.checkout, feed.main_hosts) if is_folder(each.root)]
    if is_a_project or has_file or not others:
        return here
    if len(others) > 1:
        names = ", ".join(each.root.name for each in others[:20])
        raise KibitzerError(f"this folder is in no project; give --project with one of: {names}")
    return others[0]


def _offered(feed: Feed, checkout: Checkout, path: Path, wanted_again: bool) -> list[Row]:
    lines = Block(path).lines
    return [
        *(row for row in feed.proposals(checkout, wanted_again) if as_line(row["instruction"] or "") not in lines),
        *(row for row in feed.retired if as_line(row["instruction"]) in lines),
    ]


def _named(offered: Sequence[Row], names: Sequence[str]) -> list[Row]:
    wanted = {name.strip().lower() for name in names}
    if unknown := wanted - {row["subject"].lower() for row in offered}:
        raise KibitzerError(unknown_name("proposal", min(unknown), [row["subject"] for row in offered]))
    rows = [row for row in offered if row["subject"].lower() in wanted]
    for row in rows:
        if row.get("trade"):
            note(row["trade"])
    return rows


def _chosen(offered: Sequence[Row], asks: bool) -> list[Row]:
    """Unasked, a setting is never taken."""
    chosen = []
    for row in offered:
        is_line = row["kind"] != "setting"
        if asks:
            _print_row(row)
        if click.confirm("Make this change?", default=is_line, err=True) if asks else is_line:
            chosen.append(row)
        elif not asks:
            note(f"Not changed: {row['setting']} ({row['evidence']}). {row['trade']}")
            note(f"To accept that, run this again with --only {row['subject']}.")
    return chosen


def _print_feed(rows: Sequence[Row]) -> None:
    """Proposals are ranked, so the first are shown. Advice that is still being judged takes one line."""
    proposals = [row for row in rows if row["verdict"] == "promote"]
    waiting = [row["subject"] for row in rows if row["verdict"] == "wait"]
    others = [row for row in rows if row["verdict"].split()[0] not in ("promote", "wait", "keep")]
    for row in [*proposals[:_MOST_SHOWN], *others]:
        _print_row(row)
    if waiting:
        click.echo(printable(f"wait: too little evidence so far on {', '.join(waiting)}"))
    sys.stdout.flush()
    if len(proposals) > _MOST_SHOWN:
        note(
            f"\n{counted(len(proposals) - _MOST_SHOWN, 'smaller proposal')} not shown; use --project or --format json."
        )
    if proposals:
        note("\nDollars are list prices. `kibitzer ratchet --apply --project NAME` lets you choose and shows the diff.")
    elif not (others or waiting):
        note("Nothing to propose. `kibitzer import` reads your history, and `kibitzer init` starts the coach.")


def _print_row(row: Row) -> None:
    where = f" in {row['project']}" if row.get("project") else ""
    click.secho(printable(f"{row['verdict']}: {row['kind'].replace('_', ' ')} {row['subject']}{where}"), bold=True)
    click.echo(printable(f"    {row['evidence']}"))
    if text := row.get("setting") or (row.get("instruction") and as_line(row["instruction"])):
        click.secho(printable(f"    {text}"), fg="green")
    if row.get("trade"):
        click.echo(f"    {row['trade']}")
