"""What every host's adapter provides, and the parts that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar

import msgspec

from kibitzer.errors import KibitzerError
from kibitzer.sources import events, jobs
from kibitzer.sources.events import Call, Event, Payload
from kibitzer.sources.hosts.facts import Facts, host_facts
from kibitzer.sources.raw import Environment, Raw, text
from kibitzer.sources.transcripts.results import Result
from kibitzer.sources.trim import input_hash, prompt_excerpt, reply_excerpt, trim_call, trim_value

# Payloads also hold account names, whole prompts and whatever a later version adds, so only these are kept.
_DETAILS = ("stop_hook_active", "reason")
_MACHINE_SOURCES = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")
_ENDED = ("completed", "failed", "killed", "stopped")


@dataclass(frozen=True)
class Arrival:
    """How a payload reached us."""

    event_id: str
    received_at: datetime
    origin: str = "hook"
    batched: bool | None = None
    host_pid: str = ""


class Host(ABC):
    name: ClassVar[str]

    @property
    def facts(self) -> Facts:
        return host_facts()[self.name]

    @abstractmethod
    def event(self, raw: Raw, arrival: Arrival) -> Event:
        """One hook payload, trimmed and redacted."""

    @abstractmethod
    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        """Whether nobody is there to read a lesson or a notice."""

    def in_common_form(self, raw: Raw, environment: Environment) -> Raw:
        """The payload with Claude Code's names for its fields."""
        return raw

    def transcripts(self, raw: Raw, event: Event) -> list[Path]:
        """The files that may tell of this event."""
        paths = (text(raw, key, 4000) for key in ("transcript_path", "agent_transcript_path"))
        return [Path(path) for path in paths if path and path.endswith(".jsonl") and "\0" not in path]

    def reply(self, raw_event_name: str, to_agent: str | None, to_person: str | None) -> Raw:
        """The answer to a hook. Only `to_agent` reaches the model; at a stop it costs one more turn."""
        reply: Raw = {"systemMessage": to_person} if to_person else {}
        if not to_agent:
            return reply
        is_stop = self.facts.common_events.get(raw_event_name, raw_event_name) == events.STOP
        return reply | (self.continuation(to_agent) if is_stop else self.context(raw_event_name, to_agent))

    def context(self, raw_event_name: str, text: str) -> Raw:
        return {"hookSpecificOutput": {"hookEventName": raw_event_name, "additionalContext": text}}

    def continuation(self, text: str) -> Raw:
        return {"decision": "block", "reason": text}

    def encode(self, reply: Raw | None) -> bytes:
        """What the hook prints."""
        return msgspec.json.encode(reply) + b"\n" if reply else b""

    def common_event(self, raw: Raw, arrival: Arrival) -> Event:
        name, session_id = text(raw, "hook_event_name"), text(raw, "session_id")
        if not name or not session_id:
            raise KibitzerError("a hook event needs a session_id and a hook_event_name")
        name = self.facts.common_events.get(name, name)
        payload = Payload(
            cwd=text(raw, "cwd", 2000),
            model=text(raw, "model"),
            permission_mode=text(raw, "permission_mode"),
            agent_type=text(raw, "agent_type"),
            source=text(raw, "source"),
            batched=arrival.batched,
            details=trim_value({key: raw[key] for key in _DETAILS if key in raw}),
        )
        if name == events.PROMPT and isinstance(prompt := raw.get("prompt"), str):
            payload.prompt, payload.late_results = prompt_excerpt(prompt), jobs.notified(prompt)
            payload.is_machine_made = payload.source in _MACHINE_SOURCES
        elif name in (events.STOP, events.SUBAGENT_STOP):
            _note_stop(payload, raw)
        elif name == events.PERMISSION_REQUEST and "tool_input" in raw:
            # It is no call of its own; the hash finds the call that it is about.
            payload.input_hash = input_hash(raw["tool_input"])
        elif name == "Notification" and raw.get("notification_type") == self.facts.permission_notice:
            name = events.PERMISSION_REQUEST
        agent_id = text(raw, "agent_id")
        return Event(
            arrival.event_id, session_id, agent_id, name, arrival.received_at, self.name, arrival.origin, payload
        )


def _note_stop(payload: Payload, raw: Raw) -> None:
    said = raw.get("last_assistant_message") or raw.get("prompt_response")
    payload.reply = reply_excerpt(said) if isinstance(said, str) else None
    if isinstance(tasks := raw.get("background_tasks"), list):
        payload.background_jobs = sum(isinstance(task, dict) and task.get("status") not in _ENDED for task in tasks)


def add_result(event: Event, arguments: object, result: Result) -> None:
    """For the event of a single call."""
    call = event.payload
    call.is_error, call.is_interrupt = result.is_error, result.is_interrupt
    if result.is_error and event.event_name == events.CALL:
        event.event_name = events.FAILURE
    trim_call(call, arguments, result.text)
    jobs.recognise(call, result.text)


def identify(call: Call, raw: Raw, spare_id: str) -> None:
    call.tool_name = text(raw, "tool_name") or "unknown"
    call.tool_use_id = text(raw, "tool_use_id") or spare_id
    call.id_is_ours = call.tool_use_id == spare_id
    duration = raw.get("duration_ms")
    call.duration_ms = int(duration) if isinstance(duration, int | float) and 0 <= duration < 2**31 else None
