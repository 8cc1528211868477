"""Which part of history a command looks at."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kibitzer.bundle import sql
from kibitzer.errors import KibitzerError
from kibitzer.sources.paths import with_slashes
from kibitzer.sources.workspace.project import find_place, is_folder
from kibitzer.sources.workspace.remotes import repository_of
from kibitzer.tables import Connection, fetch_column, literal


@dataclass(frozen=True)
class Scope:
    project: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    session: str | None = None

    def projects(self, store: Connection) -> list[str] | None:
        """The stored projects that a folder or a name means."""
        if self.project is None:
            return None
        meaning = _Meaning(store, self.project)
        is_name_meant = meaning.by_name and (meaning.is_subfolder or not meaning.by_folder)
        found = meaning.by_name if is_name_meant else meaning.by_folder
        if not found and not meaning.exists:
            raise meaning.unknown()
        return found

    def one_project(self, store: Connection, may_be_new: bool = False) -> str:
        """For deleting or passing on, where a guess will not do. `may_be_new` allows a path with no stored session."""
        meaning = _Meaning(store, self.project or ".")
        is_folder_meant = meaning.exists or (may_be_new and meaning.is_path)
        found = sorted({*(meaning.by_folder or [meaning.folder] * is_folder_meant), *meaning.by_name})
        if not found:
            raise meaning.unknown()
        if len(found) > 1:
            raise KibitzerError(f"{self.project!r} could mean {' or '.join(found)}; give the project's whole path")
        if meaning.is_subfolder and not meaning.by_name:
            raise KibitzerError(f"{self.project!r} is only a part of the project {found[0]}; name that if you mean it")
        return found[0]

    def session_id(self, store: Connection) -> str | None:
        """The start of an id is enough."""
        if self.session is None:
            return None
        query = (
            "SELECT session_id FROM sessions WHERE starts_with(session_id, ?) ORDER BY length(session_id), 1 LIMIT 2"
        )
        found = fetch_column(store, query, [self.session])
        if len(found) != 1 and self.session not in found:
            problem = "several sessions start" if found else "no stored session starts"
            raise KibitzerError(f'{problem} with {self.session!r}; `kibitzer sql "FROM sessions"` lists them')
        return str(found[0])

    def sessions_where(self, store: Connection) -> str:
        """A condition on `sessions`. A session belongs to the day on which it started."""
        projects, session_id = self.projects(store), self.session_id(store)
        conditions = {
            "list_contains({}::VARCHAR[], project)": projects,
            "session_id = {}": session_id,
            "started_at >= {}": self.since,
            "started_at < {}": self.until,
        }
        given = [form.format(literal(value)) for form, value in conditions.items() if value is not None]
        return " AND ".join(given) or "true"


class _Meaning:
    """What the text given to `--project` may mean, as a folder and as a name."""

    def __init__(self, store: Connection, text: str) -> None:
        self._store, self._text = store, text
        given = Path(with_slashes(os.path.expanduser(text)))  # noqa: PTH111 - pathlib's fails on an unknown user
        self.is_path = bool(re.match(r"[/~]|\.\.?(/|$)|[A-Z]:/", with_slashes(text)))
        path = given.as_posix() if re.match("[A-Z]:/", given.as_posix()) else given.resolve().as_posix()
        self.exists = is_folder(Path(path))
        place = find_place(path)
        self.folder = place.project if self.exists else path
        self.is_subfolder = self.exists and path not in (place.root, Path.cwd().as_posix())

        store.execute(sql("store/project_labels"))
        name = None if self.is_path else given.as_posix()
        self.by_folder, self.by_name = self._look_up(self.folder if self.exists or self.is_path else None, name)
        if self.is_path and not self.by_folder:  # as it was stored, before a link or a deletion changed its meaning
            self.by_folder = self._look_up(given.as_posix(), None)[0]

    def unknown(self) -> KibitzerError:
        stored = fetch_column(
            self._store, "SELECT DISTINCT parse_filename(project) FROM sessions ORDER BY ALL LIMIT 20"
        )
        names = ", ".join(filter(None, stored)) or "none yet"
        return KibitzerError(f"no stored project is called {self._text!r}; there are: {names}")

    def _look_up(self, folder: str | None, name: str | None) -> tuple[list[str], list[str]]:
        given = {"folder": folder, "repository": folder and repository_of(folder), "name": name}
        rows = self._store.execute(sql("store/projects_called"), given).fetchall()
        return [row[0] for row in rows if row[1] == "folder"], [row[0] for row in rows if row[1] == "name"]
