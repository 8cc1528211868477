"""report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from kibitzer import files
from kibitzer.analysis import reports
from kibitzer.analysis.baseline import is_stale, renew_baseline
from kibitzer.analysis.queries import QueryRunner, open_queries
from kibitzer.cli.follow_rates import print_follow_rates
from kibitzer.cli.options import format_option, from_option, scope_options
from kibitzer.cli.output import Row, note, print_rows, progress_bar
from kibitzer.home import Home
from kibitzer.store.scope import Scope


@click.command()
@click.argument("name", required=False)
@click.option("--list", "lists", is_flag=True, help="List the reports.")
@click.option("--sql", "shows_sql", is_flag=True, help="Print the report's SQL.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one self-contained page.")
@click.option(
    "--by",
    type=click.Choice(["model", "project", "week", "host", "label"], case_sensitive=False),
    help="Slice the rows.",
)
@scope_options
@click.option("--session", help="The session of the timeline, steps and context reports.")
@from_option
@format_option
def report(
    name: str | None,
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
    """Run a report by its NAME or file; by default, what came of the advice."""
    home = Home.locate()
    if lists:
        listed = [{"report": key, "summary": each.summary} for key, each in reports.available(home).items()]
        return print_rows(listed, ["report", "summary"], output_format)
    default = "timeline" if session else "follow_rates"
    chosen = reports.find_report(home, name or default)
    if shows_sql:
        return click.echo(chosen.text, nl=False)
    with _queries(
        home, Scope(project, since, until, session), exports, by, bool(html) or chosen.needs_base_rates
    ) as runner:
        if html:
            from kibitzer.ui.page import SIGNATURE, offline_page  # templates are slow to import

            files.write_own(html, offline_page(runner, chosen if name else None, len(exports)).encode(), SIGNATURE)
            return note(f"Wrote {html}")
        result = runner.run(chosen.text)
        rows = list(result.rows)
        if output_format != "table":
            _print_sliced(rows, result.columns, by, output_format)
        elif rows and chosen == reports.built_in("follow_rates"):
            has_holdout = any(row["withheld"] for row in rows)
            savings = list(runner.run(reports.built_in("savings").text).rows) if has_holdout else []
            print_follow_rates(_with_short_names(runner, rows), _with_short_names(runner, savings), by)
        elif rows:
            _print_sliced(_with_short_names(runner, rows), [*filter("of_all".__ne__, result.columns)], by, "table")
        _note_what_is_missing(runner, rows)
    return None


@contextmanager
def _queries(
    home: Home, scope: Scope, exports: Sequence[str], by: str | None, needs_base_rates: bool
) -> Iterator[QueryRunner]:
    """The store is opened once, unless a backtest is due."""
    with open_queries(home, scope, exports, by, note) as runner:
        if exports or not needs_base_rates or not is_stale(home, runner.connection):
            yield runner
            return
    renew_base_rates()
    with open_queries(home, scope, exports, by) as runner:
        yield runner


def renew_base_rates() -> None:
    with progress_bar("Backtesting for base rates") as progress:
        renew_baseline(Home.locate(), progress, note)


def _with_short_names(runner: QueryRunner, rows: Sequence[Row]) -> list[Row]:
    """For people. Programs get the project's whole path."""
    names = runner.project_names() if runner.variables["by"] == "project" else {}
    return [{**row, "slice": names.get(row["slice"], row["slice"])} if "slice" in row else row for row in rows]


def _print_sliced(rows: Sequence[Row], columns: list[str], by: str | None, output_format: str) -> None:
    """The column `slice` takes the name given to --by, or is left out."""
    if by and "slice" in columns:
        rows = [{**row, by: row["slice"]} for row in rows]
        columns = [by if column == "slice" else column for column in columns if column != by]
    elif by:
        note(f"This report cannot be split, so --by {by} changes nothing.")
    print_rows(rows, [column for column in columns if column != "slice"], output_format)


def _note_what_is_missing(runner: QueryRunner, rows: Sequence[Row]) -> None:
    if rows and isinstance(total := rows[0].get("of_all"), int) and total > len(rows):
        note(f"These are {len(rows):,} of {total:,}. `--sql` prints the query, to change its limit.")
    elif not rows and any(runner.run("SELECT 1 FROM sessions LIMIT 1").rows):
        note("Nothing in the stored history matches.")
    elif not rows:
        note("Nothing to report yet. `kibitzer import` reads your history, and `kibitzer init` starts the coach.")
