"""How a call ended, by the rules in `sql/vocabulary/outcomes.toml`."""

import re
from functools import cache
from itertools import product

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Call

NO_RESULT = "[no result recorded]"
NOT_APPLIED = "[the patch was not applied]"
_VOLATILE = re.compile(r"\x1b\[[\d;]*m|\b[0-9a-f]{7,}\b|\d+")


@cache
def _classes() -> list[tuple[re.Pattern[str], str, str]]:
    entries = vocabulary("outcomes")["class"]
    return [(re.compile(entry["text"]), entry.get("outcome", "error"), entry["name"]) for entry in entries]


@cache
def _proofs() -> list[re.Pattern[str]]:
    return [re.compile(entry["text"]) for entry in vocabulary("outcomes")["class"] if entry.get("proof")]


@cache
def _output_rule(name: str) -> re.Pattern[str]:
    return re.compile(vocabulary("outcomes")["output"][name])


def proves_failure(response: str) -> bool:
    return any(proof.match(response, 0, 1200) for proof in _proofs())


def shows_failure(output: str) -> bool:
    return bool(output and _output_rule("failure").search(output))


def outcome_and_class(call: Call) -> tuple[str, str | None]:
    if call.is_interrupt:
        return "cancelled", "interrupted"
    if not call.is_error:
        return "ok", None
    found = ((outcome, name) for text, outcome, name in _classes() if text.search(call.tool_response))
    return next(found, ("error", "other"))


def error_signature(output: str, root: str | None) -> str | None:
    """The line that names the error, without what differs from one run or worktree to the next."""
    lines = output.replace("<tool_use_error>", "").replace("</tool_use_error>", "").split("\n")
    for rule, line in product(("cause", "hint"), map(str.strip, lines)):
        if _output_rule(rule).search(line) and not _output_rule("noise").search(line):
            line = line.replace(root + "/", "").replace(root, ".") if root and len(root) > 1 else line
            return _VOLATILE.sub(lambda match: "" if match[0][0] == "\x1b" else "N", line)[:160]
    return None
