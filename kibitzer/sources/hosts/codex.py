"""Codex."""

from pathlib import Path

from kibitzer.sources import events, lines, patches
from kibitzer.sources.events import Event
from kibitzer.sources.hosts.base import Arrival, Host, ServerTable, identify
from kibitzer.sources.outcomes import NOT_APPLIED
from kibitzer.sources.raw import Environment, Raw, lookup, user_home
from kibitzer.sources.transcripts import codex
from kibitzer.sources.trim import response_text, trim_call


class Codex(Host):
    name = "codex"
    title = "Codex"
    after_init = "Codex skips hooks, silently, until you trust them: start `codex`, run /hooks and approve them."

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival)
        payload = event.payload
        payload.batched = False
        if "tool_name" not in raw:
            return event

        identify(payload, raw, event.event_id)
        if turn := codex.turn_under_way(raw.get("transcript_path")):
            payload.message_id = f"{event.session_id}/{turn}"
        arguments = raw.get("tool_input", {})
        response = response_text(raw.get("tool_response"))
        if payload.tool_name == "apply_patch":
            patch = str(lookup(raw, ("tool_input",)).get("command", ""))
            arguments = patches.as_edit(patch)
            # A patch that fails sends nothing after this event, so this is the time to notice.
            payload.silent_if_failed = event.event_name == events.ANNOUNCEMENT
            if payload.silent_if_failed and patches.is_sure_to_fail(patch, payload.cwd or ""):
                payload.is_error, response = True, NOT_APPLIED
        elif event.event_name == events.CALL and (code := _exit_code(raw, payload.tool_use_id)):
            payload.is_error, response = True, codex.failure_text(code, response)
        trim_call(payload, arguments, response)
        return event

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        return bool(transcript and codex.is_of_a_headless_run(Path(transcript)))

    def folder(self, environment: Environment) -> Path:
        return Path(environment.get("CODEX_HOME") or user_home(environment) / ".codex")

    def hooks_file(self, root: Path | None, environment: Environment) -> Path:
        return (root / ".codex" if root else self.folder(environment)) / "hooks.json"

    def hook_events(self, per_call: bool) -> dict[str, str | None]:
        names = [events.CALL, events.PROMPT, events.STOP, events.SESSION_START, events.SESSION_END]
        return {events.ANNOUNCEMENT: "apply_patch", **dict.fromkeys(names)}

    def server_tables(self, root: Path, environment: Environment) -> list[ServerTable]:
        folders = (root / ".codex", self.folder(environment))
        return [ServerTable(folder / "config.toml", ("mcp_servers",)) for folder in folders]


def _exit_code(raw: Raw, call_id: str) -> int | None:
    """The hook's payload has none; the transcript does."""
    for line in lines.last_records(raw.get("transcript_path"), call_id.encode()):
        if (code := codex.exit_code_of(lookup(line, ("payload",)), call_id)) is not None:
            return code
    return None
