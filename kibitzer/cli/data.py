"""sql, export and forget."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from kibitzer.cli.options import When, format_option, from_option, scope_options
from kibitzer.cli.output import counted, note, print_rows


class _TakesSql(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A query that opens with a comment is not an option."""
        return super().parse_args(ctx, [f" {arg}" if arg.startswith("--") and "\n" in arg else arg for arg in args])


@click.command(cls=_TakesSql)
@click.argument("query", required=False)
@click.option(
    "-f",
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the query from a file.",
)
@click.option("--session", help="The moment of recent_tool_calls(n) is this session's latest call.")
@from_option
@format_option
def sql(query: str | None, file: Path | None, session: str | None, exports: Sequence[str], output_format: str) -> None:
    """Run a read-only QUERY, given as text, as a .sql file or on standard input.

    With none, it opens a prompt.
    """
    from kibitzer import files
    from kibitzer.analysis.queries import open_queries
    from kibitzer.cli.prompt import sql_prompt
    from kibitzer.home import Home
    from kibitzer.store.scope import Scope

    home = Home.locate()

    def run(text: str) -> None:
        with open_queries(home, Scope(session=session), exports, notify=note) as runner:
            result = runner.run(text)
            print_rows(result.rows, result.columns, output_format)

    if query and query.lower().endswith(".sql") and "\n" not in query and (" " not in query or files.stamp(query)):
        file = Path(query)
    if file:
        run(files.read_text(file))
    elif query not in (None, "-"):
        run(query or "")
    elif query is None and sys.stdin.isatty():
        sql_prompt(home, run)
    else:
        run(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--with-text", is_flag=True, help="Also export prompts, commands, paths, output excerpts and messages.")
@scope_options
@format_option
def export(
    folder: Path,
    with_text: bool,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    output_format: str,
) -> None:
    """Write history as Parquet, partitioned by month, without free text."""
    from kibitzer.cli.reports import renew_base_rates
    from kibitzer.home import Home
    from kibitzer.store import exports
    from kibitzer.store.scope import Scope
    from kibitzer.store.sync import current_store

    renew_base_rates()
    with current_store(Home.locate(), note) as store:
        written = exports.export(store, folder, Scope(project, since, until), with_text)
    print_rows(({"table": table, "rows": rows} for table, rows in written.items()), ["table", "rows"], output_format)


@click.command()
@click.option("--session", help="This session; the start of its id is enough.")
@click.option("--project", help="Every session that worked in this project: its folder, or the folder's name.")
@click.option(
    "--older-than",
    "--before",
    "before",
    type=When(),
    help="Sessions that ended before this age (90d) or date.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def forget(session: str | None, project: str | None, before: datetime | None, dry_run: bool, yes: bool) -> None:
    """Remove sessions for good. A later import does not bring them back."""
    from kibitzer.home import Home
    from kibitzer.store.forget import forget_sessions, select_for_forgetting
    from kibitzer.store.scope import Scope

    if "" in (session, project) or not (session or project or before):  # an unset shell variable must not mean all
        raise click.UsageError("say what to forget: --session, --project or --older-than")
    home = Home.locate()
    doomed = select_for_forgetting(home, Scope(project, session=session), before)
    what = f"{counted(len(doomed.session_ids), 'session')} with {counted(doomed.calls, 'call')}"
    if dry_run:
        return click.echo(f"Would forget {what}.")
    if not yes:
        try:
            click.confirm(f"Forget {what} for good?", abort=True, err=True)
        except click.Abort:
            raise click.ClickException("nothing was forgotten. In a script, add --yes") from None
    forget_sessions(home, doomed)
    return click.echo(f"Forgot {what}. The hosts' own transcripts, exports and saved pages are not touched.")
