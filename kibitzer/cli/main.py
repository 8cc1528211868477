"""The command group."""

import io
import os
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from kibitzer.cli.output import printable
from kibitzer.errors import KibitzerError
from kibitzer.hook.client import VERSION

# Each command, and where it is in this package.
_COMMANDS = {
    "audit": "audit:audit",
    "init": "install:init",
    "uninstall": "install:uninstall",
    "doctor": "install:doctor",
    "hook": "coaching:hook",
    "mode": "coaching:mode",
    "mcp": "coaching:mcp",
    "runner": "coaching:runner",
    "import": "importing:import_",
    "backtest": "history:backtest",
    "replay": "history:replay",
    "patterns": "patterns:patterns",
    "report": "reports:report",
    "ratchet": "ratchet:ratchet",
    "ui": "ui:ui",
    "mute": "feedback:mute",
    "wrong": "feedback:wrong",
    "sql": "sql:sql",
    "export": "export:export",
    "forget": "forget:forget",
    "projects": "projects:projects",
    "lessons": "lessons:lessons",
}


class _LazyCommands(UserDict[str, Any]):
    """A command's module is imported when the command is used, so each pays only for its own imports."""

    def __getitem__(self, name: str) -> Any:
        module, _, function = self.data[name].partition(":")
        return getattr(import_module(f"kibitzer.cli.{module}"), function)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # at exit, a closed pipe or a full disk would print a traceback
        except KibitzerError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}. Fix that and try again")) from None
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
