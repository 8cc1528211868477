"""Raw hits through the live coach's pacing."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from kibitzer.bundle import sql_with
from kibitzer.engine.finding import Finding, Position
from kibitzer.engine.pacing import Pacing
from kibitzer.engine.sandbox import Compiled, Hit
from kibitzer.engine.setup import Rule
from kibitzer.tables import Connection

# A deferred finding is nearly always said, or stale, within this many moments. For the others, more are fetched.
_LOOK_AHEAD = 3
_POSITION = (
    "session_id", "agent_id", "sequence_number", "turn_number", "tool_use_id", "model", "project", "host",
    "suggested_at", "moment", "moment_number", "prompt_number", "context_number", "context_tokens",
)  # fmt: skip


@dataclass
class Asked:
    """The rules in force in one situation."""

    offers: dict[str, str]
    rules: dict[str, Rule] = field(default_factory=dict)
    compiled: dict[str, Compiled] = field(default_factory=dict)
    pattern_ids: dict[str, str] = field(default_factory=dict)

    def add(self, part: str, rule: Rule, compiled: Compiled) -> None:
        name = self.pattern_ids[part] = rule.pattern.id
        self.rules[name], self.compiled[name] = rule, compiled


class Said(NamedTuple):
    finding: Finding
    rule: Rule
    hit: str
    offers: dict[str, str]


def paced(connection: Connection, asked: Mapping[int, Asked], broken: Collection[str]) -> Iterator[Said]:
    """What would have been said, or found on trial, from the table `hits`. Nothing is withheld."""
    near_hits = (
        f"SELECT thread, unnest(range(moment_number, moment_number + {_LOOK_AHEAD + 1})) AS moment_number FROM hits"
    )
    unfinished = []
    for thread, chances in groupby(_chances(connection, near_hits), itemgetter(0)):
        said = _pace(chances, asked, broken, is_whole=False)
        if said is None:
            unfinished.append(thread)
        yield from said or ()
    if unfinished:
        whole = f"SELECT thread, moment_number FROM store.moments WHERE thread IN (SELECT unnest({unfinished}))"
        for _, chances in groupby(_chances(connection, whole), itemgetter(0)):
            yield from _pace(chances, asked, broken, is_whole=True) or ()


def _chances(connection: Connection, looked_at: str) -> list[tuple[Any, ...]]:
    return connection.execute(sql_with("engine/chances", looked_at=looked_at)).fetchall()


def _pace(
    chances: Iterator[tuple[Any, ...]], asked: Mapping[int, Asked], broken: Collection[str], is_whole: bool
) -> list[Said] | None:
    """One thread. Nothing if a finding was waiting for a moment that is not among those given."""
    pacing, said = Pacing(), []
    origins: dict[tuple[str, int], tuple[Rule, str, dict[str, str]]] = {}
    last_hit = 0
    for _, situation, listeners, hits, *position in chances:
        if not hits and not pacing.waiting():
            continue
        here = Position(**dict(zip(_POSITION, position, strict=True)))
        in_force = asked.get(situation) or Asked({})
        pacing.drop_stale(here, in_force.rules)
        found = []
        for part, *columns in hits or ():
            name, hit, last_hit = in_force.pattern_ids[part], Hit(*columns), here.moment_number
            rule, compiled = in_force.rules[name], in_force.compiled[name]
            if name in broken or not pacing.wants(rule, here):
                continue
            if finding := pacing.finding(rule, here, hit.json, hit.is_new, compiled.find.back):
                finding.follow_up, finding.holdout = compiled.follow_up(hit), 0
                origins[name, finding.found_at] = rule, hit.json, in_force.offers
                found.append(finding)
        for record in pacing.choose(here, listeners, found, in_force.rules):
            pacing.note(record)
            if record.status != "deferred":
                said.append(Said(record, *origins[record.suggestion_type, record.found_at]))
        if pacing.waiting() and here.moment_number == last_hit + _LOOK_AHEAD and not is_whole:
            return None
    return said
