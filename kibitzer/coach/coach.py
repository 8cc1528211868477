"""An event in, a suggestion or nothing out."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial

import msgspec

from kibitzer import problems
from kibitzer.coach.recall import NOTHING, Historian, Recalled
from kibitzer.coach.session import Session
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import ToolCall
from kibitzer.engine import message
from kibitzer.engine.live import LiveSandbox
from kibitzer.engine.pacing import is_due, is_worth_running, status_of
from kibitzer.engine.setup import Rule, Setup, SetupFor, Setups, put_aside
from kibitzer.engine.watchdog import OnStuck, Runaway
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.events import Event
from kibitzer.store.journal import Finding, FollowUp, PatternRun, Record

# Any other session is read back from its journal when it next speaks.
MAX_SESSIONS_IN_MEMORY = 48


class Coach:
    def __init__(self, home: Home, on_stuck: OnStuck, setup_for: SetupFor | None = None) -> None:
        self.setup_for = setup_for or Setups(home).current
        self._home = home
        self._on_stuck = on_stuck
        self._sandbox: LiveSandbox | None = None
        self._historian = Historian(home)
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._recalled: dict[tuple[str, str | None], Future[Recalled]] = {}
        self._setups: dict[tuple[str | None, str | None], Setup] = {}
        self._reported: set[str] = set()
        self._runs: list[Record] = []
        self._unfinished: tuple[Session, list[Rule]] | None = None
        self._moment: ToolCall | None = None
        home.prepare()

    def close(self) -> None:
        self._historian.close()
        if self._sandbox:
            self._sandbox.close()

    def session(self, session_id: str) -> Session:
        self._setups.clear()  # the files are looked at once per event
        session = self._sessions.pop(session_id, None)
        if session is None or not session.catch_up():
            session = Session(self._home, session_id, self._classifier)
            session.catch_up()
        self._sessions[session_id] = session
        if len(self._sessions) > MAX_SESSIONS_IN_MEMORY:
            self.release(next(iter(self._sessions)))
        return session

    def release(self, session_id: str) -> None:
        self._sessions.pop(session_id, None)
        self._recalled = {key: future for key, future in self._recalled.items() if key[0] != session_id}

    def setup(self, project: str | None, root: str | None) -> Setup:
        if (project, root) not in self._setups:
            setup = self._setups[project, root] = self.setup_for(project, root)
            for fault in (*setup.settings.faults, *setup.broken.values()):
                self._report("setup", fault)
        return self._setups[project, root]

    def observe(self, session: Session, event: Event, is_in_time: Callable[[], bool] = lambda: True) -> Finding | None:
        """Record an event, and return the advice to deliver. Call `finish` once that is on its way."""
        rows = session.record(event)
        self._moment = moment = rows[-1] if rows and rows[-1].triggers is not None else None
        self._unfinished = session, []
        setup = self.setup(session.timeline.project, session.timeline.root)
        if not moment or not setup.settings.enabled(moment.model):
            return None
        frequency = setup.settings.frequency(moment.model)
        due = [rule for rule in self._allowed(session, moment, moment.turn_number) if is_due(rule, moment, frequency)]
        self._unfinished = session, [rule for rule in due if rule.trial]
        for rule in due:
            if not rule.trial and is_in_time() and (finding := self._ask(session, rule, moment)):
                if not is_in_time():
                    break  # the hook has stopped waiting, so nobody would hear it
                session.record(finding)
                return finding if finding.status == "delivered" else None
        return None

    def finish(self) -> None:
        """The part of an event's work that the agent need not wait for."""
        if not self._unfinished:
            return
        (session, trials), self._unfinished = self._unfinished, None
        found = [finding for rule in trials if self._moment and (finding := self._ask(session, rule, self._moment))]
        records, self._runs = [*found, *self._runs], []
        if records:
            session.record(*records)

    def prepare_for(self, session: Session) -> None:
        """Start recalling the project's history, so that it is there when a pattern needs it."""
        self._history(session)

    def preview(self, session: Session) -> Iterator[Finding]:
        """What could be said to the main agent now, whatever the cadence. Nothing is recorded."""
        calls = session.timeline.thread(None).calls
        setup = self.setup(session.timeline.project, session.timeline.root)
        if calls and setup.settings.enabled(calls[-1].model):
            moment = msgspec.structs.replace(calls[-1], mode=session.timeline.mode_of(session.timeline.thread(None)))
            for rule in self._allowed(session, moment, turn=moment.turn_number + 2):
                if not rule.trial and (finding := self._ask(session, rule, moment)) and finding.status == "delivered":
                    yield finding
        self._runs.clear()

    def _classifier(self, project: str | None, root: str | None) -> Classifier:
        return self.setup(project, root).classifier

    def _allowed(self, session: Session, moment: ToolCall, turn: int) -> list[Rule]:
        setup = self.setup(session.timeline.project, session.timeline.root)
        pacing = session.pacing[moment.agent_id]
        return [rule for rule in setup.rules(moment.model, moment.mode, moment.offers) if pacing.allows(rule, turn)]

    def _ask(self, session: Session, rule: Rule, moment: ToolCall) -> Finding | None:
        """A pattern that fails is reported and skipped; the others go on."""
        self._sandbox = self._sandbox or LiveSandbox()
        calls = session.timeline.thread(moment.agent_id).calls
        started, finding, failed = time.perf_counter(), None, False
        try:
            if not is_worth_running(rule, calls, self._sandbox.compile(rule)[0].back):
                return None
            finding = self._find(self._sandbox, session, rule, moment)
        except KibitzerError as error:
            failed = True
            self._report("pattern", f"{rule.pattern.path}: {error}")
            if isinstance(error, Runaway) and rule.pattern.layer != "built-in":
                put_aside(self._home, rule.pattern.digest, str(error))
        elapsed_ms = round((time.perf_counter() - started) * 1000, 3)
        self._runs.append(PatternRun(session.id, rule.pattern.id, moment.called_at, elapsed_ms, failed))
        return finding

    def _find(self, sandbox: LiveSandbox, session: Session, rule: Rule, moment: ToolCall) -> Finding | None:
        pattern, follow = sandbox.compile(rule)
        history = self._history(session).result() if pattern.history else NOTHING
        calls = session.timeline.thread(moment.agent_id).calls
        hit = sandbox.find(pattern, calls, history, partial(self._give_up_on, rule))
        if hit is None:
            return None
        holdout = self.setup(session.timeline.project, session.timeline.root).settings["coach"]["holdout"]
        return Finding(
            suggestion_type=rule.pattern.id,
            pattern_version=rule.pattern.version,
            status=status_of(rule, moment, holdout),
            session_id=session.id,
            agent_id=moment.agent_id,
            sequence_number=moment.sequence_number,
            turn_number=moment.turn_number,
            tool_use_id=moment.tool_use_id,
            message=message.render(rule, hit, moment.offers),
            model=moment.model,
            project=moment.project,
            host=moment.host,
            suggested_at=moment.called_at,
            holdout=holdout,
            follow_up=FollowUp(follow.text, hit.json, hit.type) if follow else None,
        )

    def _history(self, session: Session) -> Future[Recalled]:
        key = session.id, session.timeline.project
        if key not in self._recalled:
            self._recalled[key] = self._historian.recall(*key, session.timeline.started_at)
        return self._recalled[key]

    def _give_up_on(self, rule: Rule, reason: str) -> None:
        put_aside(self._home, rule.pattern.digest, reason)
        self._report("pattern", f"{rule.pattern.path}: set aside, since {reason}")
        self._on_stuck(f"{rule.pattern.path} was set aside, since {reason}")

    def _report(self, source: str, fault: str) -> None:
        if fault not in self._reported and len(self._reported) < 500:
            self._reported.add(fault)
            problems.record(self._home, source, fault)
