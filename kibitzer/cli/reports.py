"""report and ratchet."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from kibitzer.cli.follow_rates import print_follow_rates
from kibitzer.cli.options import format_option, from_option, scope_options
from kibitzer.cli.output import Row, note, print_rows, printable, progress_bar


@click.command()
@click.argument("name", default="follow_rates")
@click.option("--list", "lists", is_flag=True, help="List the reports.")
@click.option("--sql", "shows_sql", is_flag=True, help="Print the report's SQL.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one self-contained page.")
@click.option(
    "--by",
    type=click.Choice(["model", "project", "week", "host", "label"], case_sensitive=False),
    help="Slice the rows.",
)
@scope_options
@click.option("--session", help="The session of the timeline report.")
@from_option
@format_option
def report(
    name: str,
    lists: bool,
    shows_sql: bool,
    html: Path | None,
    by: str | None,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    session: str | None,
    exports: Sequence[str],
    output_format: str,
) -> None:
    """Run a report by its NAME or file; by default, follow rates against base rates."""
    from kibitzer import files
    from kibitzer.analysis import reports
    from kibitzer.analysis.queries import open_queries
    from kibitzer.home import Home
    from kibitzer.store.scope import Scope

    home = Home.locate()
    if lists:
        listed = [{"report": key, "summary": each.summary} for key, each in reports.available(home).items()]
        return print_rows(listed, ["report", "summary"], output_format)
    chosen = reports.find_report(home, name)
    if shows_sql:
        return click.echo(chosen.text, nl=False)
    if not exports and (html or chosen.needs_base_rates):
        renew_base_rates()
    with open_queries(home, Scope(project, since, until, session), exports, by, note) as runner:
        if html:
            from kibitzer.ui.page import SIGNATURE, render_page

            about = " · ".join([project or "All projects", *([f"{len(exports)} export(s)"] if exports else [])])
            files.write_own(html, render_page(runner, about).encode(), SIGNATURE)
            return note(f"Wrote {html}")
        result = runner.run(chosen.text)
        rows = list(result.rows)
        has_history = bool(rows) or any(runner.run("FROM sessions LIMIT 1").rows)
    is_follow_rates = chosen == reports.built_in("follow_rates")
    if is_follow_rates and output_format == "table" and rows:
        print_follow_rates([*rows], by)
    else:
        columns = [(by or "") if column == "slice" else column for column in result.columns]
        print_rows(
            ({by: row.get("slice"), **row} if by else row for row in rows),
            [*filter(None, columns)],
            output_format,
        )
    if not rows and has_history and (project or since or until or not is_follow_rates):
        note("Nothing in the stored history matches.")
    elif not rows:
        note("Nothing to report yet. `kibitzer import` reads your history, and `kibitzer init` starts the coach.")
    return None


def renew_base_rates() -> None:
    from kibitzer.analysis.baseline import renew_baseline
    from kibitzer.home import Home

    with progress_bar("Backtesting for base rates") as progress:
        renew_baseline(Home.locate(), progress, note)


@click.command()
@click.option("--apply", "applies", is_flag=True, help="Keep what is promoted in one marked block, and show the diff.")
@click.option(
    "--file",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Instead of CLAUDE.md or AGENTS.md.",
)
@click.option("--dry-run", is_flag=True, help="With --apply: only show the diff.")
@scope_options
@from_option
@format_option
def ratchet(
    applies: bool,
    path: Path | None,
    dry_run: bool,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    exports: Sequence[str],
    output_format: str,
) -> None:
    """Say which advice to promote, retire, escalate or wait on, with the evidence.

    It also lists recurring fixes and checks, underused tools, and a cadence per model.
    """
    from kibitzer.analysis import ratchet
    from kibitzer.analysis.queries import open_queries
    from kibitzer.home import Home
    from kibitzer.sources.workspace.project import current_place
    from kibitzer.store.scope import Scope

    if not exports:
        renew_base_rates()
    with open_queries(Home.locate(), Scope(project, since, until), exports, notify=note) as runner:
        rows = ratchet.feed(runner)
        retired = ratchet.retired_instructions(runner, rows) if applies else []
    if applies:
        place = current_place()
        path = path or ratchet.instructions_file(Path(place.root))
        diff = ratchet.apply(path, rows, retired, place.project, write=not dry_run)
        click.echo(printable(diff) or f"Nothing to change in {path}.")
    elif output_format == "table":
        _print_verdicts(rows)
    else:
        print_rows(rows, [*ratchet.COLUMNS, *ratchet.DETAILS], output_format)


def _print_verdicts(rows: Sequence[Row]) -> None:
    told = [row for row in rows if not row["verdict"].startswith("keep")]
    for row in told:
        where = f" in {row['project']}" if row.get("project") else ""
        click.secho(printable(f"{row['verdict']}: {row['kind'].replace('_', ' ')} {row['subject']}{where}"), bold=True)
        click.echo(printable(f"    {row['evidence']}"))
        if row.get("instruction"):
            click.secho(printable(f"    - {row['instruction']}"), fg="green")
    if not told:
        note("No evidence yet. `kibitzer import` reads your history, and `kibitzer init` starts the coach.")
