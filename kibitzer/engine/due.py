"""When a pattern is worth running.

Each rule stands twice: in Python, since even an empty query would add a tenth to the hook's cost, and as SQL for
many moments at once. The property test of replay against backtest holds them equal.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import dropwhile, islice, takewhile

from kibitzer.bundle import sql_with
from kibitzer.derive.rows import Moment, ToolCall
from kibitzer.derive.state import MAX_WINDOW
from kibitzer.engine.pattern import KINDS, known_tags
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
    in_window = list(islice(earlier, min(window, MAX_WINDOW)))
    if (barred := set(gate.get("none_of", ()))) and any(not barred.isdisjoint(call.tags) for call in in_window):
        return False
    streak = takewhile(lambda call: stops.isdisjoint(call.tags), in_window)
    return bool(sum(not wanted.isdisjoint(call.tags) for call in streak) >= _least(rule))


def due_sql(rule: Rule, window: int) -> str:
    """Both of the above, as a condition on `moments`."""
    triggers, gate = rule.pattern.triggers, rule.pattern.skip_unless
    crossed = "crosses_a_mark" if "cadence" in triggers else "false"
    condition = f"({crossed} OR {_has_any('trigger_bits', sorted(triggers - {'cadence'}))})"
    if not gate:
        return condition
    calls = sql_with(
        "engine/worth_running",
        wanted=_has_any("tag_bits", gate["of"]),
        stops=_has_any("tag_bits", gate.get("since", [])),
        barred=_has_any("tag_bits", gate.get("none_of", [])),
        window=min(window, MAX_WINDOW),
        least=_least(rule),
    )
    return f"{condition} AND (thread, sequence_number) IN ({calls})"


def as_bits(tags: str) -> str:
    """SQL for a list of tags as one number, which is many times faster to test."""
    return f"coalesce(list_bit_or([1::UBIGINT << (list_position({literal(_words())}, tag) - 1) FOR tag IN {tags}]), 0)"


def _has_any(bits: str, words: Iterable[str]) -> str:
    return f"({bits} & {sum(1 << _words().index(word) for word in set(words) & {*_words()})}::UBIGINT <> 0)"


@cache
def _words() -> list[str]:
    return sorted({*known_tags(), *KINDS})


def _least(rule: Rule) -> int:
    given = rule.pattern.skip_unless["at_least"]
    return int(min(max(rule.params.get(given, given), 1), MAX_WINDOW + 1))
