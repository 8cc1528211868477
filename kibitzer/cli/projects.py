"""The `projects` commands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.cli.options import format_option
from kibitzer.cli.output import note, print_rows, printable
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.paths import with_slashes
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store import database, project_rows
from kibitzer.store.scope import Scope
from kibitzer.store.sync import bring_up_to_date, current_store
from kibitzer.tables import Connection

_MAX_NAME_CHARS = 100


@click.group(invoke_without_command=True)
@format_option
@click.pass_context
def projects(context: click.Context, output_format: str) -> None:
    """Your projects. The clones and worktrees of one repository are one."""
    if not context.invoked_subcommand:
        context.invoke(list_, output_format=output_format)


@projects.command("list")
@click.option("--folders", is_flag=True, help="One row for each clone and worktree.")
@format_option
def list_(folders: bool, output_format: str) -> None:
    """List projects, the latest first."""
    with current_store(Home.locate(), note) as store:
        rows = tables.fetch(store, sql("macros/projects") + sql("store/list_projects"))
    if folders:
        each_folder = (row | {"folder": folder} for row in rows for folder in row["folders"])
        print_rows(each_folder, ["name", "folder"], output_format)
    else:
        counted = (row | {"folders": len(row["folders"])} for row in rows)
        print_rows(counted, ["name", "sessions", "last_active", "folders", "project", "repository"], output_format)


@contextmanager
def _changing() -> Iterator[tuple[Connection, Projects]]:
    home = Home.locate()
    bring_up_to_date(home, note)
    with database.writing(home) as store:
        known = Projects(home)
        yield store, known
        project_rows.place_stored(home, store, known)
    bring_up_to_date(home, note)


@projects.command()
@click.argument("project")
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
def join(project: str, others: Sequence[str]) -> None:
    """Make each OTHER a part of PROJECT, for past and future sessions. Each is a folder or a name."""
    with _changing() as (store, known):
        target, *parts = (Scope(name).one_project(store, may_be_new=True) for name in (project, *others))
        for folder in (target, *parts):
            known.look_at(folder)
        for part in parts:
            if known.of(part) != known.of(target):
                for folder in known.folders_of(known.of(part)):
                    known.update(folder, joined_to=target)
        known.save()
    click.echo(printable(f"Joined {', '.join(parts)} to {known.of(target)}."))


@projects.command()
@click.argument("folder")
def split(folder: str) -> None:
    """Make a FOLDER a project of its own, though it was joined to another or has its remote."""
    with _changing() as (store, known):
        spellings = (with_slashes(folder).rstrip("/"), Path(folder).resolve().as_posix())
        if not (path := next((each for each in spellings if each in known.folders), None)):
            raise KibitzerError(f"no session ran in {folder}; `kibitzer projects list --folders` lists the folders")
        known.set_apart(path)
        known.save()
        project_rows.place_by_root(Home.locate(), store, known)
    click.echo(printable(f"{path} is a project of its own."))


@projects.command()
@click.argument("project")
@click.argument("name")
def rename(project: str, name: str) -> None:
    """Give PROJECT the NAME that reports show and --project takes. An empty NAME takes it away."""
    name = " ".join(printable(name).split())
    if len(name) > _MAX_NAME_CHARS or name.startswith(("/", "~", ".")):
        raise click.BadParameter(f"it has at most {_MAX_NAME_CHARS} characters, and is no path", param_hint="NAME")
    with _changing() as (store, known):
        target = Scope(project).one_project(store)
        taken = "SELECT project FROM projects WHERE lower(name) = lower(?) AND project <> ?"
        for other in tables.fetch_column(store, taken, [name, target]):
            raise KibitzerError(f"{other} is called {name!r} already; `kibitzer projects join` makes two projects one")
        for folder in known.folders_of(target):
            known.update(folder, name=name or None)
        known.save()
    click.echo(printable(f"{target} is now called {name or 'by its folder'}."))
