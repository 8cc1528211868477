"""`forget`. A DELETE leaves the bytes in the file, so what remains is copied to a new one.

Nothing changes until that copy is whole, and the store is replaced last. So a `forget` that was stopped at any point
has either finished, or still finds its sessions when it is run again.
"""

import sys
from collections.abc import Collection
from pathlib import Path

import msgspec

from kibitzer import files, tables
from kibitzer.bundle import SQL, sql
from kibitzer.engine.checks import patterns_without_memory
from kibitzer.engine.finding import Finding
from kibitzer.engine.setup import frozen_setups
from kibitzer.home import Home
from kibitzer.hook.control import stop_runners
from kibitzer.sources.workspace.projects import Projects
from kibitzer.store import database, journal, lesson_log, live_sessions
from kibitzer.store.forget_plan import Plan
from kibitzer.store.sync import bring_up_to_date
from kibitzer.tables import Connection


def forget_sessions(home: Home, plan: Plan, scratch: Path) -> None:
    lessons = _lessons_of(home, plan)
    stop_runners(home)  # they remember sessions too
    bring_up_to_date(home)
    draft = scratch / home.database.name
    with database.reading(home) as store:  # which keeps writers out
        database.limit_memory(store, scratch)
        _prepare(home, store, plan, lessons)
        _copy_what_is_kept(store, draft)
        stop_runners(home)  # a hook may have started another

        for session_id, patterns in _quoting(store).items():
            _blank_findings(journal.journal_path(home, session_id), patterns)
        for session_id in plan.session_ids:
            journal.journal_path(home, session_id).unlink(missing_ok=True)
            live_sessions.remove(home, session_id)
        _remove_traces(home)
        Projects(home).keep_only(set(tables.fetch_column(store, "SELECT project FROM kept_projects")))
        if lessons:
            with lesson_log.changing(home) as log:
                log.lessons = [lesson for lesson in log.lessons if lesson.lesson_id not in lessons]
        if sys.platform == "win32":
            store.close()  # it cannot replace an open file
        database.log_path(home).unlink(missing_ok=True)
        draft.replace(home.database)
    bring_up_to_date(home)


def _lessons_of(home: Home, plan: Plan) -> list[str]:
    """A damaged log stops `forget` only if it names one of the sessions."""
    gone, path = set(plan.session_ids), lesson_log.log_path(home)
    content = path.read_bytes() if path.exists() else b""
    if not any(msgspec.json.encode(session_id) in content for session_id in gone):
        return []
    return [lesson.lesson_id for lesson in lesson_log.read(home).lessons if lesson.session_id in gone]


def _prepare(home: Home, store: Connection, plan: Plan, lessons: list[str]) -> None:
    store.execute("CREATE TEMP TABLE gone AS SELECT unnest(?::VARCHAR[]) AS session_id", [plan.session_ids])
    store.execute("CREATE TEMP TABLE bans (kind VARCHAR, name VARCHAR, up_to TIMESTAMP, cuts_sessions BOOLEAN)")
    tables.insert(store, "bans", [ban._asdict() for ban in plan.bans])
    variables = {
        "gone_lessons": lessons,
        "gone_journals": [journal.journal_path(home, session_id).name for session_id in plan.session_ids],
        "patterns_without_memory": _patterns_without_memory(home, store),
        "built_in_patterns": [path.stem for path in (SQL / "patterns").glob("*.sql")],
    }
    for name, value in variables.items():
        store.execute(f"SET VARIABLE {name} = ?::VARCHAR[]", [value])
    store.execute(sql("store/forget"))


def _patterns_without_memory(home: Home, store: Connection) -> list[str]:
    """Any other may have quoted an earlier session; so may one whose file is gone."""
    setup_for = frozen_setups(home)
    places = store.execute("SELECT DISTINCT project, root FROM sessions").fetchall()
    return sorted(patterns_without_memory({setup_for(*place) for place in places}))


def _copy_what_is_kept(store: Connection, draft: Path) -> None:
    """Each table comes from its `kept_` view in forget.sql, if it has one, and without the sessions' own rows."""
    views = tables.fetch_column(store, "SELECT view_name FROM duckdb_views() WHERE temporary")
    of_sessions = tables.fetch_column(store, sql("store/tables_with"), [["session_id"]])
    database.attach_new(store, draft, "draft")
    draft.chmod(0o600)
    store.execute("COPY FROM DATABASE store TO draft (SCHEMA)")
    for table in tables.fetch_column(store, sql("store/tables_with"), [[]]):
        source = f"kept_{table}" if f"kept_{table}" in views else f"store.{table}"
        condition = "(session_id IN (FROM gone)) IS NOT true" if table in of_sessions else "true"
        store.execute(f"INSERT INTO draft.{table} FROM {source} WHERE {condition}")
    store.execute("CHECKPOINT draft; DETACH draft")


def _quoting(store: Connection) -> dict[str, list[str]]:
    return dict(store.execute("SELECT session_id, list(suggestion_type) FROM quoting GROUP BY ALL").fetchall())


def _blank_findings(path: Path, patterns: Collection[str]) -> None:
    """In place and at the same length, since the session may be appending and the store keeps offsets."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        start = 0
        while line := file.readline():
            for record in journal.read(path, start, limit=1)[0] if b'"finding"' in line else []:
                if isinstance(record, Finding) and record.suggestion_type in patterns:
                    blank = msgspec.json.encode(msgspec.structs.replace(record, message="", follow_up=None))
                    file.seek(start)
                    file.write(blank.ljust(len(line) - 1) + b"\n")
                    file.flush()
            start += len(line)


def _remove_traces(home: Home) -> None:
    """Everything else that may quote a session, and can be created again or done without."""
    for path in (
        home.problems,
        home.sql_history,
        *home.data.glob(".*.json*"),  # drafts that a kill left
        *home.lessons.glob(".log.json.*"),
        *home.lessons.glob("before-restore-*.json"),
        *home.cache.iterdir(),
        *filter(journal.is_unreadable, home.journals.iterdir()),  # nothing says whose they are
        *home.data.glob("*.orphaned-wal"),
        *home.run.glob("*.duckdb*"),
        home.run / "spill",
    ):
        files.remove(path)
