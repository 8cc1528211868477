"""Reports and audit findings are SQL files: built in, the user's, and a trusted project's."""

from pathlib import Path

from kibitzer.bundle import SQL
from kibitzer.config.trust import is_trusted
from kibitzer.engine.setup import sql_files
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place


def files_by_name(home: Home, kind: str) -> dict[str, Path]:
    """A later one of the same name wins."""
    of_project = _project_folders() if is_trusted(home, current_place().project) else []
    return _named([SQL, home.config, *of_project], kind)


def find_file(home: Home, kind: str, noun: str, given: str) -> tuple[str, Path]:
    """Its name and path, from a name as people type it: `Lost-Cache`."""
    name, known = given.strip().lower(), files_by_name(home, kind)
    for spelling in (name, name.replace("-", "_")):
        if spelling in known:
            return spelling, known[spelling]
    if name in _named(_project_folders(), kind):
        raise KibitzerError(f"{name} is this project's own; read it, then run `kibitzer patterns trust`")
    raise KibitzerError(unknown_name(noun, given, known))


def _project_folders() -> list[Path]:
    """The main checkout's, and this worktree's."""
    return [Path(top, ".kibitzer") for top in current_place()]


def _named(folders: list[Path], kind: str) -> dict[str, Path]:
    return {path.stem.lower(): path for folder in folders for path in sql_files(folder, kind)}
