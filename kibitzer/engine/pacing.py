"""Which findings are said, and when. The live coach and the backtest both decide here."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace

from kibitzer.engine.finding import Finding, Position
from kibitzer.engine.setup import Rule
from kibitzer.home import digest


@dataclass
class Pacing:
    """One thread's findings so far. It follows from its records alone, so a new runner can take it up."""

    _said: dict[tuple[str, str], Finding] = field(default_factory=dict)
    _waiting: dict[tuple[str, int], Finding] = field(default_factory=dict)
    # The agent and the person are paced apart.
    _last_turns: dict[str, int] = field(default_factory=dict)
    _prompt_continued: int | None = None

    def waiting(self) -> Collection[Finding]:
        return self._waiting.values()

    def drop_stale(self, here: Position, rules: Mapping[str, Rule]) -> None:
        """Call this first at each moment. Only a pattern that sets `fresh_for` ever loses a finding."""
        for key, finding in list(self._waiting.items()):
            rule = rules.get(finding.suggestion_type)
            if rule and rule.pattern.fresh_for is not None and not _is_fresh(finding, here, rule.pattern.fresh_for):
                del self._waiting[key]

    def wants(self, rule: Rule, here: Position) -> bool:
        """Whether a hit here would be news."""
        pattern = rule.pattern
        if pattern.once_per == "hit":
            return True
        earlier = self._earlier(pattern.id, _occasion(rule, here, ""))
        if earlier is None or not pattern.again_after_tokens:
            return earlier is None
        return (here.context_tokens or 0) >= (earlier.context_tokens or 0) + pattern.again_after_tokens

    def finding(self, rule: Rule, here: Position, hit: str, is_new: bool, window: int) -> Finding | None:
        """Nothing if the same hit was found in calls that are still in the pattern's window."""
        pattern, occasion = rule.pattern, _occasion(rule, here, hit)
        if pattern.once_per == "hit" and here.moment == "after_turn" and not is_new:
            earlier = self._earlier(pattern.id, occasion)
            if earlier and here.sequence_number < earlier.sequence_number + window:
                return None
        return Finding(
            **asdict(here),
            suggestion_type=pattern.id,
            pattern_version=pattern.version,
            status="trial" if rule.trial else "deferred",
            holdout=rule.holdout,
            listener=pattern.listener_at(here.moment),
            occasion=occasion,
            found_at=here.moment_number,
        )

    def choose(
        self, here: Position, listeners: Collection[str], found: Iterable[Finding], rules: Mapping[str, Rule]
    ) -> list[Finding]:
        """The records of a moment: what is said there, and what was found there and must wait. `note` each."""
        records = {(finding.suggestion_type, finding.found_at): finding for finding in found}
        candidates = [
            (rule.pattern.priority, finding.found_at, finding.suggestion_type, rule, finding)
            for finding in (*self._waiting.values(), *records.values())
            if finding.status == "deferred" and (rule := rules.get(finding.suggestion_type))
        ]
        told: set[str] = set()
        for _, found_at, name, rule, finding in sorted(candidates, key=lambda candidate: candidate[:3]):
            if finding.listener in listeners and self._may_say(finding, rule, here, told):
                told.add(finding.listener)
                records.pop((name, found_at), None)
                records[name, found_at] = replace(
                    finding, **asdict(here), status="withheld" if finding.is_held_out else "delivered"
                )
        return list(records.values())

    def note(self, finding: Finding) -> None:
        """Withheld advice counts as given, so that both arms of a holdout go on alike."""
        key = finding.suggestion_type, finding.found_at
        if finding.status == "deferred":
            self._waiting[key] = finding
            return
        self._waiting.pop(key, None)
        self._said[finding.suggestion_type, finding.occasion] = finding
        if finding.status != "trial" and finding.moment == "after_turn":
            self._last_turns[finding.listener] = finding.turn_number
        elif finding.status != "trial" and (finding.moment, finding.listener) == ("stop", "agent"):
            self._prompt_continued = finding.prompt_number

    def _earlier(self, pattern_id: str, occasion: str) -> Finding | None:
        waiting = (
            each for each in self._waiting.values() if (each.suggestion_type, each.occasion) == (pattern_id, occasion)
        )
        return next(waiting, None) or self._said.get((pattern_id, occasion))

    def _may_say(self, finding: Finding, rule: Rule, here: Position, told: set[str]) -> bool:
        if here.moment == "after_turn":
            # One line a turn, and then a quiet turn, unless the rule is for every hit.
            is_quiet = here.turn_number <= self._last_turns.get(finding.listener, -1) + 1
            return finding.listener not in told and (rule.pattern.once_per == "hit" or not is_quiet)
        if (here.moment, finding.listener) == ("stop", "agent"):
            # This costs a turn, so it is only for rules that ask for it, and once a prompt.
            return finding.moment == "stop" and here.prompt_number != self._prompt_continued
        return True


def _occasion(rule: Rule, here: Position, hit: str) -> str:
    match rule.pattern.once_per:
        case "context":
            return f"context {here.context_number}"
        case "prompt":
            return f"prompt {here.prompt_number}"
        case "hit":
            return digest(hit)
    return ""


def _is_fresh(finding: Finding, here: Position, turns: int) -> bool:
    is_same_task = (finding.prompt_number, finding.context_number) == (here.prompt_number, here.context_number)
    return is_same_task and here.turn_number <= finding.turn_number + turns
