"""export."""

from datetime import datetime
from pathlib import Path

import click

from kibitzer.analysis.baseline import renew_baseline
from kibitzer.cli.options import format_option, scope_options
from kibitzer.cli.output import counted, note, print_rows, progress_bar
from kibitzer.home import Home
from kibitzer.store import export_writer
from kibitzer.store.scope import Scope
from kibitzer.store.scratch import scratch_folder
from kibitzer.store.sync import current_store


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--with-text", is_flag=True, help="Also export prompts, commands, paths, output excerpts and messages.")
@click.option("--label", help="Whose history this is, such as a person or a team. It becomes sessions.label.")
@scope_options
@format_option
def export(
    folder: Path,
    with_text: bool,
    label: str | None,
    project: str | None,
    since: datetime | None,
    until: datetime | None,
    output_format: str,
) -> None:
    """Write history as Parquet, partitioned by month, without free text.

    An earlier export in DIR is added to: its sessions are brought up to date, and none is deleted.
    """
    if project == "":  # an unset shell variable must not mean all
        raise click.UsageError("--project is empty")
    home = Home.locate()
    options = export_writer.Options(Scope(project, since, until), with_text, label and label.strip())
    with progress_bar("Backtesting for base rates") as progress:
        renew_baseline(home, progress, note)
    with scratch_folder(home, note) as scratch, current_store(home, note) as store:
        counts, kept = export_writer.export(store, folder, options, scratch)
    print_rows(({"table": table, "rows": rows} for table, rows in counts.items()), ["table", "rows"], output_format)
    if kept:
        note(f"That includes {counted(kept, 'session')} kept from the earlier export in {folder}.")
