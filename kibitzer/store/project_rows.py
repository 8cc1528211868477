"""Keeps the store's `project` columns in step with what is known of folders."""

from collections.abc import Collection
from pathlib import Path

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.home import Home
from kibitzer.sources.workspace.project import Place, is_folder
from kibitzer.sources.workspace.projects import Projects
from kibitzer.sources.workspace.remotes import repository_name
from kibitzer.store import snapshots
from kibitzer.tables import Connection

_PLACES = """
    SELECT session_id, project, root FROM sessions WHERE project IS NOT NULL
    UNION SELECT session_id, project, NULL FROM tool_calls WHERE project IS NOT NULL
    UNION SELECT session_id, project, NULL FROM moments WHERE project IS NOT NULL
"""


def learn_from_staged(store: Connection, projects: Projects) -> None:
    """Leaves the table `staged_places`."""
    store.execute(sql("store/staged_places"))
    looked_at = set()
    for place in tables.fetch(store, "FROM staged_places ORDER BY since"):
        folder, root = place["project"], place["root"]
        if (folder, root) not in looked_at:
            looked_at.add((folder, root))
            _learn(projects, folder, root)
        projects.update(folder, branch=projects.folders[folder].branch or place["branch"])
        is_gone = not projects.folders[folder].exists
        # Below the root, it may have been a deleted clone of something else.
        if place["repository"] and (is_gone or place["was_at_root"]):
            projects.add_repository(folder, repository_name(place["repository"]))


def place_staged(store: Connection, projects: Projects) -> None:
    """So that an event which is imported again equals the stored one."""
    _list_moves(store, projects, "SELECT session_id, project, root FROM staged_places")
    _move_events(store, "staged_hook_events")
    _move_rows(store, "staged_sessions")


def place_fresh(store: Connection) -> None:
    """The calls and moments that were derived before `place_staged` moved their events."""
    store.execute("DELETE FROM moves WHERE session_id NOT IN (FROM fresh)")
    _move_rows(store, "tool_calls", "moments")


def place_stored(home: Home, store: Connection, projects: Projects, new: Collection[Place] | None = None) -> None:
    """Given the places of the `new` events, it reads no calls unless a project has to change."""
    every_place = f"SELECT DISTINCT project, root FROM ({_PLACES}) ORDER BY ALL"
    places = store.execute(every_place).fetchall() if new is None else sorted(new)
    for project, root in places:
        if not {project, root or project} <= projects.folders.keys():
            _learn(projects, project, root)
    before = {project for project, _ in places}
    before.update(() if new is None else tables.fetch_column(store, "SELECT project FROM projects"))
    if any(projects.of(project) != project for project in before):
        _list_moves(store, projects, _PLACES)
        _move_stored(home, store)

    stored = sorted(set(map(projects.of, before)))
    projects.save(set(stored))  # and not the folders of sessions that were left out as forgotten
    rows = [
        {
            "project": project,
            "name": projects.name(project),
            "repository": next(iter(projects.repositories(project)), None),
            "folders": projects.folders_of(project),
        }
        for project in stored
    ]
    if rows != tables.fetch(store, "FROM projects ORDER BY project"):
        store.execute("DELETE FROM projects")
        tables.insert(store, "projects", rows)


def place_by_root(home: Home, store: Connection, projects: Projects) -> None:
    """After a project was split: each session goes by the folder that it started in."""
    rows = store.execute("SELECT session_id, project, root FROM sessions WHERE root IS NOT NULL").fetchall()
    _set_moves(store, [(session_id, project, projects.of(root)) for session_id, project, root in rows])
    _move_stored(home, store)


def look_again(projects: Projects) -> None:
    """Folders come and go, and get remotes."""
    for path, folder in list(projects.folders.items()):
        if folder.exists or is_folder(Path(path)):
            projects.look_at(path)


def _learn(projects: Projects, checkout: str, root: str | None) -> None:
    projects.look_at(checkout)
    if root and root != checkout:
        projects.look_at(root)
        if not projects.folders[root].worktree_of:
            projects.update(root, worktree_of=checkout)


def _list_moves(store: Connection, projects: Projects, places: str) -> None:
    folders = tables.fetch_column(store, f"SELECT DISTINCT project FROM ({places})")
    moving = [folder for folder in folders if projects.of(folder) != folder]
    query = f"SELECT DISTINCT session_id, project FROM ({places}) WHERE list_contains(?::VARCHAR[], project)"
    rows = store.execute(query, [moving]).fetchall() if moving else []
    _set_moves(store, [(session_id, folder, projects.of(folder)) for session_id, folder in rows])


def _set_moves(store: Connection, moves: list[tuple[str, str, str]]) -> None:
    store.execute("CREATE OR REPLACE TEMP TABLE moves (session_id VARCHAR, old VARCHAR, new VARCHAR)")
    tables.insert(
        store, "moves", [{"session_id": id_, "old": old, "new": new} for id_, old, new in moves if old != new]
    )


def _move_stored(home: Home, store: Connection) -> None:
    _move_events(store, "hook_events")
    _move_rows(store, *tables.fetch_column(store, sql("store/tables_with"), [["session_id", "project"]]))
    store.execute(sql("store/outdate_moved"))
    snapshots.offsets_path(home).unlink(missing_ok=True)  # so that every project's snapshots are written again


def _move_events(store: Connection, table: str) -> None:
    store.execute(f"""
        UPDATE {table} AS event
        SET payload = json_merge_patch(payload, json_object('project', new))
        FROM moves
        WHERE event.session_id = moves.session_id AND (payload ->> 'project') = old
    """)


def _move_rows(store: Connection, *names: str) -> None:
    for table in names:
        store.execute(f"""
            UPDATE {table} SET project = new FROM moves WHERE {table}.session_id = moves.session_id AND project = old
        """)
