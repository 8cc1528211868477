"""When a pattern may speak. The live coach and the backtest both decide here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Literal

from kibitzer.bundle import sql_with
from kibitzer.derive.rows import ToolCall
from kibitzer.derive.state import MAX_WINDOW
from kibitzer.engine.setup import Rule
from kibitzer.home import digest
from kibitzer.tables import literal

Status = Literal["delivered", "withheld", "trial"]


def is_due(rule: Rule, moment: ToolCall, frequency: int) -> bool:
    """Right after a trigger, or when the turn crossed a multiple of the frequency."""
    crossed = moment.sequence_number % frequency < (moment.new_calls or 0)
    return (crossed and "cadence" in rule.pattern.due) or not set(rule.pattern.due).isdisjoint(moment.triggers or ())


def is_due_sql(rule: Rule) -> str:
    """`is_due` for many moments at once."""
    crossed = "crosses_a_mark" if "cadence" in rule.pattern.due else "false"
    return f"({crossed} OR {_has_any('triggers', set(rule.pattern.due) - {'cadence'})})"


def _has_any(column: str, words: Iterable[str]) -> str:
    """Several times faster than list_has_any."""
    return " OR ".join(f"list_contains({column}, {literal(word)})" for word in words) or "false"


def is_worth_running(rule: Rule, calls: Sequence[ToolCall], window: int) -> bool:
    """A header's `skip_unless`: enough calls of some kinds in the window, since the last of some others."""
    gate = rule.pattern.skip_unless
    if not gate:
        return True
    wanted, stops = set(gate["of"]), set(gate.get("since", ()))
    streak = takewhile(lambda call: stops.isdisjoint(call.tags), islice(reversed(calls), window))
    return bool(sum(not wanted.isdisjoint(call.tags) for call in streak) >= _least(rule))


def worth_running_sql(rule: Rule, window: int) -> str:
    """`is_worth_running` for many calls at once."""
    gate = rule.pattern.skip_unless
    wanted, stops = _has_any("tags", gate["of"]), _has_any("tags", gate.get("since", []))
    return sql_with("backtest/worth_running", wanted=wanted, stops=stops, window=window, least=_least(rule))


def _least(rule: Rule) -> int:
    given = rule.pattern.skip_unless["at_least"]
    return int(min(max(rule.params.get(given, given), 1), MAX_WINDOW + 1))


@dataclass
class Pacing:
    """One thread's memory: each pattern once, and never advice on two turns running."""

    given: set[str] = field(default_factory=set)
    last_turn: int = -1

    def allows(self, rule: Rule, turn: int) -> bool:
        return rule.pattern.id not in self.given and (rule.trial or turn > self.last_turn + 1)

    def note(self, pattern_id: str, status: Status, turn: int) -> None:
        """Withheld advice counts as given, so that both arms of a holdout go on alike."""
        self.given.add(pattern_id)
        if status != "trial":
            self.last_turn = max(self.last_turn, turn)


def status_of(rule: Rule, moment: ToolCall, holdout: float) -> Status:
    if rule.trial:
        return "trial"
    draw = int(digest("holdout", moment.session_id, moment.agent_id, rule.pattern.id)[:8], 16) / 2**32
    return "withheld" if draw < holdout else "delivered"
