"""Copilot CLI."""

import re

import msgspec

from kibitzer.sources import events
from kibitzer.sources.events import Event
from kibitzer.sources.hosts.base import Arrival, Host, add_result, identify
from kibitzer.sources.hosts.process import runs_headless
from kibitzer.sources.raw import Environment, Raw, lookup, text
from kibitzer.sources.transcripts import copilot
from kibitzer.sources.trim import response_text

_CAPITAL = re.compile(r"(?<=[a-z])([A-Z])")
_TRANSCRIPT_FOLDERS = re.compile(r"[/\\](?:session-state|GitHub\.copilot-chat)[/\\]")
_SESSION_ID = re.compile(r"[\w-]{1,200}")


def is_from_copilot(raw: Raw) -> bool:
    """Claude Code's payloads have no time, and Gemini CLI's always name a transcript."""
    if "timestamp" not in raw:
        return False
    has_other_transcript = "transcript_path" in raw and not _TRANSCRIPT_FOLDERS.search(str(raw["transcript_path"]))
    return not has_other_transcript and "tool_response" not in raw and "tool_calls" not in raw


class Copilot(Host):
    name = "copilot"

    def in_common_form(self, raw: Raw, environment: Environment) -> Raw:
        common = _snake_case(raw)
        if "hook_event_name" not in common:
            names = (name for field, name in self.facts.event_with_field.items() if field in common)
            common["hook_event_name"] = next(names, None) or text(common, "hook_name")
        # A subagent's own events carry its id as their session's.
        if text(common, "agent_id") and common.get("session_id") == common["agent_id"]:
            common["session_id"] = common.get("parent_agent_id")
        if "transcript_path" not in common and _SESSION_ID.fullmatch(session_id := str(common.get("session_id"))):
            folder = self.facts.user_folder(environment)
            common["transcript_path"] = str(folder / "session-state" / session_id / "events.jsonl")
        common["tool_input"] = _arguments(common)
        common.setdefault("last_assistant_message", common.get("response"))
        return common

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        payload.batched = False
        payload.source = "startup" if payload.source == "new" else payload.source
        if event.agent_id and event.event_name in (events.PROMPT, events.STOP):
            event.event_name = events.SUBAGENT_START if event.event_name == events.PROMPT else events.SUBAGENT_STOP
        if event.event_name in (events.CALL, events.FAILURE):
            identify(payload, raw, event.event_id)
            name = payload.tool_name = self.facts.own_tools.get(payload.tool_name, payload.tool_name)
            given = _snake_case(lookup(raw, ("tool_result",)))
            failed = event.event_name == events.FAILURE or given.get("result_type", "success") != "success"
            result = copilot.read_result(
                name, response_text(raw.get("error") or given.get("text_result_for_llm")), failed
            )
            add_result(event, copilot.common_arguments(name, raw.get("tool_input", {})), result)
        return event

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        return runs_headless(pid, self.name)

    def context(self, raw_event_name: str, text: str) -> Raw:
        return {"additionalContext": text}

    def encode(self, reply: Raw | None) -> bytes:
        """The person sees only lines of progress, which come before the answer."""
        answer = dict(reply or {})
        shown = answer.pop("systemMessage", None)
        return super().encode(shown and {"type": "progress", "message": shown}) + super().encode(answer)


def _snake_case(table: Raw) -> Raw:
    return {_CAPITAL.sub(r"_\1", key).lower(): value for key, value in table.items()}


def _arguments(raw: Raw) -> object:
    """Older versions send them as JSON text."""
    given = raw.get("tool_args", raw.get("tool_input", {}))
    try:
        return msgspec.json.decode(given, type=Raw) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return given  # a patch
