"""What the coach would have said over stored history. It reads the store, and writes nothing to it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from kibitzer import tables
from kibitzer.bundle import sql, sql_with
from kibitzer.engine import message
from kibitzer.engine.bulk import MOMENT_COLUMNS, BulkSandbox, Place, bulk_connection
from kibitzer.engine.pacing import Pacing, is_due_sql, worth_running_sql
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Hit
from kibitzer.engine.setup import Rule, SetupFor
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.store import database

# Two of DuckDB's row groups, which is what lets it use two cores.
_CALLS_PER_CHUNK = 245_000

Row = dict[str, Any]


@dataclass
class _Plan:
    """One query, and the situations in which it is asked."""

    rule: Rule
    pattern: Query
    follow: Query | None
    rules: dict[int, Rule] = field(default_factory=dict)


class Backtest:
    """`scope` is a condition on the columns of `sessions`; `models` one on those of `tool_calls`."""

    def __init__(self, home: Home, scope: str = "true", models: str = "true") -> None:
        self.faults: dict[str, str] = {}
        self._stack = ExitStack()
        self._running = "a pattern"
        self._connection = connection = bulk_connection()
        self._stack.enter_context(database.attached(home, connection, read_only=True))
        self._sandbox = BulkSandbox(lambda reason: exit_with(f"{self._running}: {reason}"), connection)
        self._stack.callback(self._sandbox.close)
        self._recalled: set[str] = set()
        connection.execute(
            f"CREATE TABLE scope AS SELECT session_id, root FROM store.sessions WHERE {scope};"
            + sql_with("backtest/situations", models=models, chunk=_CALLS_PER_CHUNK)
        )
        totals = "SELECT count(DISTINCT session_id), coalesce(sum(calls_in_scope), 0) FROM threads"
        [(self.sessions, self.calls)] = connection.execute(totals).fetchall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def run(self, setup_for: SetupFor, progress: Callable[[int, int], None] = lambda *_: None) -> list[Row]:
        """The findings, trials included, in the order in which they would have come."""
        plans = self._plans(setup_for)
        self._recall({name for plan in plans for name in plan.pattern.history} - self._recalled)
        queries = [query for plan in plans for query in (plan.pattern, plan.follow) if query]
        columns = dict.fromkeys([*(name for query in queries for name in query.columns), "tags"])
        chunks = (
            tables.fetch_column(self._connection, "SELECT DISTINCT chunk FROM threads ORDER BY ALL") if plans else []
        )
        findings: list[Row] = []
        for done, chunk in enumerate(chunks, start=1):
            self._connection.execute(sql_with("backtest/chunk", columns=", ".join(columns), chunk=chunk))
            findings += self._run_chunk([plan for plan in plans if plan.rule.pattern.id not in self.faults])
            progress(done, len(chunks))
        findings = [finding for finding in findings if finding["suggestion_type"] not in self.faults]
        return sorted(
            findings,
            key=lambda row: (
                row["suggested_at"],
                row["session_id"],
                row["sequence_number"],
                row["suggestion_type"],
            ),
        )

    def summary(self, findings: list[Row], pattern_ids: Iterable[str]) -> list[Row]:
        """One row per pattern."""
        types = {
            "suggestion_type": "VARCHAR",
            "session_id": "VARCHAR",
            "followed": "BOOLEAN",
            "trial": "BOOLEAN",
        }
        tables.create(self._connection, "found", types)
        tables.insert(self._connection, "found", [{name: row[name] for name in types} for row in findings])
        given = {"patterns": list(pattern_ids), "calls": self.calls}
        return tables.fetch(self._connection, sql("backtest/summary"), given)

    def _plans(self, setup_for: SetupFor) -> list[_Plan]:
        plans: dict[tuple[object, ...], _Plan] = {}
        frequencies = []
        for number, project, root, model, mode, offers in self._connection.execute(
            "SELECT situation, project, root, model, mode, offers FROM situations"
        ).fetchall():
            setup = setup_for(project, root)
            self.faults |= setup.broken
            frequencies.append({"situation": number, "frequency": setup.settings.frequency(model)})
            for rule in setup.rules(model, mode, json.loads(offers)):
                try:
                    pattern, follow = self._sandbox.compile(rule)
                except KibitzerError as error:
                    self.faults[rule.pattern.id] = f"{rule.pattern.path}: {error}"
                    continue
                key = rule.pattern.id, rule.pattern.digest, repr(rule.params)
                plans.setdefault(key, _Plan(rule, pattern, follow)).rules[number] = rule
        tables.create(self._connection, "frequencies", {"situation": "BIGINT", "frequency": "BIGINT"})
        tables.insert(self._connection, "frequencies", frequencies)
        return list(plans.values())

    def _recall(self, relations: set[str]) -> None:
        """What each session could recall of those before it."""
        self._recalled |= relations
        recalling = f"FROM ({sql('history/stored_sessions')}) SEMI JOIN memory.scope USING (session_id)"
        for name in relations:
            rows = f"WITH recalling AS ({recalling}) FROM ({sql(f'history/{name}')})"
            self._connection.execute(f"USE store; INSERT INTO memory.{name} {rows}; USE memory")

    def _run_chunk(self, plans: list[_Plan]) -> list[Row]:
        # Each suggestion blocks two turns, so a pattern's first chance to speak lies within this many hits.
        per_thread = 2 * len({plan.rule.pattern.id for plan in plans})
        hits: dict[Place, list[tuple[_Plan, Hit]]] = defaultdict(list)
        for plan in plans:
            due = f"situation IN ({', '.join(map(str, plan.rules))}) AND {is_due_sql(plan.rule)}"
            if plan.rule.pattern.skip_unless:
                due += f" AND (thread, sequence_number) IN ({worth_running_sql(plan.rule, plan.pattern.back)})"
            with self._blaming(plan):
                found = self._sandbox.find(
                    plan.pattern, f"SELECT {MOMENT_COLUMNS} FROM moments WHERE {due}", per_thread
                )
                for place, hit in found.items():
                    hits[place].append((plan, hit))

        chosen = list(self._choose(hits))
        followed: dict[tuple[int, Place], bool | None] = {}
        for plan in plans:
            if plan.follow and (own := {place: hit for other, place, hit, _ in chosen if other is plan}):
                with self._blaming(plan):
                    followed |= {
                        (id(plan), place): verdict
                        for place, verdict in self._sandbox.followed(plan.follow, own).items()
                    }
        return [row | {"followed": followed.get((id(plan), place))} for plan, place, _, row in chosen]

    def _choose(self, hits: dict[Place, list[tuple[_Plan, Hit]]]) -> Iterator[tuple[_Plan, Place, Hit, Row]]:
        """The live coach's choice among the hits: by priority, once per thread, and not on two turns running."""
        places = [{"thread": thread, "sequence_number": call} for thread, call in hits]
        moments = tables.fetch(self._connection, sql("backtest/moments_of_hits"), [json.dumps(places)])
        pacings: dict[int, Pacing] = defaultdict(Pacing)
        for moment in moments:
            place, turn, pacing = (
                (moment["thread"], moment["sequence_number"]),
                moment["turn_number"],
                pacings[moment["thread"]],
            )
            for plan, hit in sorted(
                hits[place], key=lambda pair: (pair[0].rule.pattern.priority, pair[0].rule.pattern.id)
            ):
                rule = plan.rules[moment["situation"]]
                if pacing.allows(rule, turn):
                    with self._blaming(plan):
                        row = {
                            "suggestion_type": rule.pattern.id,
                            "pattern_version": rule.pattern.version,
                            "message": message.render(rule, hit, json.loads(moment["offers"])),
                            "trial": rule.trial,
                        }
                        pacing.note(rule.pattern.id, "trial" if rule.trial else "delivered", turn)
                        yield plan, place, hit, moment | row

    @contextmanager
    def _blaming(self, plan: _Plan) -> Iterator[None]:
        """A pattern that fails is reported and left out; the others go on."""
        self._running = str(plan.rule.pattern.path)
        try:
            yield
        except KibitzerError as error:
            self.faults[plan.rule.pattern.id] = f"{self._running}: {error}"
