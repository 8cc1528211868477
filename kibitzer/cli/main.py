"""The command group."""

import io
import os
import sys
from typing import Any

import click

from kibitzer.cli import coaching, data, history, importing, install, lessons, patterns, reports
from kibitzer.errors import KibitzerError
from kibitzer.hook.client import VERSION


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KibitzerError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}. Mend that and try again") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="kibitzer")
@click.pass_context
def cli(context: click.Context) -> None:
    """A SQL-first coach for coding agents.

    \b
    kibitzer import && kibitzer backtest   what it would have said over your history
    kibitzer init                          coach Claude Code in this project
    kibitzer report                        whether the advice helps
    """
    if os.environ.get("NO_COLOR"):
        context.color = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # sessions hold any text, whatever the locale can show


for command in (
    install.init, install.uninstall, install.doctor,
    coaching.hook, coaching.mode, coaching.mcp, coaching.runner,
    importing.import_, history.backtest, history.replay,
    patterns.patterns,
    reports.report, reports.ratchet,
    data.sql, data.export, data.forget,
    lessons.lessons,
):  # fmt: skip
    cli.add_command(command)
