"""Claude Code."""

import json
from pathlib import Path

from kibitzer.sources import events, lines
from kibitzer.sources.documents import read_document
from kibitzer.sources.events import Call, Event
from kibitzer.sources.hosts.base import Arrival, Host, ServerTable, identify
from kibitzer.sources.outcomes import proves_failure
from kibitzer.sources.raw import Environment, Raw, lookup, text, user_home
from kibitzer.sources.trim import response_text, trim_call

MAX_BATCH_CALLS = 1000


class Claude(Host):
    name = "claude"
    title = "Claude Code"

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        if event.event_name == events.BATCH:
            given = raw.get("tool_calls")
            for number, each in enumerate(given[:MAX_BATCH_CALLS] if isinstance(given, list) else []):
                if isinstance(each, dict):
                    payload.tool_calls.append(_batched_call(each, f"{event.event_id}-{number}"))
        elif "tool_name" in raw:
            identify(payload, raw, event.event_id)
            response = _response(raw)
            payload.is_error = event.event_name == events.FAILURE or response.startswith("<tool_use_error>")
            payload.is_interrupt = raw.get("is_interrupt") is True
            trim_call(payload, raw.get("tool_input", {}), response)
        if payload.calls and not payload.model:
            payload.model = _transcript_model(raw, event.agent_id)
        payload.model = payload.model or (text(raw, "to_model") if event.event_name == "PostModelSwitch" else None)
        return event

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        attended = environment.get("CLAUDE_CODE_SESSION_ATTENDED")
        return attended == "0" if attended else environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")

    def folder(self, environment: Environment) -> Path:
        return Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment) / ".claude").expanduser()

    def hooks_file(self, root: Path | None, environment: Environment) -> Path:
        return root / ".claude" / "settings.local.json" if root else self.folder(environment) / "settings.json"

    def hook_events(self, per_call: bool) -> dict[str, str | None]:
        return dict.fromkeys([
            events.CALL if per_call else events.BATCH, events.FAILURE, events.PROMPT, events.STOP, events.SESSION_START,
            events.SESSION_END, events.BEFORE_COMPACTION, events.SUBAGENT_START, events.SUBAGENT_STOP,
        ])  # fmt: skip

    def server_tables(self, root: Path, environment: Environment) -> list[ServerTable]:
        state = self._state_file(environment)
        return [
            ServerTable(root / ".mcp.json", ("mcpServers",)),
            ServerTable(state, ("mcpServers",)),
            ServerTable(state, ("projects", root.as_posix(), "mcpServers")),
        ]

    def disabled_servers(self, root: Path, environment: Environment) -> list[str]:
        settings = [
            self.hooks_file(None, environment),
            root / ".claude/settings.json",
            self.hooks_file(root, {}),
        ]
        tables = [read_document(path) for path in settings]
        tables.append(lookup(read_document(self._state_file(environment)), ("projects", root.as_posix())))
        lists = [table.get(key) for table in tables for key in ("disabledMcpjsonServers", "disabledMcpServers")]
        return [name for names in lists if isinstance(names, list) for name in names]

    def _state_file(self, environment: Environment) -> Path:
        return Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment)) / ".claude.json"


def _batched_call(raw: Raw, spare_id: str) -> Call:
    call = Call()
    identify(call, raw, spare_id)
    response = _response(raw)
    call.is_error = proves_failure(response)
    return trim_call(call, raw.get("tool_input", {}), response)


def _response(raw: Raw) -> str:
    response = raw.get("error") or raw.get("tool_response")
    if not isinstance(response, dict):
        return response_text(response)
    if "stdout" in response:
        return "\n".join(str(response[key]) for key in ("stdout", "stderr") if response.get(key))
    # An edit's response holds the whole file, and a duration would make equal results differ.
    unwanted = ("originalFile", "original_file", "updated_file", "durationMs")
    return json.dumps({key: value for key, value in response.items() if key not in unwanted})


def _transcript_model(raw: Raw, agent_id: str | None) -> str | None:
    """Clients before 2.1.358 name the model only there."""
    path = text(raw, "transcript_path", 4000)
    if path and agent_id:
        path = f"{path.removesuffix('.jsonl')}/subagents/agent-{agent_id}.jsonl"
    for line in lines.last_records(path, b'"assistant"'):
        if line.get("type") == "assistant" and bool(line.get("isSidechain")) == bool(agent_id):
            name = text(lookup(line, ("message",)), "model")
            if name != "<synthetic>":
                return name
    return None
