"""What came of findings: whether the advised thing happened, and what was at stake."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import msgspec

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine import query
from kibitzer.engine.bulk import BulkSandbox
from kibitzer.engine.finding import FollowUp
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


# Given a pattern's id and a query's text: what to do about an error there, or a query that cannot be stopped.
Blame = Callable[[str, str], AbstractContextManager[None]]


def judge(sandbox: BulkSandbox, findings: Sequence[Judged], blaming: Blame) -> list[Verdict]:
    """One verdict for each finding. Where two would save the same turn, it counts for the earlier in the list."""
    verdicts = [Verdict() for _ in findings]
    groups: dict[tuple[str, str, str | None, str], list[int]] = defaultdict(list)
    for number, finding in enumerate(findings):
        if given := finding.follow_up:
            groups[finding.suggestion_type, given.query, given.saves, given.hit_type].append(number)
    if not groups:
        return verdicts
    _load(sandbox, findings, list(groups.values()))

    compiled = {}
    for group, (name, follow, saves, hit_type) in enumerate(groups):
        with blaming(name, follow):
            queries = [(follow, query.FOLLOW), *([(saves, query.SAVES)] if saves else [])]
            compiled[group, name, hit_type] = [sandbox.compiler.compile(text, role, {}) for text, role in queries]

    for (_, _, saves, _), numbers in groups.items():
        for number in numbers if saves else ():
            verdicts[number] = Verdict(None, 0, 0, 0.0)

    for _ in sandbox.chunks("SELECT session_id FROM judged"):
        savings: list[tuple[int, int, str]] = []
        sandbox.load_for_judging([each for queries in compiled.values() for each in queries])
        for (group, name, hit_type), (follow_query, *saves_queries) in compiled.items():
            own = f"FROM judged WHERE query_number = {group}"
            with blaming(name, follow_query.text):
                for number, followed in sandbox.followed(follow_query, own, hit_type):
                    verdicts[number].followed = followed
                savings += [_checked(row) for each in saves_queries for row in sandbox.savings(each, own, hit_type)]
        for number, *at_stake in _at_stake(sandbox, savings) if savings else ():
            verdicts[number] = Verdict(verdicts[number].followed, *at_stake)
    return verdicts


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
