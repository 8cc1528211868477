"""Gemini CLI."""

from pathlib import Path

from kibitzer.sources import events
from kibitzer.sources.events import Event
from kibitzer.sources.hosts.base import Arrival, Host, add_result, identify
from kibitzer.sources.hosts.process import option_of, runs_headless
from kibitzer.sources.raw import Environment, Raw, lookup, text
from kibitzer.sources.transcripts import gemini
from kibitzer.sources.trim import response_text

_MAX_SUBAGENTS = 20


class Gemini(Host):
    name = "gemini"

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        payload.batched = False
        payload.model = payload.model or text(lookup(raw, ("llm_request",)), "model")
        if event.event_name == events.SESSION_START and payload.source == "startup":
            payload.permission_mode = option_of(arrival.host_pid, self.name, "--approval-mode")
        if "tool_name" not in raw:
            return event

        identify(payload, raw, event.event_id)
        payload.tool_name = gemini.common_tool_name(payload.tool_name)
        error = lookup(raw, ("tool_response", "error"))
        given = error.get("message") or lookup(raw, ("tool_response",)).get("llmContent")
        result = gemini.read_result(payload.tool_name, response_text(given), bool(error))
        add_result(event, raw.get("tool_input", {}), result)
        if "tool_response" in raw:
            payload.permission_mode = gemini.mode_after(payload.tool_name, result)
        if payload.change and not payload.is_error and not str(payload.tool_input.get("file_path")).endswith(".md"):
            payload.permission_mode = "default"  # plan mode writes only plans, so the person has left it
        # Gemini CLI drops the context of a hook whose tool failed; what is due waits for the next call.
        payload.mute = bool(error)
        return event

    def transcripts(self, raw: Raw, event: Event) -> list[Path]:
        """A subagent's hooks look like its parent's, so only its own file tells whose a call is."""
        paths = super().transcripts(raw, event)
        subagents = paths[0].parent.joinpath(Path(event.session_id).name).glob("*.jsonl") if paths else ()
        return paths + sorted(subagents, key=lambda path: path.stat().st_mtime)[-_MAX_SUBAGENTS:]

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        return runs_headless(pid, self.name)

    def continuation(self, text: str) -> Raw:
        return {"decision": "deny", "reason": text}
