"""What came of findings: whether the advised thing happened, and what was at stake."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine import bulk_queries, query
from kibitzer.engine.bulk import BulkSandbox, calls_per_chunk
from kibitzer.engine.finding import FollowUp
from kibitzer.engine.query import Query
from kibitzer.engine.workers import Blame, Job, Worker
from kibitzer.errors import KibitzerError, unknown_name

_SAVINGS = ("merged", "gone", "compacted")


class Judged(NamedTuple):
    session_id: str
    thread: int
    moment_number: int
    sequence_number: int
    is_trial: bool
    suggestion_type: str
    follow_up: FollowUp | None


class Verdict(msgspec.Struct):
    followed: bool | None = None
    turns_at_stake: int | None = None
    tokens_at_stake: int | None = None
    dollars_at_stake: float | None = None


class _Asked(NamedTuple):
    """What is asked about the findings of one pattern."""

    number: int
    follow: Query
    saves: Query | None
    hit_type: str
    blame: Blame


def judge(sandbox: BulkSandbox, findings: Sequence[Judged], blame_for: Callable[[str, str], Blame]) -> list[Verdict]:
    """One verdict for each finding. Where two would save the same turn, it counts for the earlier in the list.

    `blame_for` is given a pattern's id and the text of its follow query.
    """
    verdicts = [Verdict() for _ in findings]
    groups: dict[tuple[str, str, str | None, str], list[int]] = defaultdict(list)
    for number, finding in enumerate(findings):
        if given := finding.follow_up:
            groups[finding.suggestion_type, given.query, given.saves, given.hit_type].append(number)
            if given.saves:
                verdicts[number] = Verdict(None, 0, 0, 0.0)
    if not groups:
        return verdicts
    _load(sandbox, findings, list(groups.values()))

    asked = []
    for number, (name, follow, saves, hit_type) in enumerate(groups):
        with (blame := blame_for(name, follow)).catching():
            follow_query = sandbox.compiler.compile(follow, query.FOLLOW, {})
            saves_query = sandbox.compiler.compile(saves, query.SAVES, {}) if saves else None
            asked.append(_Asked(number, follow_query, saves_query, hit_type, blame))

    queries = [one for each in asked for one in (each.follow, each.saves) if one]
    for _ in sandbox.chunks("SELECT session_id FROM judged", calls_per_chunk(queries)):
        savings: list[tuple[int, int, str]] = []
        sandbox.load_for_judging(queries)
        sandbox.workers.run([Job(partial(_ask, each, verdicts, savings), each.blame) for each in asked])
        for number, *at_stake in _at_stake(sandbox, savings) if savings else ():
            verdicts[number] = Verdict(verdicts[number].followed, *at_stake)
    return verdicts


def _ask(asked: _Asked, verdicts: list[Verdict], savings: list[tuple[int, int, str]], worker: Worker) -> None:
    own = f"FROM judged WHERE query_number = {asked.number}"
    for number, followed in bulk_queries.followed(asked.follow, own, asked.hit_type, worker):
        verdicts[number].followed = followed
    if asked.saves:
        savings += [_checked(row) for row in bulk_queries.savings(asked.saves, own, asked.hit_type, worker)]


def _load(sandbox: BulkSandbox, findings: Sequence[Judged], groups: list[list[int]]) -> None:
    types = dict.fromkeys(["id", "query_number", "thread", "moment_number", "sequence_number"], "BIGINT")
    types |= {"session_id": "VARCHAR", "is_trial": "BOOLEAN", "hit": "VARCHAR"}
    rows = [
        finding._asdict() | {"id": number, "query_number": group, "hit": finding.follow_up.hit, "follow_up": None}
        for group, numbers in enumerate(groups)
        for number in numbers
        if (finding := findings[number]).follow_up
    ]
    tables.create(sandbox.connection, "judged", types)
    tables.insert(sandbox.connection, "judged", rows)


def _checked(saving: tuple[int, int, str]) -> tuple[int, int, str]:
    if saving[2] not in _SAVINGS:
        raise KibitzerError(f"saves query: {unknown_name('saving', str(saving[2]), _SAVINGS)}")
    return saving


def _at_stake(sandbox: BulkSandbox, savings: list[tuple[int, int, str]]) -> list[Any]:
    types = {"id": "BIGINT", "sequence_number": "BIGINT", "saving": "VARCHAR"}
    tables.create(sandbox.connection, "savings", types)
    tables.insert(sandbox.connection, "savings", [dict(zip(types, row, strict=True)) for row in savings])
    return sandbox.connection.execute(sql("engine/at_stake")).fetchall()
