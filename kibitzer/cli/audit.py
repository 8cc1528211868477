"""audit."""

import os
import shutil
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kibitzer.analysis.sql_folders import find_file
from kibitzer.cli.importing import import_new
from kibitzer.cli.options import format_option, from_option, scope_options
from kibitzer.cli.output import note, print_rows, printable
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.transcripts.formats import usual_folders

if TYPE_CHECKING:
    from kibitzer.analysis.audit import Audit

COLUMNS = (
    "finding", "project", "dollars_at_stake", "fix", "trade", "title", "project_name", "host", "share",
    "tokens_at_stake", "hours_at_stake", "turns", "example", "session_id", "happened_at", "fix_is_sure",
)  # fmt: skip
_DECIMALS = {"dollars_at_stake": 6, "share": 4, "hours_at_stake": 3, "tokens_at_stake": None, "turns": None}


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--all", "shows_all", is_flag=True, help="Every project and finding, not one screen of the largest.")
@click.option("--finding", help="Only this finding, project by project.")
@click.option("--sql", "shows_sql", is_flag=True, help="With --finding: print its SQL.")
@click.option("--no-import", is_flag=True, help="Use only what is stored already.")
@scope_options
@from_option
@format_option
def audit(
    paths: Sequence[Path],
    shows_all: bool,
    finding: str | None,
    shows_sql: bool,
    no_import: bool,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    exports: Sequence[str],
    output_format: str,
) -> None:
    """Show what your agents cost, where they lose money, and how to stop it.

    It first imports what is new in PATHS, by default the hosts' own folders. Dollars are at list prices.
    """
    home = Home.locate()
    if paths and (no_import or exports):
        raise click.UsageError("PATHS are imported, so they do not go with --no-import or --from")
    if shows_sql and not finding:
        raise click.UsageError("--sql needs --finding NAME")
    name, path = find_file(home, "audit", "finding", finding) if finding else (None, None)
    if not (no_import or exports or shows_sql):
        _import(home, paths)

    # A first import starts its workers before DuckDB is loaded.
    from kibitzer import files
    from kibitzer.analysis.audit import run_audit
    from kibitzer.analysis.queries import open_queries
    from kibitzer.cli.audit_screen import screen
    from kibitzer.store.scope import Scope

    if path and shows_sql:
        return click.echo(printable(files.read_text(path)), nl=False)
    with open_queries(home, Scope(project, since, until), exports, notify=note) as runner:
        result = run_audit(runner, name)
    if name in result.broken:
        raise KibitzerError(result.broken[name])
    if output_format != "table":
        _print_rows(result, output_format)
    elif result.spend:
        width = min(max(shutil.get_terminal_size().columns, 60), 100)
        click.echo("\n".join(screen(result, width, shows_all, by_project=bool(name))))
    if not result.spend:
        note(_why_empty(paths, is_filtered=bool(project or since or until)))
    for error in result.broken.values():
        note(f"Left out {error}")
    return None


def _import(home: Home, paths: Sequence[Path]) -> None:
    if not (folders := paths or [folder for folder in usual_folders(os.environ, None) if folder.exists()]):
        return
    try:
        summary = import_new(home, folders)
    except KibitzerError as error:
        if paths or not home.database.exists():
            raise
        note(f"This leaves out your latest sessions: {error}")  # as when another program holds the store
        return
    for line in summary.skips.lines() if summary.files or paths else ():
        note(line)


def _print_rows(result: "Audit", output_format: str) -> None:
    rows = [{column: getattr(row, column) for column in COLUMNS} for row in result.rows]
    for row in rows:
        row |= {name: round(row[name], places) for name, places in _DECIMALS.items() if row[name] is not None}
    print_rows(rows, COLUMNS, output_format)


def _why_empty(paths: Sequence[Path], is_filtered: bool) -> str:
    if is_filtered:
        return "No stored session matches."
    looked_in = ", ".join(map(str, paths or usual_folders(os.environ, None)))
    return f"No sessions yet. There are no transcripts in {looked_in}. Name a folder: kibitzer audit PATH"
