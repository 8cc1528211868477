"""Which part of history a command looks at."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.sources.workspace.project import find_place
from kibitzer.tables import Connection, fetch_column, literal


@dataclass(frozen=True)
class Scope:
    project: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    session: str | None = None

    def projects(self, store: Connection) -> list[str] | None:
        """The stored projects that a folder or a folder's name means."""
        if self.project is None:
            return None
        known = fetch_column(store, "SELECT DISTINCT project FROM sessions WHERE project IS NOT NULL ORDER BY ALL")
        given = Path(self.project).expanduser()
        meant = find_place(str(given.resolve())).project if given.is_dir() else given.as_posix()
        labels = fetch_column(store, f"SELECT {project_label('?')}", [meant])
        found = [name for name in known if name == meant] or [
            name for name in known if name.lower().endswith("/" + given.as_posix().lower()) or name in labels
        ]
        if not found and not given.is_dir():
            names = ", ".join(sorted({Path(name).name for name in known})[:20]) or "none yet"
            raise KibitzerError(f"no stored project is called {self.project!r}; there are: {names}")
        return found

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


def project_label(path: str) -> str:
    """SQL for what stands for a project in an export: the same on every machine that names its folder alike."""
    return f"'project-' || left(md5(parse_filename({path})), 8)"
