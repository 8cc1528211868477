"""import."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

import click

from kibitzer.cli.options import format_option
from kibitzer.cli.output import counted, note, print_rows, progress_bar
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.transcripts.formats import FORMATS, usual_folders
from kibitzer.store.importer import Summary, import_transcripts


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--host", type=click.Choice(list(FORMATS), case_sensitive=False), help="Only this host's own folders.")
@format_option
def import_(paths: Sequence[Path], host: str | None, output_format: str) -> None:
    """Import transcripts, by default from the hosts' own folders.

    Run it as often as you like: only what is new is added.
    """
    home, started = Home.locate(), time.monotonic()
    if not paths:
        folders = usual_folders(os.environ, host)
        if not (paths := [folder for folder in folders if folder.exists()]):
            looked_in = ", ".join(map(str, folders)) or "the host's folder"
            note(f"No transcripts in {looked_in}. Name a folder: kibitzer import PATH")
    summary = import_new(home, paths)
    for line in summary.skips.lines():
        note(line)
    if output_format == "table":
        click.echo(
            f"Added {counted(summary.sessions, 'session')} and {counted(summary.calls, 'call')} from "
            f"{counted(summary.files, 'file')} ({summary.bytes / 1e6:,.0f} MB) in {time.monotonic() - started:.1f} s; "
            f"{counted(summary.unchanged_files, 'file')} had not changed."
        )
    else:
        row = vars(summary) | {"skipped": dict(summary.skips.counts)}
        print_rows([row], ["sessions", "calls", "files", "unchanged_files", "bytes", "skipped"], output_format)


def import_new(home: Home, paths: Sequence[Path]) -> Summary:
    with progress_bar("Importing") as progress:
        summary = import_transcripts(home, paths, progress, note)
    if summary.calls and home.lessons.exists():
        from kibitzer.cli.lessons import renew_profile  # slow to import, and few have lessons

        try:
            renew_profile()
        except KibitzerError as error:
            note(f"Your lesson profile was not updated: {error}")
    return summary
