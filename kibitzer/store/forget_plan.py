"""What a `forget` would remove, worked out before anything is asked or changed."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.home import Home
from kibitzer.sources.workspace.project import is_folder
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store.bans import Ban, deleted_folders_around, names_of
from kibitzer.store.scope import Scope
from kibitzer.store.sync import Notify, current_store
from kibitzer.tables import Connection

# An id this long is taken to be whole, and may be of a session that has not been imported yet.
_WHOLE_ID_CHARS = 26


@dataclass(frozen=True)
class Plan:
    session_ids: list[str]
    calls: int
    sessions_by_project: Counter[str]
    bans: list[Ban]
    named_projects: list[str] | None


def plan_forgetting(home: Home, scope: Scope, before: datetime | None, notify: Notify) -> Plan:
    """With no scope and no date, everything."""
    known = Projects(home)
    with current_store(home, notify) as store:
        projects = _with_subfolders(store, known, scope.one_project(store, may_be_new=True)) if scope.project else None
        session = scope.session if len(scope.session or "") >= _WHOLE_ID_CHARS and _is_new(store, scope) else None
        given = {
            "session": session or scope.session_id(store),
            "projects": projects,
            "before": before and before.replace(tzinfo=None),
        }
        sessions = tables.fetch(store, sql("store/sessions_to_forget"), given)

    now = datetime.now(UTC)
    bans = [
        Ban("session", each["session_id"], max(now, each["ended_at"].replace(tzinfo=UTC)), True) for each in sessions
    ]
    # A date ahead takes all that there is, and nothing that is yet to come.
    up_to, cuts_sessions = min(before or now, now), not before or before > now
    if session:
        bans.append(Ban("session", session, up_to, True))
    elif not scope.session and projects:
        names = {name for project in projects for name in names_of(known, project)}
        bans += [Ban("project", name, up_to, cuts_sessions) for name in sorted(names)]
    elif not scope.session:
        bans.append(Ban("everything", "", up_to, cuts_sessions))
    return Plan(
        [each["session_id"] for each in sessions],
        sum(each["calls"] for each in sessions),
        Counter(each["project"] or "no project" for each in sessions),
        bans,
        projects,
    )


def _is_new(store: Connection, scope: Scope) -> bool:
    return not store.execute("FROM sessions WHERE starts_with(session_id, ?)", [scope.session]).fetchall()


def _with_subfolders(store: Connection, known: Projects, project: str) -> list[str]:
    if is_folder(Path(project)):
        known.look_at(project)  # for its remote, if no session of it is stored yet
    folders = set(known.folders_of(known.of(project)))
    stored = tables.fetch_column(store, "SELECT project FROM projects ORDER BY ALL")
    return [project, *(each for each in stored if not folders.isdisjoint(deleted_folders_around(known, each)))]
