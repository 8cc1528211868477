"""What `forget` keeps so that an import does not bring sessions back: hashes, which name nothing."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from kibitzer import tables
from kibitzer.sources.paths import is_on_a_drive
from kibitzer.sources.workspace.project import is_folder, is_home_or_above
from kibitzer.sources.workspace.projects import Projects
from kibitzer.tables import Connection


class Ban(NamedTuple):
    kind: str
    name: str
    up_to: datetime
    cuts_sessions: bool


def names_of(projects: Projects, folder: str) -> Iterator[str]:
    """All that a folder's project goes by, whichever clone or worktree a transcript was made in."""
    project = projects.of(folder)
    for path in projects.folders_of(project):
        yield from {path, path.lower()} if is_on_a_drive(path) else {path}  # Windows ignores letter case
    yield from projects.repositories(project)


def deleted_folders_around(projects: Projects, folder: str) -> Iterator[str]:
    """Once a project is deleted, nothing tells a session in its subfolder from a project of its own."""
    if not projects.repositories(projects.of(folder)):
        parents = (parent.as_posix() for parent in Path(folder).parents)
        yield from (parent for parent in parents if not is_home_or_above(parent) and not is_folder(Path(parent)))


def list_staged_names(store: Connection, projects: Projects) -> None:
    """The table `staged_names`: each staged folder, with the names by which a ban may cover it."""
    rows = [
        {"project": folder, "name": name}
        for folder in tables.fetch_column(store, "SELECT DISTINCT project FROM staged_places")
        for name in {*names_of(projects, folder), *deleted_folders_around(projects, folder)}
    ]
    store.execute("CREATE OR REPLACE TEMP TABLE staged_names (project VARCHAR, name VARCHAR)")
    tables.insert(store, "staged_names", rows)
