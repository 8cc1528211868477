"""What users' SQL makes of stored sessions: their memories, and what came of their findings.

It runs in a sandbox that can only read the store. The results are written afterwards, in one transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from kibitzer import problems, tables
from kibitzer.bundle import sql
from kibitzer.derive.rows import thread_key
from kibitzer.engine.bulk import BulkSandbox, bulk_connection
from kibitzer.engine.bulk_queries import learning_sql
from kibitzer.engine.finding import FollowUp
from kibitzer.engine.judge import Judged, judge
from kibitzer.engine.memory import CompiledMemory
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.quiet import NoGain, write_no_gains
from kibitzer.engine.setup import SetupFor, put_aside, set_aside
from kibitzer.engine.watchdog import Runaway, exit_with
from kibitzer.engine.workers import Blame, Job, Worker
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.store import database, snapshots
from kibitzer.tables import Connection

Row = dict[str, Any]
_CALLS_PER_CHUNK = 60_000
_SESSIONS_OF_PROJECTS = """
    SELECT session_id, project, ended_at, memories FROM store.sessions
    WHERE coalesce(project, '') IN (SELECT unnest(?::VARCHAR[]))"""


@dataclass
class _Work:
    # Sessions that some memory has yet to read, with the digests that they will then have been read by.
    sessions: list[Row] = field(default_factory=list)
    unread: dict[Memory, list[str]] = field(default_factory=lambda: defaultdict(list))
    wanted: dict[str | None, set[Memory]] = field(default_factory=lambda: defaultdict(set))


@contextmanager
def history_sandbox(home: Home) -> Iterator[BulkSandbox]:
    connection = bulk_connection()
    with database.attached(home, connection, read_only=True), BulkSandbox(connection) as sandbox:
        yield sandbox


def has_work(home: Home, store: Connection, setup_for: SetupFor, left_out: Collection[str] = ()) -> bool:
    return not snapshots.offsets_path(home).exists() or bool(_work(store, setup_for, left_out).sessions)


def learn(home: Home, setup_for: SetupFor, patient: bool, left_out: Collection[str]) -> None:
    with history_sandbox(home) as sandbox:
        work = _work(sandbox.connection, setup_for, left_out)
        rows = _learnt(home, sandbox, work.unread)
        verdicts = _verdicts(home, sandbox) if work.sessions else []
    is_cached = snapshots.offsets_path(home).exists()
    with database.writing(home, patient) as store:
        _write(store, work.sessions, rows, verdicts)
        if verdicts:
            store.execute(sql("macros/statistics"))
            write_no_gains(home, [NoGain(**row) for row in tables.fetch(store, sql("store/no_gain"))])
        touched = {row["project"] for row in [*work.sessions, *rows]} if is_cached else {*work.wanted}
        # Before the commit: if that fails, the work is done again.
        write_snapshots(home, store, {name: work.wanted.get(name) or work.wanted[None] for name in touched if name})


def write_snapshots(home: Home, store: Connection, wanted: dict[str, set[Memory]], everything: bool = False) -> None:
    rows = [
        {"project": project, "digest": memory.digest, "sessions": memory.sessions + snapshots.SPARE_SESSIONS}
        | ({"sessions": 10**9} if everything else {})
        for project, memories in wanted.items()
        for memory in memories
    ]
    store.execute("CREATE OR REPLACE TEMP TABLE snapshots (project VARCHAR, digest VARCHAR, sessions BIGINT)")
    tables.insert(store, "snapshots", rows)
    for project, memory_digest, content in store.execute(sql("store/memory_snapshots")).fetchall():
        snapshots.write_memory(home, project, memory_digest, content.encode())


def _work(store: Connection, setup_for: SetupFor, left_out: Collection[str]) -> _Work:
    """A project's sessions are read by the memories of all its worktrees, since each may recall any of them."""
    work = _Work()
    work.wanted[None].update(setup_for(None, None).memories.values())
    groups = store.execute("SELECT DISTINCT project, root, memories FROM store.sessions").fetchall()
    for project, root, _ in groups:
        work.wanted[project].update(setup_for(project, root).memories.values())
    digests = {project: sorted(memory.digest for memory in memories) for project, memories in work.wanted.items()}
    behind = [project or "" for project, _, done in groups if done != digests[project]]
    for row in tables.fetch(store, _SESSIONS_OF_PROJECTS, [behind]) if behind else ():
        project, done = row["project"], row["memories"]
        if done != digests[project] and row["session_id"] not in left_out:
            kept = [each for each in digests[project] if each in (done or ())]
            work.sessions.append(row | {"memories": digests[project], "kept": kept})
            for memory in work.wanted[project]:
                if memory.digest not in kept:
                    work.unread[memory].append(row["session_id"])
    return work


def _learnt(home: Home, sandbox: BulkSandbox, unread: dict[Memory, list[str]]) -> list[Row]:
    rows: list[Row] = []

    def learn_chunk(memory: CompiledMemory, worker: Worker) -> None:
        file = memory.file
        session_ids = f"SELECT session_id FROM chunk JOIN unread USING (session_id) WHERE digest = '{file.digest}'"
        with worker.limited() as connection:
            found = tables.fetch(connection, learning_sql(memory, session_ids))
        for row in found:
            row |= {"name": file.id, "digest": file.digest, "content": row["content"] and msgspec.Raw(row["content"])}
        rows.extend(found)

    jobs = []
    for memory in unread:
        with (blame := _blame(home, f"memory {memory.id}", memory.digest)).catching():
            jobs.append(Job(partial(learn_chunk, sandbox.compile_memory(memory)), blame))
    tables.create(sandbox.connection, "unread", {"digest": "VARCHAR", "session_id": "VARCHAR"})
    pairs = [{"digest": memory.digest, "session_id": each} for memory, ids in unread.items() for each in ids]
    tables.insert(sandbox.connection, "unread", pairs)
    for _ in sandbox.chunks("SELECT session_id FROM unread", _CALLS_PER_CHUNK):
        jobs = sandbox.workers.run(jobs)
    return rows


def _verdicts(home: Home, sandbox: BulkSandbox) -> list[Row]:
    """For the findings of sessions that have changed, unless nothing more can come of them."""
    stored, stopped = tables.fetch(sandbox.connection, sql("store/unsettled_findings")), set_aside(home)
    findings = []
    for row in stored:
        follow_up = msgspec.json.decode(row["follow_up"], type=FollowUp)
        thread = thread_key(row["session_id"], row["agent_id"])
        place = row["session_id"], thread, row["moment_number"], row["sequence_number"]
        usable = None if digest(follow_up.query) in stopped else follow_up
        findings.append(Judged(*place, row["status"] == "trial", row["suggestion_type"], usable))
    verdicts = judge(sandbox, findings, lambda name, text: _blame(home, f"follow query of {name}", digest(text)))
    return [row | msgspec.structs.asdict(verdict) for row, verdict in zip(stored, verdicts, strict=True)]


def _blame(home: Home, what: str, text_digest: str) -> Blame:
    """A query that runs away is set aside, or it would stop every later attempt to store its session."""

    def record(error: KibitzerError) -> None:
        problems.record(home, what, error)
        if isinstance(error, Runaway):
            put_aside(home, text_digest, str(error))

    def give_up(reason: str) -> None:
        put_aside(home, text_digest, reason)
        exit_with(f"the {what} was set aside, since {reason}; run the command again")

    return Blame(record, give_up)


def _write(store: Connection, sessions: list[Row], memories: list[Row], verdicts: list[Row]) -> None:
    store.execute("""
        CREATE TEMP TABLE read_sessions (session_id VARCHAR, ended_at TIMESTAMP, memories VARCHAR[], kept VARCHAR[]);
        CREATE TEMP TABLE new_memories AS FROM memories LIMIT 0;
        CREATE TEMP TABLE verdicts AS FROM findings LIMIT 0;
    """)
    for table, rows in {"read_sessions": sessions, "new_memories": memories, "verdicts": verdicts}.items():
        tables.insert(store, table, rows)
    store.execute(sql("store/add_learnt"))
