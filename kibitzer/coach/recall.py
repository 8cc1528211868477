"""What a project's earlier sessions learnt, recalled once per session without opening the store."""

import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import msgspec

from kibitzer.derive.rows import ToolCall, thread_key
from kibitzer.engine.live_memory import MemorySandbox
from kibitzer.engine.memory import Recalled
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.setup import frozen_classifiers, put_aside
from kibitzer.engine.watchdog import OnStuck, Runaway
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook.launcher import runner_command
from kibitzer.sources.events import Event
from kibitzer.store import journal, snapshots
from kibitzer.store.staging import Deriver

TIME_LIMIT_SECONDS = 5
_MAX_JOURNALS_KEPT = 5000
_LONG_JOURNAL_BYTES = 1_500_000
_PROJECT = re.compile(rb'"project":("(?>(?:[^"\\]++|\\.)*)")')


class _Learnt(msgspec.Struct):
    session_id: str
    learned_at: str
    content: msgspec.Raw
    project: str | None = None


@dataclass
class _Journal:
    """One that the snapshots lack part of."""

    size: int
    projects: set[str]
    learnt: dict[str, list[_Learnt]] = field(default_factory=dict)
    calls: dict[str, list[ToolCall]] = field(default_factory=dict)  # for each memory that has yet to read them


def recaller(session_id: str, project: str | None) -> int:
    return thread_key(session_id, project)


class Recaller:
    """It works in a thread of its own, so that no other session waits for it."""

    def __init__(self, home: Home, on_stuck: OnStuck, may_store: bool) -> None:
        self._home = home
        self._on_stuck = on_stuck
        self._may_store = may_store
        self._worker = ThreadPoolExecutor(1)
        self._sandbox: MemorySandbox | None = None
        self._journals: dict[str, _Journal] = {}

    def recall(
        self, memories: list[Memory], session_id: str, project: str | None, started_at: datetime
    ) -> dict[str, Future[Recalled]]:
        """By each memory's digest."""
        job = partial(self._recall, memories, session_id, project, started_at)
        return {memory.digest: self._worker.submit(job, memory) for memory in memories}

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        if self._sandbox:
            self._sandbox.close()

    def _recall(
        self, memories: list[Memory], session_id: str, project: str | None, started_at: datetime, memory: Memory
    ) -> Recalled:
        try:
            rows = self._rows(memories, memory, session_id, project, started_at) if project else []
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise KibitzerError(f"{memory.path} could not be recalled: {error}") from None
        learnt, who = msgspec.json.encode(rows).decode(), recaller(session_id, project)
        with self._guarded(memory) as sandbox:
            return sandbox.recall(memory, learnt, who, project, started_at)

    def _rows(
        self, memories: list[Memory], memory: Memory, session_id: str, project: str, started_at: datetime
    ) -> list[_Learnt]:
        path = snapshots.memory_path(self._home, project, memory.digest)
        is_unread = path.parent.exists() or not snapshots.offsets_path(self._home).exists()
        if self._may_store and not path.exists() and is_unread and self._home.database.exists():
            self._store()  # a new memory file has yet to read the stored sessions
        names = self._unstored_journals(session_id, project, started_at)
        unread = [self._journals[name] for name in names if not self._journals[name].learnt]
        if self._may_store and any(each.size > _LONG_JOURNAL_BYTES for each in unread):
            self._store("--mid-turn")  # deriving a long session here would double the runner's memory
            names = self._unstored_journals(session_id, project, started_at)
        unstored = [row for name in names for row in self._learn(name, memories, memory) if row.project == project]
        stored = msgspec.json.decode(path.read_bytes(), type=list[_Learnt]) if path.exists() else []
        newer = {row.session_id for row in unstored}
        return [row for row in stored if row.session_id not in newer] + unstored

    def _store(self, *options: str) -> None:
        """In another process, which records its own failure."""
        subprocess.run(runner_command(self._home.data, *options), check=False)

    def _unstored_journals(self, session_id: str, project: str, started_at: datetime) -> list[str]:
        """The project's sessions with events from before this one's start that the snapshots lack."""
        stored = snapshots.read_offsets(self._home)
        own = journal.journal_path(self._home, session_id).name
        if len(self._journals) > _MAX_JOURNALS_KEPT:
            self._journals.clear()
        names = []
        for name, size in journal.sizes(self._home).items():
            if name == own or size <= stored.get(name, 0):
                continue
            path = self._home.journals / name
            if name not in self._journals or self._journals[name].size != size:
                projects = {msgspec.json.decode(found) for found in set(_PROJECT.findall(path.read_bytes()))}
                self._journals[name] = _Journal(size, projects)
            if project in self._journals[name].projects and journal.has_event_before(
                path, stored.get(name, 0), started_at
            ):
                names.append(name)
        return names

    def _learn(self, name: str, memories: list[Memory], wanted: Memory) -> list[_Learnt]:
        known = self._journals[name]
        if wanted.digest not in known.learnt:
            if wanted.digest not in known.calls:  # derived once for all the memories
                records, _, _ = journal.read(self._home.journals / name)
                events = list({record.event_id: record for record in records if isinstance(record, Event)}.values())
                calls = Deriver.starting_with(events[0]).add(events, frozen_classifiers(self._home)).tool_calls
                known.calls = dict.fromkeys(
                    [each.digest for each in memories if each.digest not in known.learnt], calls
                )
            calls = known.calls.pop(wanted.digest)
            with self._guarded(wanted) as sandbox:
                rows = sandbox.learn(wanted, calls) if calls else "[]"
            known.learnt[wanted.digest] = msgspec.json.decode(rows, type=list[_Learnt])
        return known.learnt[wanted.digest]

    @contextmanager
    def _guarded(self, memory: Memory) -> Iterator[MemorySandbox]:
        def give_up(reason: str) -> None:
            put_aside(self._home, memory.digest, reason)
            self._on_stuck(f"{memory.path} was set aside, since {reason}")

        self._sandbox = self._sandbox or MemorySandbox()
        try:
            with self._sandbox.guarded(TIME_LIMIT_SECONDS, give_up):
                yield self._sandbox
        except Runaway as error:
            if memory.layer != "built-in":
                put_aside(self._home, memory.digest, str(error))
            raise KibitzerError(f"{memory.path}: {error}") from None
