"""What the coach would have said over stored history. It reads the store, and writes nothing to it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import duckdb
from msgspec.structs import asdict

from kibitzer import tables
from kibitzer.analysis.paced import Asked, paced
from kibitzer.bundle import sql, sql_with
from kibitzer.derive.rows import thread_key
from kibitzer.engine import bulk_queries, message
from kibitzer.engine.bulk import BulkSandbox, calls_per_chunk
from kibitzer.engine.due import due_sql
from kibitzer.engine.judge import Judged, judge
from kibitzer.engine.memory_file import Memory, macros_digest
from kibitzer.engine.query import brief
from kibitzer.engine.sandbox import Compiled
from kibitzer.engine.setup import Rule, Setup, SetupFor
from kibitzer.engine.watchdog import exit_with
from kibitzer.engine.workers import Blame, Job
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.sources.workspace.instructions import instructions_in
from kibitzer.store.learning import history_sandbox

# A finding that can go stale may be found many times before it is said. Past this many, it is given up on.
_HITS_KEPT = 40
_OCCASIONS = {"context": "context_number", "prompt": "prompt_number"}

Row = dict[str, Any]
Progress = Callable[[int, int], None]


@dataclass
class _Part:
    """One query, and the situations in which it is asked."""

    rule: Rule
    compiled: Compiled
    situations: list[int] = field(default_factory=list)


@contextmanager
def open_backtest(home: Home, scope: str = "true", models: str = "true") -> Iterator["Backtest"]:
    """`scope` is a condition on the columns of `sessions`; `models` one on `model`."""
    try:
        with history_sandbox(home) as sandbox:
            yield Backtest(sandbox, scope, models)
    except duckdb.OutOfMemoryException:
        raise KibitzerError("the backtest ran out of memory; try fewer patterns or sessions") from None
    except duckdb.Error as error:
        raise KibitzerError(f"the backtest failed: {brief(error)}") from None


class Backtest:
    """It finds each pattern's raw hits, then paces them as the live coach would, and then judges what was said."""

    def __init__(self, sandbox: BulkSandbox, scope: str, models: str) -> None:
        self.faults: dict[str, str] = {}
        self.connection = sandbox.connection
        self._sandbox = sandbox
        self._models = models
        self._parts: dict[str, _Part] = {}
        self._asked: dict[int, Asked] = {}
        self._names: dict[tuple[int, int, str, bool], str] = {}
        self._paths: dict[str, str] = {}
        self.connection.execute(f"""
            CREATE TABLE scope AS SELECT session_id FROM store.sessions WHERE {scope};
            CREATE TABLE session_situations AS
            SELECT DISTINCT session_id, situation, project, root, model, mode, offers
            FROM situated_moments SEMI JOIN scope USING (session_id) WHERE {models};
        """)

    def run(self, setup_for: SetupFor, progress: Progress = lambda *_: None) -> list[Row]:
        """The findings, trials included, in the order in which they would have come."""
        self.plan(setup_for)
        self.find(progress)
        return self.findings()

    def plan(self, setup_for: SetupFor) -> None:
        """Makes `wanted`, the parts to run for each session, and an empty `hits`."""
        self._parts, self._asked, self._names = {}, {}, {}
        situations = []
        for situation, project, root, model, mode, offers in self.connection.execute(
            "SELECT DISTINCT * EXCLUDE (session_id) FROM session_situations"
        ).fetchall():
            setup = setup_for(project, root)
            self.faults |= setup.broken
            asked = self._asked[situation] = Asked(json.loads(offers))
            for rule in setup.rules(model, mode, asked.offers):
                self._paths[rule.pattern.id] = str(rule.pattern.path)
                with self._blame(rule.pattern.id).catching():
                    asked.add(self._part(setup, rule, situation), rule, self._sandbox.compile(rule))
            named = {name for compiled in asked.compiled.values() for name in compiled.find.columns}
            situations.append({
                "situation": situation,
                "frequency": setup.settings.frequency(model),
                "price": setup.prices.today(model) if "price" in named else None,
                "instructions": instructions_in(root) if "instructions" in named else None,
            })  # fmt: skip
        pairs = [{"part": name, "situation": each} for name, part in self._parts.items() for each in part.situations]
        self.connection.execute("DELETE FROM situations")
        tables.insert(self.connection, "situations", situations)
        tables.create(self.connection, "part_situations", {"part": "VARCHAR", "situation": "UBIGINT"})
        tables.insert(self.connection, "part_situations", pairs)
        self.connection.execute("""
            CREATE OR REPLACE TABLE wanted AS
            SELECT DISTINCT session_id, part FROM session_situations JOIN part_situations USING (situation);
            CREATE OR REPLACE TABLE hits AS FROM store.pattern_hits LIMIT 0;
        """)

    def find(self, progress: Progress) -> None:
        """Adds the raw hits of what is `wanted` to `hits`."""
        wanted = tables.fetch_column(self.connection, "SELECT DISTINCT part FROM wanted")
        calls = calls_per_chunk([part.compiled.find for part in self._working(wanted).values()])
        for done, total in self._sandbox.chunks("SELECT session_id FROM wanted", calls):
            names = tables.fetch_column(
                self.connection, "SELECT DISTINCT part FROM wanted SEMI JOIN chunk USING (session_id)"
            )
            parts = self._working(names).values()
            self._sandbox.load_for_finding([part.compiled.find for part in parts])
            self._recall(parts)
            self._sandbox.workers.run([self._find(name, part) for name, part in self._working(names).items()])
            progress(done, total)

    def findings(self) -> list[Row]:
        """What the live coach would have made of `hits`."""
        said, known_faults = [], len(self.faults)
        for finding, rule, hit, offers in paced(self.connection, self._asked, self.faults.keys()):
            with self._blame(finding.suggestion_type).catching():
                finding.message = message.render(rule, hit, offers)
                said.append(finding)
        if len(self.faults) > known_faults:
            return self.findings()  # live, a message that cannot be written takes no other pattern's turn
        said.sort(key=lambda each: (each.suggested_at, each.session_id, each.agent_id or "", each.suggestion_type))
        judged = [
            Judged(
                each.session_id,
                thread_key(each.session_id, each.agent_id),
                each.moment_number,
                each.sequence_number,
                each.status == "trial",
                each.suggestion_type,
                each.follow_up,
            )
            for each in said
        ]
        verdicts = judge(self._sandbox, judged, lambda name, _: self._blame(name))
        return [
            asdict(finding) | asdict(verdict) | {"trial": finding.status == "trial", "follow_up": None}
            for finding, verdict in zip(said, verdicts, strict=True)
            if finding.suggestion_type not in self.faults
        ]

    def memories(self) -> set[Memory]:
        """Those that the patterns of the latest run recall."""
        return {memory for part in self._parts.values() for memory in part.compiled.memories}

    def totals(self) -> Row:
        """The sessions, calls and dollars in scope, and the models that have no price."""
        return tables.fetch(self.connection, sql_with("engine/backtest_totals", models=self._models))[0]

    def summary(self, findings: list[Row], pattern_ids: Iterable[str], calls: int) -> list[Row]:
        """One row per pattern."""
        self.connection.execute(
            "CREATE OR REPLACE TABLE found AS SELECT *, false AS trial FROM store.baseline_findings LIMIT 0"
        )
        tables.insert(self.connection, "found", findings)
        given = {"patterns": list(pattern_ids), "calls": calls}
        return tables.fetch(self.connection, sql("engine/backtest_summary"), given)

    def _part(self, setup: Setup, rule: Rule, situation: int) -> str:
        """Its name changes with anything that could change a finding, and so not with a comment."""
        compiled = self._sandbox.compile(rule)
        key = id(setup), id(compiled), rule.pattern.id, rule.trial
        if key not in self._names:
            queries = [" ".join(each.text.split()) for each in (compiled.find, compiled.follow, compiled.saves) if each]
            used = [macros_digest(), *(memory.digest for memory in compiled.memories)]
            settings = [setup.settings[section] for section in ("coach", "modes", "prices")]
            self._names[key] = digest(rule.pattern.behaviour, queries, rule.params, rule.trial, used, settings)
        self._parts.setdefault(self._names[key], _Part(rule, compiled)).situations.append(situation)
        return self._names[key]

    def _working(self, names: Iterable[str]) -> dict[str, _Part]:
        """Without the parts of patterns that have failed."""
        parts = {name: self._parts[name] for name in sorted(names)}
        return {name: part for name, part in parts.items() if part.rule.pattern.id not in self.faults}

    def _recall(self, parts: Iterable[_Part]) -> None:
        readers: dict[Memory, list[str]] = defaultdict(list)
        for part in parts:
            for memory in part.compiled.memories:
                readers[memory].append(part.rule.pattern.id)
        jobs = []
        for memory, pattern_ids in readers.items():
            with (blame := self._blame(*pattern_ids)).catching():
                jobs.append(Job(partial(bulk_queries.recall, self._sandbox.compile_memory(memory)), blame))
        self._sandbox.workers.run(jobs)

    def _find(self, name: str, part: _Part) -> Job:
        pattern = part.rule.pattern
        where = f"""situation IN (SELECT situation FROM part_situations WHERE part = '{name}')
            AND session_id IN (SELECT session_id FROM wanted WHERE part = '{name}')"""
        most = 1 if pattern.fresh_for is None or part.rule.trial else _HITS_KEPT
        repeats = pattern.once_per == "hit" or pattern.again_after_tokens
        due = f"{where} AND {due_sql(part.rule, part.compiled.find.back)}"
        occasion = _OCCASIONS.get(pattern.once_per, "0")
        work = partial(bulk_queries.find, part.compiled, due, name, occasion, None if repeats else most)
        return Job(work, self._blame(pattern.id))

    def _blame(self, *pattern_ids: str) -> Blame:
        """A pattern that fails is reported and left out; the others go on."""
        return Blame(
            lambda error: self.faults.update({each: f"{self._paths[each]}: {error}" for each in pattern_ids}),
            lambda reason: exit_with(f"{self._paths[pattern_ids[0]]}: {reason}"),
        )
