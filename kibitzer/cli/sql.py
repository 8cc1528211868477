"""sql."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from kibitzer import files
from kibitzer.analysis.queries import open_queries
from kibitzer.cli.options import format_option, from_option
from kibitzer.cli.output import note, print_rows
from kibitzer.cli.prompt import sql_prompt
from kibitzer.home import Home
from kibitzer.store.scope import Scope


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
        run(files.decoded(sys.stdin.buffer.read(), "standard input"))
