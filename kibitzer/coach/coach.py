"""An event in, the advice to give out."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator

import msgspec

from kibitzer.coach import notices
from kibitzer.coach.finder import Finder, NotRecalledYet
from kibitzer.coach.session import Session
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import Moment
from kibitzer.engine.due import is_due
from kibitzer.engine.finding import Finding, Position
from kibitzer.engine.setup import Rule, Setup, SetupFor, Setups
from kibitzer.engine.watchdog import OnStuck
from kibitzer.home import Home
from kibitzer.sources.events import Event

# Any other session is read back from its journal when it next speaks.
MAX_SESSIONS_IN_MEMORY = 48
MAX_CALLS_IN_MEMORY = 30_000
# How long a hook waits for memory. A pattern that has to go without is run at the next moment.
START_WAIT_SECONDS = 0.12
WAIT_SECONDS = 1.0


class LiveCoach:
    def __init__(self, home: Home, on_stuck: OnStuck, setup_for: SetupFor | None = None, stays: bool = False) -> None:
        """One that `stays` serves many sessions, so it never waits long for one of them."""
        self.setup_for = setup_for or Setups(home).current
        self._home = home
        self._stays = stays
        self._finder = Finder(home, on_stuck, may_store=setup_for is None)
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._setups: dict[tuple[str | None, str | None], Setup] = {}
        self._late: dict[int, list[tuple[Rule, Moment]]] = defaultdict(list)
        self._unfinished: Session | None = None
        self._trials: list[tuple[Rule, Moment]] = []
        self._unprepared: list[tuple[str, Rule]] = []
        self._is_warm = False
        home.prepare()

    def close(self) -> None:
        self._finder.close()

    def session(self, session_id: str) -> Session:
        self._setups.clear()  # the files are looked at once per event
        if session_id in self._sessions and not self._sessions[session_id].catch_up():
            self.release(session_id)
        if session_id not in self._sessions:
            self._sessions[session_id] = Session(self._home, session_id, self._classifier)
            self._sessions[session_id].catch_up()
            self._make_room()
        self._sessions.move_to_end(session_id)
        return self._sessions[session_id]

    def release(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            self._finder.release(session)
            for thread in session.timeline.threads.values():
                self._late.pop(thread.key, None)

    def setup(self, project: str | None, root: str | None) -> Setup:
        if (project, root) not in self._setups:
            setup = self._setups[project, root] = self.setup_for(project, root)
            for fault in (*setup.settings.faults, *setup.broken.values()):
                self._finder.report("setup", fault)
            for quiet in setup.quiet.values():
                if notices.is_new(self._home, key := f"quiet {quiet.key}"):
                    notices.leave(self._home, key, quiet.notice)
        return self._setups[project, root]

    def observe(self, session: Session, event: Event, is_in_time: Callable[[], bool] = lambda: True) -> list[Finding]:
        """Record an event, and return the advice to deliver. Call `finish` once that is on its way."""
        self._unfinished = session
        said = [finding for moment in session.record(event) for finding in self._advise(session, moment, is_in_time)]
        self._is_warm = True
        return said

    def finish(self) -> None:
        """The part of an event's work that the agent need not wait for."""
        session, trials, self._unfinished, self._trials = self._unfinished, self._trials, None, []
        if not session:
            return
        for rule, moment in trials:
            if finding := self._find(session, rule, moment, self._wait_until(moment)):
                session.record(finding)
        runs, self._finder.runs = self._finder.runs, []
        if runs:
            session.record(*runs)
        if self._stays:
            self._finder.keep_loaded(session)

    def prepare_for(self, session: Session) -> None:
        """Start recalling the project's history, so that it is there when a pattern needs it."""
        setup = self._setup_of(session)
        self._finder.start_recalling(session, setup, session.timeline.project)
        if (moment := session.latest_moments.get(None)) and setup.settings.enabled(moment.model):
            rules = setup.rules(moment.model, moment.mode, moment.offers)
            # Twice, since a memory's first use drops the plans made before it.
            self._unprepared = [(session.id, rule) for rule in rules * 2]

    def prepare_next(self) -> bool:
        """Plan one of the newest session's patterns while no hook is waiting. True if more can be planned at once."""
        if not self._unprepared:
            return False
        session_id, rule = self._unprepared.pop(0)
        if session := self._sessions.get(session_id):
            try:
                self._finder.prepare(session, self._setup_of(session), rule)
            except NotRecalledYet:
                self._unprepared.insert(0, (session_id, rule))
                return False
        return True

    def preview(self, session: Session) -> Iterator[Finding]:
        """What could be said to the main agent now, whatever the cadence. Nothing is recorded."""
        latest, setup = session.latest_moments.get(None), self._setup_of(session)
        if latest and latest.sequence_number and setup.settings.enabled(latest.model):
            moment = msgspec.structs.replace(latest, mode=session.timeline.mode_of(session.timeline.thread(None)))
            here, pacing = Position.of(moment), session.pacing[None]
            yield from (
                finding for finding in pacing.waiting() if finding.listener == "agent" and not finding.is_held_out
            )
            for rule in setup.rules(moment.model, moment.mode, moment.offers):
                is_for_now = "after_turn" in rule.pattern.on and rule.pattern.listener_at("after_turn") == "agent"
                if is_for_now and not rule.trial and pacing.wants(rule, here):
                    finding = self._find(session, rule, moment, None)
                    if finding and not finding.is_held_out:
                        yield finding
        self._finder.runs.clear()

    def _advise(self, session: Session, moment: Moment, is_in_time: Callable[[], bool]) -> list[Finding]:
        setup = self._setup_of(session)
        if not setup.settings.enabled(moment.model):
            return []
        rules = {rule.pattern.id: rule for rule in setup.rules(moment.model, moment.mode, moment.offers)}
        here, pacing, frequency = (
            Position.of(moment),
            session.pacing[moment.agent_id],
            setup.settings.frequency(moment.model),
        )
        pacing.drop_stale(here, rules)
        wait_until = self._wait_until(moment)
        for rule, earlier in self._late.pop(moment.thread, []):
            if pacing.wants(rule, Position.of(earlier)) and (finding := self._find(session, rule, earlier, wait_until)):
                session.record(finding)

        due = [rule for rule in rules.values() if is_due(rule, moment, frequency) and pacing.wants(rule, here)]
        self._trials += [(rule, moment) for rule in due if rule.trial]
        found = [self._find(session, rule, moment, wait_until) for rule in due if not rule.trial and is_in_time()]
        # Once the hook has stopped waiting, nobody would hear.
        records = pacing.choose(here, moment.listeners if is_in_time() else (), filter(None, found), rules)
        if records:
            session.record(*records)
        return [finding for finding in records if finding.status == "delivered"]

    def _find(self, session: Session, rule: Rule, moment: Moment, wait_until: float | None) -> Finding | None:
        try:
            return self._finder.find(session, self._setup_of(session), rule, moment, wait_until)
        except NotRecalledYet:
            self._late[moment.thread].append((rule, moment))
            return None

    def _wait_until(self, moment: Moment) -> float | None:
        # A runner's first hook has already waited for its start, and finds nothing warm.
        is_start = moment.moment == "session_start" and self._is_warm
        return time.monotonic() + (START_WAIT_SECONDS if is_start else WAIT_SECONDS) if self._stays else None

    def _make_room(self) -> None:
        def calls() -> int:
            return sum(
                len(thread.numbered) for each in self._sessions.values() for thread in each.timeline.threads.values()
            )

        while len(self._sessions) > MAX_SESSIONS_IN_MEMORY or (
            len(self._sessions) > 8 and calls() > MAX_CALLS_IN_MEMORY
        ):
            self.release(next(iter(self._sessions)))

    def _setup_of(self, session: Session) -> Setup:
        return self.setup(session.timeline.project, session.timeline.root)

    def _classifier(self, project: str | None, root: str | None) -> Classifier:
        return self.setup(project, root).classifier
