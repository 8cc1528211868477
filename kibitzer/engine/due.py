"""When a pattern is worth running.

Each rule stands twice: in Python, since even an empty query would add a tenth to the hook's cost, and as SQL for
many moments at once. The property test of replay against backtest holds them equal.
"""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, islice, takewhile

from kibitzer.bundle import sql_with
from kibitzer.derive.rows import Moment, ToolCall
from kibitzer.derive.state import MAX_WINDOW
from kibitzer.engine.setup import Rule
from kibitzer.tables import literal


def is_due(rule: Rule, moment: Moment, frequency: int) -> bool:
    """At a trigger, or when the turn crossed a multiple of the frequency."""
    triggers, crossed = rule.pattern.triggers, moment.sequence_number % frequency < moment.new_calls
    return (crossed and "cadence" in triggers) or not triggers.isdisjoint(moment.triggers)


def is_worth_running(rule: Rule, moment: Moment, calls: Sequence[ToolCall], window: int) -> bool:
    """A header's `skip_unless`: enough calls of some kinds in the window, since the last of some others."""
    gate = rule.pattern.skip_unless
    if not gate:
        return True
    wanted, stops = set(gate["of"]), set(gate.get("since", ()))
    earlier = dropwhile(lambda call: call.sequence_number > moment.sequence_number, reversed(calls))
    streak = takewhile(lambda call: stops.isdisjoint(call.tags), islice(earlier, min(window, MAX_WINDOW)))
    return bool(sum(not wanted.isdisjoint(call.tags) for call in streak) >= _least(rule))


def due_sql(rule: Rule, window: int) -> str:
    """Both of the above, as a condition on `moments`."""
    triggers, gate = rule.pattern.triggers, rule.pattern.skip_unless
    crossed = "crosses_a_mark" if "cadence" in triggers else "false"
    condition = f"({crossed} OR {_has_any('triggers', sorted(triggers - {'cadence'}))})"
    if not gate:
        return condition
    calls = sql_with(
        "engine/worth_running",
        wanted=_has_any("tags", gate["of"]),
        stops=_has_any("tags", gate.get("since", [])),
        window=min(window, MAX_WINDOW),
        least=_least(rule),
    )
    return f"{condition} AND (thread, sequence_number) IN ({calls})"


def _has_any(column: str, words: Iterable[str]) -> str:
    """Several times faster than list_has_any."""
    return " OR ".join(f"list_contains({column}, {literal(word)})" for word in words) or "false"


def _least(rule: Rule) -> int:
    given = rule.pattern.skip_unless["at_least"]
    return int(min(max(rule.params.get(given, given), 1), MAX_WINDOW + 1))
