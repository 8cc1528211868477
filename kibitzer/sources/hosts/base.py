"""What every host's adapter provides, and the parts that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from kibitzer.errors import KibitzerError
from kibitzer.sources import events
from kibitzer.sources.events import Event, Payload
from kibitzer.sources.raw import Environment, Raw, text
from kibitzer.sources.trim import prompt_excerpt, trim_value

# Either kept in a field of their own, or not worth their size.
_NOT_DETAILS = frozenset({
    "session_id", "agent_id", "hook_event_name", "cwd", "model", "permission_mode", "agent_type", "prompt",
    "source", "tool_name", "tool_input", "tool_response", "tool_use_id", "tool_calls", "error", "duration_ms",
    "is_interrupt", "transcript_path", "agent_transcript_path", "prompt_id", "turn_id", "effort", "timestamp",
    "context_window", "last_assistant_message", "prompt_response", "compact_summary", "llm_request",
    "llm_response", "background_tasks", "session_crons",
})  # fmt: skip


@dataclass(frozen=True)
class Arrival:
    """How a payload reached us."""

    event_id: str
    received_at: datetime
    origin: str = "hook"
    batched: bool | None = None


class Host(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    timeout: ClassVar[int] = 10  # of a hook, in the host's own unit
    after_init: ClassVar[str] = ""

    @abstractmethod
    def event(self, raw: Raw, arrival: Arrival) -> Event:
        """One hook payload, trimmed and redacted."""

    @abstractmethod
    def folder(self, environment: Environment) -> Path:
        """The host's user-level folder."""

    @abstractmethod
    def hooks_file(self, root: Path | None, environment: Environment) -> Path:
        """Where hooks are registered for a project or, with no root, for the user."""

    @abstractmethod
    def hook_events(self, per_call: bool) -> dict[str, str | None]:
        """The events to register, each with its matcher."""

    @abstractmethod
    def server_tables(self, root: Path, environment: Environment) -> list["ServerTable"]:
        """Where MCP servers are configured. The first is the project's own, the second the user's."""

    @abstractmethod
    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        """Whether nobody is there to read a lesson."""

    def disabled_servers(self, root: Path, environment: Environment) -> list[str]:
        return []

    def reply(self, raw_event_name: str, to_agent: str | None, to_person: str | None) -> Raw:
        """The answer to a hook. Only `to_agent` reaches the model; at a stop it costs one more turn."""
        reply: Raw = {"systemMessage": to_person} if to_person else {}
        if to_agent and raw_event_name in ("Stop", "AfterAgent"):
            return reply | self.continuation(to_agent)
        if to_agent:
            reply["hookSpecificOutput"] = {"hookEventName": raw_event_name, "additionalContext": to_agent}
        return reply

    def continuation(self, text: str) -> Raw:
        return {"decision": "block", "reason": text}

    def common_event(self, raw: Raw, arrival: Arrival, event_name: str | None = None) -> Event:
        name, session_id = event_name or text(raw, "hook_event_name"), text(raw, "session_id")
        if not name or not session_id:
            raise KibitzerError("a hook event needs a session_id and a hook_event_name")
        prompt = raw.get("prompt")
        payload = Payload(
            cwd=text(raw, "cwd", 2000),
            model=text(raw, "model"),
            permission_mode=text(raw, "permission_mode"),
            agent_type=text(raw, "agent_type"),
            source=text(raw, "source"),
            prompt=prompt_excerpt(prompt) if isinstance(prompt, str) and name == events.PROMPT else None,
            batched=arrival.batched,
            details=trim_value({key: value for key, value in raw.items() if key not in _NOT_DETAILS}),
        )
        agent_id = text(raw, "agent_id")
        return Event(
            arrival.event_id,
            session_id,
            agent_id,
            name,
            arrival.received_at,
            self.name,
            arrival.origin,
            payload,
        )


@dataclass(frozen=True)
class ServerTable:
    path: Path
    keys: tuple[str, ...]


def identify(call: events.Call, raw: Raw, spare_id: str) -> None:
    call.tool_name = text(raw, "tool_name") or "unknown"
    call.tool_use_id = text(raw, "tool_use_id") or spare_id
    call.id_is_ours = call.tool_use_id == spare_id
    duration = raw.get("duration_ms")
    call.duration_ms = int(duration) if isinstance(duration, int | float) and 0 <= duration < 2**31 else None
