"""Codex."""

from pathlib import Path

from msgspec.structs import replace

from kibitzer.sources import events, patches
from kibitzer.sources.events import Event, Payload
from kibitzer.sources.hosts.base import Arrival, Host, identify
from kibitzer.sources.outcomes import NOT_APPLIED
from kibitzer.sources.paths import absolute
from kibitzer.sources.raw import Environment, Raw, lookup
from kibitzer.sources.transcripts.codex.records import PATCH, SHELL, result_of
from kibitzer.sources.transcripts.codex.tail import Tail, is_of_a_headless_run, job_id
from kibitzer.sources.trim import response_text, trim_call, trim_value


class Codex(Host):
    name = "codex"

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        payload.batched = False
        tail = Tail(raw.get("transcript_path"), event.agent_id or event.session_id)
        payload.late_results = tail.late_results()
        if "tool_name" in raw and event.event_name != events.PERMISSION_REQUEST:
            identify(payload, raw, event.event_id)
            payload.message_id = tail.turn_under_way()
            _add_call(event, raw, tail)
        return event

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        return bool(transcript and is_of_a_headless_run(Path(transcript)))


def _add_call(event: Event, raw: Raw, tail: Tail) -> None:
    payload = event.payload
    arguments, response = raw.get("tool_input", {}), response_text(raw.get("tool_response"))
    if payload.tool_name == PATCH:
        patch = str(lookup(raw, ("tool_input",)).get("command", ""))
        # A patch that fails sends nothing after this event, so this is the time to notice.
        payload.silent_if_failed = event.event_name == events.ANNOUNCEMENT
        if payload.silent_if_failed and patches.is_sure_to_fail(patch, payload.cwd or ""):
            payload.is_error, response = True, NOT_APPLIED
        trim_call(payload, patches.as_edit(patch), response)
        payload.job = job_id(payload.message_id, payload) if payload.silent_if_failed else None
    elif payload.tool_name == SHELL and event.event_name == events.CALL:
        _add_command(payload, arguments, response, tail)
    else:
        payload.is_error = lookup(raw, ("tool_response",)).get("isError") is True
        trim_call(payload, arguments, response)


def _add_command(payload: Payload, arguments: object, output: str, tail: Tail) -> None:
    """The hook's payload has neither the exit code nor the folder."""
    item = tail.finished(payload.tool_use_id)
    result = replace(item.result, output=output) if item and item.result.has_ended else result_of(output)
    payload.is_error, payload.is_interrupt = result.is_error, result.is_killed
    payload.duration_ms = payload.duration_ms or result.duration_ms
    trim_call(payload, arguments, result.text if result.has_ended else output)
    # With no rollout to wait for, only the output can show a failure.
    if not result.has_ended and (tail.has_calls or result.process):
        payload.job, payload.is_pending = job_id(payload.message_id, payload), True
    if item and item.use.folder and absolute(item.use.folder, payload.cwd) != absolute(".", payload.cwd):
        payload.tool_input |= trim_value({"workdir": item.use.folder})
