"""How a call ended, by the rules in `sql/vocabulary/outcomes.toml`."""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Call

NO_RESULT = "[no result recorded]"
NOT_APPLIED = "[the patch was not applied]"
_VOLATILE = re.compile(r"\x1b\[[\d;]*m|\b[0-9a-f]{7,}\b|\d+")


class _Class(NamedTuple):
    name: str
    outcome: str
    text: re.Pattern[str]
    command: re.Pattern[str]


@cache
def _classes() -> list[_Class]:
    return [
        _Class(rule["name"], rule.get("outcome", "error"), *map(re.compile, (rule["text"], rule.get("command", ""))))
        for rule in vocabulary("outcomes")["class"]
    ]


@cache
def _proofs() -> list[re.Pattern[str]]:
    return [re.compile(entry["text"]) for entry in vocabulary("outcomes")["class"] if entry.get("proof")]


@cache
def _output_rule(name: str) -> re.Pattern[str]:
    return re.compile(vocabulary("outcomes")["output"][name])


def failure_text(exit_code: int, output: str) -> str:
    """A failed command's result as Claude Code words it, which is how the rules expect it."""
    return f"Exit code {exit_code}\n{output}"


def proves_failure(response: str) -> bool:
    return any(proof.match(response, 0, 1200) for proof in _proofs())


def shows_failure(output: str) -> bool:
    return bool(output and _output_rule("failure").search(output))


def outcome_and_class(call: Call) -> tuple[str, str | None]:
    if call.is_interrupt:
        return "cancelled", "interrupted"
    if not call.is_error:
        return ("cancelled", "no_result") if call.is_pending else ("ok", None)
    command = str(call.tool_input.get("command"))
    for rule in _classes():
        if rule.command.search(command) and rule.text.search(call.tool_response):
            return rule.outcome, rule.name
    return "error", "other"


def error_signature(output: str, root: str | None) -> str | None:
    """The line that names the error, without what differs from one run or worktree to the next."""
    lines = output.replace("<tool_use_error>", "").replace("</tool_use_error>", "").split("\n")
    for rule, line in product(("cause", "hint"), map(str.strip, lines)):
        if _output_rule(rule).search(line) and not _output_rule("noise").search(line):
            line = line.replace(root + "/", "").replace(root, ".") if root and len(root) > 1 else line
            return _VOLATILE.sub(lambda match: "" if match[0][0] == "\x1b" else "N", line)[:160]
    return None
