"""`forget`. A DELETE leaves the bytes in the file, so what remains is copied to a new one."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook.control import stop_runners
from kibitzer.store import database, journal, lesson_log, live_sessions
from kibitzer.store.scope import Scope
from kibitzer.store.sync import bring_up_to_date, current_store, store_journals


@dataclass(frozen=True)
class Doomed:
    session_ids: list[str]
    calls: int
    # Kind, name and time of what must not be imported, also where none of it has been yet.
    bans: list[tuple[str, str, datetime]]


def select_for_forgetting(home: Home, scope: Scope, before: datetime | None) -> Doomed:
    with current_store(home) as store:
        projects = scope.projects(store)
        if projects and len(projects) > 1:
            raise KibitzerError(f"{scope.project!r} could mean {' or '.join(projects)}; give the folder's whole path")
        given = {
            "session": scope.session_id(store),
            "projects": projects,
            "before": before and before.replace(tzinfo=None),
        }
        sessions = store.execute(sql("store/sessions_to_forget"), given).fetchall()
    now = datetime.now(UTC)
    bans = [("session", session_id, max(now, ended_at.replace(tzinfo=UTC))) for session_id, _, ended_at in sessions]
    if not scope.session:
        bans += [
            ("project" if name else "everything", name, before or now)
            for name in ([""] if projects is None else projects)
        ]
    return Doomed([session[0] for session in sessions], sum(session[1] for session in sessions), bans)


def forget_sessions(home: Home, doomed: Doomed) -> None:
    stop_runners(home)  # they remember sessions too
    gone = set(doomed.session_ids)
    if lesson_log.log_path(home).exists():
        with lesson_log.changing(home) as log:
            log.lessons = [lesson for lesson in log.lessons if lesson.session_id not in gone]
    draft = home.run / "forgetting.duckdb"
    with database.writing(home) as store:
        store_journals(home, store)
        store.execute("CREATE TEMP TABLE doomed AS SELECT unnest(?::VARCHAR[]) AS session_id", [doomed.session_ids])
        store.execute(sql("store/forget"))
        store.execute("CREATE TEMP TABLE bans (kind VARCHAR, name VARCHAR, up_to TIMESTAMP)")
        tables.insert(store, "bans", [dict(zip(("kind", "name", "up_to"), ban, strict=True)) for ban in doomed.bans])
        store.execute("INSERT INTO forgotten SELECT kind, md5(name), up_to FROM bans")
        for table in tables.fetch_column(store, sql("store/session_tables")):
            store.execute(f"DELETE FROM {table} WHERE session_id IN (FROM doomed)")
        for session_id in gone:
            path = journal.journal_path(home, session_id)
            path.unlink(missing_ok=True)
            live_sessions.remove(home, session_id)
        store.execute(
            "DELETE FROM journal_offsets WHERE journal IN (SELECT unnest(?::VARCHAR[]))",
            [[journal.journal_path(home, each).name for each in gone]],
        )
        _remove_traces(home)
        store.execute("COMMIT; CHECKPOINT store")
        database.attach_new(store, draft, "draft")
        store.execute("COPY FROM DATABASE store TO draft; DETACH draft")
        draft.replace(home.database)  # while the old file's lock is still held
        store.execute("BEGIN")
    bring_up_to_date(home)


def _remove_traces(home: Home) -> None:
    """Everything else that may quote a session, and can be made again or done without."""
    for path in (
        home.problems,
        home.sql_history,
        *home.lessons.glob("before-restore-*.json"),
        *home.cache.iterdir(),
        *home.data.glob("*.orphaned-wal"),
        *home.run.glob("*.duckdb*"),
    ):
        path.unlink(missing_ok=True)
    for folder in home.run.glob("staging-*"):
        shutil.rmtree(folder)
