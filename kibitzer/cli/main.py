"""The command group."""

import io
import os
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from kibitzer.errors import KibitzerError
from kibitzer.hook.client import VERSION

# Each command, where it is in this package, and its line in --help, which would otherwise have to import them all.
_COMMANDS = {
    "audit": ("audit:audit", "Where your agents lose money, and how to stop it."),
    "init": ("install:init", "Coach an agent in this project."),
    "uninstall": ("install:uninstall", "Remove what init added."),
    "doctor": ("install:doctor", "Check the set-up."),
    "hook": ("coaching:hook", "Handle one hook event."),
    "mode": ("coaching:mode", "Show or set the session's mode."),
    "mcp": ("coaching:mcp", "Serve the MCP tools."),
    "runner": ("coaching:runner", "Manage the background runner."),
    "import": ("importing:import_", "Read your agents' transcripts."),
    "backtest": ("history:backtest", "What patterns would have said, and what is at stake."),
    "replay": ("history:replay", "Play a transcript through the live coach."),
    "patterns": ("patterns:patterns", "List, show, test and trust patterns."),
    "report": ("reports:report", "Whether the advice helps, and other reports."),
    "ratchet": ("ratchet:ratchet", "Turn recurring advice into instructions and settings."),
    "ui": ("ui:ui", "All of it in a browser."),
    "mute": ("feedback:mute", "Silence a pattern."),
    "wrong": ("feedback:wrong", "Mark advice as wrong."),
    "sql": ("sql:sql", "Query the store."),
    "export": ("export:export", "Write your history to files that you can share."),
    "forget": ("forget:forget", "Delete history for good."),
    "projects": ("projects:projects", "List, join and rename projects."),
    "lessons": ("lessons:lessons", "Short lessons for you."),
}


class _LazyCommands(UserDict[str, Any]):
    """A command's module is imported when the command is used, so each pays only for its own imports."""

    def __getitem__(self, name: str) -> Any:
        module, _, function = self.data[name][0].partition(":")
        return getattr(import_module(f"kibitzer.cli.{module}"), function)


def _failure(message: str) -> click.ClickException:
    from kibitzer.cli.output import printable

    return click.ClickException(printable(message))


class _Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in sorted(_COMMANDS.items())])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # at exit, a closed pipe or a full disk would print a traceback
        except KibitzerError as error:
            raise _failure(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise _failure(f"{where}{error.strerror or error}. Fix that and try again") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise click.Abort from None
            raise


@click.group(
    cls=_Group,
    commands=_LazyCommands(_COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="kibitzer")
@click.pass_context
def cli(context: click.Context) -> None:
    """A SQL-first coach for coding agents.

    \b
    kibitzer audit    where your agents lose money, and how to stop it
    kibitzer init     coach Claude Code in this project
    kibitzer report   whether the advice helps
    kibitzer ui       all of it in a browser
    """
    if os.environ.get("NO_COLOR"):
        context.color = False
    if sys.stdout is None:
        sys.stdout = io.StringIO()  # it was closed, so nobody wants the output
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # sessions hold any text, whatever the locale can show
