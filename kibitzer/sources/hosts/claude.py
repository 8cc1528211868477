"""Claude Code."""

import json
from pathlib import Path

from kibitzer.sources import events, jobs, lines
from kibitzer.sources.events import Call, Event
from kibitzer.sources.hosts.base import Arrival, Host, identify
from kibitzer.sources.outcomes import proves_failure
from kibitzer.sources.raw import Environment, Raw, lookup, text
from kibitzer.sources.trim import response_text, trim_call

MAX_BATCH_CALLS = 1000


class Claude(Host):
    name = "claude"

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        if event.event_name == events.BATCH:
            given = raw.get("tool_calls")
            for number, each in enumerate(given[:MAX_BATCH_CALLS] if isinstance(given, list) else []):
                if isinstance(each, dict):
                    payload.tool_calls.append(_batched_call(each, f"{event.event_id}-{number}"))
        elif "tool_name" in raw and event.event_name != events.PERMISSION_REQUEST:
            identify(payload, raw, event.event_id)
            response = _response(raw)
            payload.is_error = event.event_name == events.FAILURE or response.startswith("<tool_use_error>")
            payload.is_interrupt = raw.get("is_interrupt") is True
            trim_call(payload, raw.get("tool_input", {}), response)
            jobs.recognise(payload, response)
            if job := text(lookup(raw, ("tool_response",)), "backgroundTaskId"):
                payload.job, payload.is_pending = job, True
        if payload.calls and not payload.model and (paths := self.transcripts(raw, event)):
            payload.model = _transcript_model(paths[-1], event.agent_id)
        payload.model = payload.model or (text(raw, "to_model") if event.event_name == "PostModelSwitch" else None)
        return event

    def transcripts(self, raw: Raw, event: Event) -> list[Path]:
        """A subagent's hooks name its parent's file."""
        paths = super().transcripts(raw, event)
        if paths and event.agent_id and "agent_transcript_path" not in raw:
            paths.append(paths[0].with_suffix("") / "subagents" / Path(f"agent-{event.agent_id}.jsonl").name)
        return paths

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        attended = environment.get("CLAUDE_CODE_SESSION_ATTENDED")
        return attended == "0" if attended else environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")


def _batched_call(raw: Raw, spare_id: str) -> Call:
    call = Call()
    identify(call, raw, spare_id)
    response = _response(raw)
    call.is_error = proves_failure(response)
    trim_call(call, raw.get("tool_input", {}), response)
    jobs.recognise(call, response)
    return call


def _response(raw: Raw) -> str:
    response = raw.get("error") or raw.get("tool_response")
    if not isinstance(response, dict):
        return response_text(response)
    if "stdout" in response:
        return "\n".join(str(response[key]) for key in ("stdout", "stderr") if response.get(key))
    # An edit's response holds the whole file, and a duration would make equal results differ.
    unwanted = ("originalFile", "original_file", "updated_file", "durationMs")
    return json.dumps({key: value for key, value in response.items() if key not in unwanted})


def _transcript_model(path: Path, agent_id: str | None) -> str | None:
    """Clients before 2.1.358 name the model only there."""
    for line in lines.last_records(str(path), b'"assistant"'):
        if line.get("type") == "assistant" and bool(line.get("isSidechain")) == bool(agent_id):
            name = text(lookup(line, ("message",)), "model")
            if name != "<synthetic>":
                return name
    return None
