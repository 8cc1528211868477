"""A result that comes later belongs to the command that started the job, on every host."""

import re
from functools import cache
from typing import Any
from zlib import crc32

from msgspec import Struct

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Call
from kibitzer.sources.outcomes import failure_text
from kibitzer.sources.trim import trim_call, without_printed_secrets

_MAX_RUNNING = 100
_MAX_OUTPUT_CHARS = 1200
# Hosts put their words on a job before its output or after it.
_SCANNED_CHARS = 2000


class Jobs(Struct):
    """One session's commands that are still running."""

    running: dict[str, Call] = {}

    def follow(self, call: Call) -> None:
        self.remove_secrets(call)
        self.settle(call.late_results)
        if call.is_pending:
            self.start(call)

    def start(self, command: Call) -> None:
        """The command is amended in place when there is news of it."""
        if command.job:
            self.running[command.job] = command
        if len(self.running) > _MAX_RUNNING:
            del self.running[next(iter(self.running))]

    def remove_secrets(self, poll: Call) -> None:
        """Only the command that started a job shows whether its output is that of a secret file."""
        for late in poll.late_results:
            if command := self.running.get(late.job or ""):
                for each in (late, poll):
                    each.tool_response = without_printed_secrets(each.tool_response, command.tool_input)

    def settle(self, results: list[Call]) -> list[Call]:
        """Returns the commands that changed."""
        changed = []
        for late in results:
            if late.job and (command := self.running.get(late.job)):
                _amend(command, late)
                changed.append(command)
                if not command.is_pending:
                    del self.running[late.job]
        return changed


def report(job: str, text: str, is_error: bool, is_pending: bool = False) -> Call:
    """News of a job."""
    late = trim_call(Call(job=job, is_error=is_error, is_pending=is_pending), {"command": ""}, text)
    late.tool_input, late.input_hash = {}, 0
    return late


def result(job: str, exit_code: int | None, output: str = "", is_killed: bool = False) -> Call:
    """With no exit code the job is still running, unless it was killed."""
    text = failure_text(exit_code, output) if exit_code else output
    late = report(job, text, bool(exit_code), is_pending=exit_code is None and not is_killed)
    late.is_interrupt = is_killed
    return late


def recognise(call: Call, response: str) -> None:
    """Read what a trimmed call's response says of background jobs."""
    for rule, expression in _rules(call.tool_name):
        scanned = response if len(response) < 2 * _SCANNED_CHARS else _ends(response)
        if call.is_error and rule["tells"] == "killed":
            continue
        matches = list(expression.finditer(scanned))
        if matches and rule["tells"] == "started":
            call.job, call.is_pending = matches[-1]["job"], True
        elif matches and rule["tells"] == "timed_out":
            call.is_error, call.tool_response = True, matches[0][0]
        else:
            call.late_results += [news for found in matches if (news := _news(rule, found, call, response))]


def notified(text: str) -> list[Call]:
    """What a message that the host wrote says of background jobs."""
    message = Call("notification")
    recognise(message, text)
    return message.late_results


def _news(rule: dict[str, Any], found: re.Match[str], poll: Call, response: str) -> Call | None:
    vocabulary_of_jobs, parts = vocabulary("outcomes")["jobs"], found.groupdict()
    named = (poll.tool_input.get(key) for key in vocabulary_of_jobs["id_arguments"])
    if not (job := parts.get("job") or next(filter(None, named), None)):
        return None
    status = (parts.get("status") or "").lower()
    exit_code = int(parts["code"]) if parts.get("code") else vocabulary_of_jobs["exit_codes"].get(status)
    is_killed = rule["tells"] == "killed" or status in vocabulary_of_jobs["killed"]
    news = result(str(job), exit_code, response if rule["tells"] == "output" else "", is_killed)
    news.duration_ms = poll.duration_ms
    return news


def _amend(command: Call, late: Call) -> None:
    command.is_pending, command.is_error, command.is_interrupt = late.is_pending, late.is_error, late.is_interrupt
    if late.response_chars:
        # The latest output first, since an error is known by its first line.
        command.tool_response = f"{late.tool_response}\n{command.tool_response}".strip()[:_MAX_OUTPUT_CHARS]
        command.response_hash = crc32(b"%d" % late.response_hash, command.response_hash)
    if late.duration_ms:  # the time that the agent waited for it
        command.duration_ms = (command.duration_ms or 0) + late.duration_ms


def _ends(text: str) -> str:
    return f"{text[:_SCANNED_CHARS]}\n{text[-_SCANNED_CHARS:]}"


def _rules(tool_name: str) -> list[tuple[dict[str, Any], re.Pattern[str]]]:
    return _rules_by_tool().get(tool_name, [])


@cache
def _rules_by_tool() -> dict[str, list[tuple[dict[str, Any], re.Pattern[str]]]]:
    rules: dict[str, list[tuple[dict[str, Any], re.Pattern[str]]]] = {}
    for rule in vocabulary("outcomes")["jobs"]["rule"]:
        for tool_name in rule["tools"]:
            rules.setdefault(tool_name, []).append((rule, re.compile(rule["text"])))
    return rules
