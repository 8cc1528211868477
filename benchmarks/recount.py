"""What three patterns' suggestions put at stake, counted from Claude Code's raw transcripts.

It is a check on the product's own count, so it shares no code with it, and has rough prices of its own.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

PATTERNS = ["large_context", "one_edit_per_turn", "lone_todo_update"]
_EDITS = {"Edit", "Write", "MultiEdit", "NotebookEdit"}
_TODOS = {"TodoWrite", "TaskCreate", "TaskUpdate"}
# Dollars per million input tokens, by a part of the model's name. Other tokens cost a multiple of that.
_PRICES = {"fable": 10, "opus": 5, "haiku": 1, "sonnet-5": 2, "": 3}
_READ, _WRITE, _WRITE_FOR_AN_HOUR, _OUTPUT = 0.1, 1.25, 2, 5

Thread = tuple[str, str | None]


@dataclass
class Turn:
    at: datetime
    price: float
    context_number: int
    follows_a_prompt: bool
    tokens: Counter[str] = field(default_factory=Counter)
    tools: set[str] = field(default_factory=set)
    failed: bool = False

    @property
    def context(self) -> int:
        return sum(self.tokens[f"{kind}input_tokens"] for kind in ("", "cache_read_", "cache_creation_"))

    @property
    def dollars(self) -> float:
        weights = {
            "input_tokens": 1,
            "output_tokens": _OUTPUT,
            "cache_read_input_tokens": _READ,
            "cache_creation_input_tokens": _WRITE,
            "ephemeral_1h_input_tokens": _WRITE_FOR_AN_HOUR - _WRITE,
        }
        return self.price * sum(weight * self.tokens[name] for name, weight in weights.items())

    def holds_only(self, tools: set[str]) -> bool:
        return bool(self.tools) and self.tools <= tools and not self.failed


def _entries(folder: Path) -> Iterator[tuple[Thread, dict[str, Any]]]:
    for path in sorted(folder.rglob("*.jsonl")):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # a torn line
                entry = json.loads(line)
                agent_id, inner = entry.get("agentId") if entry.get("isSidechain") else None, entry.get("data")
                if entry.get("type") == "progress" and isinstance(inner.get("message"), dict):
                    agent_id, entry = inner.get("agentId"), entry | inner["message"]
                if "sessionId" in entry and "timestamp" in entry:
                    yield (entry["sessionId"], agent_id), entry


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=None)


def read_threads(folder: Path) -> dict[Thread, list[Turn]]:
    """A response that several files hold counts once."""
    threads: dict[Thread, list[Turn]] = defaultdict(list)
    by_id: dict[str, Turn] = {}
    compactions: Counter[Thread] = Counter()
    prompted: set[Thread] = set()
    for thread, entry in _entries(folder):
        compactions[thread] += entry.get("subtype") == "compact_boundary"
        message = entry.get("message") or {}
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        if entry.get("type") == "assistant" and (usage := message.get("usage")):
            if message["id"] not in by_id:
                price = next(dollars for name, dollars in _PRICES.items() if name in message.get("model", "")) / 1e6
                by_id[message["id"]] = Turn(_time(entry["timestamp"]), price, compactions[thread], thread in prompted)
                threads[thread].append(by_id[message["id"]])
                prompted.discard(thread)
            turn, counts = by_id[message["id"]], usage | (usage.get("cache_creation") or {})
            turn.tokens |= Counter({name: count for name, count in counts.items() if isinstance(count, int)})
            for call in (block for block in blocks if block["type"] == "tool_use"):
                turn.tools.add(call["name"])
                by_id[call["id"]] = turn
        elif entry.get("type") == "user":
            results = [block for block in blocks if block["type"] == "tool_result"]
            for result in results:
                if result.get("is_error") and result["tool_use_id"] in by_id:
                    by_id[result["tool_use_id"]].failed = True
            if not results and not entry.get("isMeta"):
                prompted.add(thread)
    return {thread: [turn for turn in turns if turn.context] for thread, turns in threads.items()}


def at_stake(turns: list[Turn], hits: list[dict[str, Any]]) -> float:
    """In dollars, for one thread. No turn counts twice."""
    merged: set[int] = set()
    compactions = []
    for hit in hits:
        done = sum(turn.at <= _time(hit["suggested_at"]) for turn in turns)
        if not done:
            continue
        later = [n for n in range(done, len(turns)) if turns[n].context_number == turns[done - 1].context_number]
        if hit["suggestion_type"] == "large_context":
            compactions.append((turns[done - 1], later))
        elif hit["suggestion_type"] == "lone_todo_update":
            merged.update(n for n in later if turns[n].holds_only(_TODOS))
        else:
            edits = (n for n in later if turns[n].holds_only(_EDITS) and turns[n - 1].holds_only(_EDITS))
            merged.update(n for n in edits if not turns[n].follows_a_prompt)
    dollars = sum(_READ * turns[n].price * turns[n].context for n in merged)

    compacted_at: dict[int, int] = {}
    for last, later in compactions:
        kept = min(turns[0].context, 45_000) + 30_000
        dropped = last.context - compacted_at.get(last.context_number, kept)
        compacted_at[last.context_number] = last.context
        # A context that has shrunk by half was compacted, whether or not the transcript says so.
        gaining = sum(n not in merged and turns[n].context > last.context / 2 for n in later)
        cost = _READ * (dropped + 4 * kept) + _OUTPUT * 5_000 + _WRITE * 30_000
        dollars += last.price * (_READ * dropped * gaining - cost)
    return dollars
