"""Runs one pattern at one moment of a live session."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

from kibitzer import problems
from kibitzer.coach.recall import Recaller, recaller
from kibitzer.coach.session import Session
from kibitzer.derive.rows import Moment, Rows, ToolCall
from kibitzer.engine import message
from kibitzer.engine.due import is_worth_running
from kibitzer.engine.finding import Finding, Position
from kibitzer.engine.live import MAX_CALLS_AS_JSON, LiveSandbox
from kibitzer.engine.memory import Recalled
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Compiled
from kibitzer.engine.setup import Rule, Setup, put_aside
from kibitzer.engine.watchdog import OnStuck, Runaway
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.instructions import instructions_in
from kibitzer.store.journal import PatternRun


class NotRecalledYet(Exception):
    """The pattern needs a memory that did not come in time."""


class Finder:
    def __init__(self, home: Home, on_stuck: OnStuck, may_store: bool) -> None:
        self.runs: list[PatternRun] = []
        self._home = home
        self._on_stuck = on_stuck
        self._sandbox: LiveSandbox | None = None
        self._recaller = Recaller(home, on_stuck, may_store)
        self._recalled: dict[tuple[str, str | None], dict[str, Future[Recalled]]] = {}
        # By session: how many of its calls the sandbox's table has.
        self._loaded: dict[str, int] = {}
        self._reported: set[str] = set()

    def close(self) -> None:
        self._recaller.close()
        if self._sandbox:
            self._sandbox.close()

    def start_recalling(
        self, session: Session, setup: Setup, project: str | None, first: Sequence[Memory] = ()
    ) -> dict[str, Future[Recalled]]:
        """Memories are recalled one after another, so those that a hook is waiting for go `first`."""
        known = self._recalled.setdefault((session.id, project), {})
        missing = [memory for memory in dict.fromkeys([*first, *setup.memories.values()]) if memory.digest not in known]
        if missing and session.timeline.started_at:
            known |= self._recaller.recall(missing, session.id, project, session.timeline.started_at)
        return known

    def keep_loaded(self, session: Session) -> None:
        """Once a pattern has read a session's whole thread, leave little for the next one to load."""
        if session.id in self._loaded and len(session.calls) - self._loaded[session.id] >= MAX_CALLS_AS_JSON:
            self._load(session)

    def prepare(self, session: Session, setup: Setup, rule: Rule) -> None:
        """Do now what would make a pattern's first run slow."""
        with self._blaming(rule):
            compiled = self._started().compile(rule)
            self._recall(session, setup, compiled, session.timeline.project, time.monotonic())
            self._started().prepare(compiled, partial(self._give_up_on, rule))

    def release(self, session: Session) -> None:
        self._loaded.pop(session.id, None)
        keys = [key for key in self._recalled if key[0] == session.id]
        for key in keys:
            del self._recalled[key]
        if self._sandbox:
            self._sandbox.drop(
                [thread.key for thread in session.timeline.threads.values()], [recaller(*key) for key in keys]
            )

    def find(
        self, session: Session, setup: Setup, rule: Rule, moment: Moment, wait_until: float | None
    ) -> Finding | None:
        sandbox = self._started()
        started, finding, failed = time.perf_counter(), None, True
        with self._blaming(rule):
            compiled = sandbox.compile(rule)
            if not is_worth_running(rule, moment, session.timeline.thread(moment.agent_id).calls, compiled.find.back):
                return None
            self._recall(session, setup, compiled, moment.project, wait_until)
            started = time.perf_counter()
            finding = self._run(session, setup, rule, compiled, moment)
            failed = False
        elapsed_ms = round((time.perf_counter() - started) * 1000, 3)
        self.runs.append(PatternRun(session.id, rule.pattern.id, moment.happened_at, elapsed_ms, failed))
        return finding

    def report(self, source: str, fault: str) -> None:
        if fault not in self._reported and len(self._reported) < 500:
            self._reported.add(fault)
            problems.record(self._home, source, fault)

    @contextmanager
    def _blaming(self, rule: Rule) -> Iterator[None]:
        """A pattern that fails is reported and skipped; the others go on."""
        try:
            yield
        except KibitzerError as error:
            self.report("pattern", f"{rule.pattern.path}: {error}")
            if isinstance(error, Runaway) and rule.pattern.layer != "built-in":
                put_aside(self._home, rule.pattern.digest, str(error))

    def _started(self) -> LiveSandbox:
        self._sandbox = self._sandbox or LiveSandbox()
        return self._sandbox

    def _load(self, session: Session) -> None:
        for calls in session.calls.after(self._loaded.get(session.id, 0)):
            self._started().add_calls(Rows(calls).latest().tool_calls)
        self._loaded[session.id] = len(session.calls)

    def _window(self, session: Session, moment: Moment, query: Query) -> list[ToolCall] | None:
        if min(query.back, moment.sequence_number) > MAX_CALLS_AS_JSON:
            if self._started().widen(query.columns):
                self._loaded.clear()
            self._load(session)
            return None
        latest = session.timeline.thread(moment.agent_id).calls
        later = latest[-1].sequence_number - moment.sequence_number if latest else 0
        return latest[-query.back - later :][: -later or None]

    def _recall(
        self, session: Session, setup: Setup, compiled: Compiled, project: str | None, wait_until: float | None
    ) -> None:
        for memory in compiled.memories:
            future = self.start_recalling(session, setup, project, compiled.memories)[memory.digest]
            try:
                recalled = future.result(wait_until and max(wait_until - time.monotonic(), 0))
            except TimeoutError:
                raise NotRecalledYet from None
            self._started().add_recalled(memory, recaller(session.id, project), recalled)

    def _run(self, session: Session, setup: Setup, rule: Rule, compiled: Compiled, moment: Moment) -> Finding | None:
        more: dict[str, object] = {"recaller": recaller(session.id, moment.project)}
        if "price" in compiled.find.columns:
            more["price"] = setup.prices.today(moment.model)
        if "instructions" in compiled.find.columns:
            more["instructions"] = instructions_in(session.timeline.root)
        window = self._window(session, moment, compiled.find)
        hit = self._started().find(compiled, moment, more, window, partial(self._give_up_on, rule))
        pacing = session.pacing[moment.agent_id]
        finding = hit and pacing.finding(rule, Position.of(moment), hit.json, hit.is_new, compiled.find.back)
        if not hit or not finding:
            return None
        finding.message, finding.follow_up = message.render(rule, hit.json, moment.offers), compiled.follow_up(hit)
        return finding

    def _give_up_on(self, rule: Rule, reason: str) -> None:
        put_aside(self._home, rule.pattern.digest, reason)
        self.report("pattern", f"{rule.pattern.path}: set aside, since {reason}")
        self._on_stuck(f"{rule.pattern.path} was set aside, since {reason}")
