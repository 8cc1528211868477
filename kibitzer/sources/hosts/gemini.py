"""Gemini CLI."""

import shutil
import subprocess
from functools import lru_cache
from pathlib import Path

from kibitzer.sources import events, lines
from kibitzer.sources.events import Event
from kibitzer.sources.hosts.base import Arrival, Host, ServerTable, identify
from kibitzer.sources.raw import Environment, Raw, lookup, text, user_home
from kibitzer.sources.transcripts import gemini
from kibitzer.sources.trim import response_text, trim_call

COMMON_NAMES = {
    "AfterTool": events.CALL,
    "BeforeAgent": events.PROMPT,
    "AfterAgent": events.STOP,
    "BeforeTool": events.ANNOUNCEMENT,
    "BeforeModel": "BeforeModel",
    "PreCompress": "PreCompress",
}


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    timeout = 10_000
    after_init = "Gemini CLI runs a project's hooks only in a folder that you have trusted there."

    def event(self, raw: Raw, arrival: Arrival) -> Event:
        event = self.common_event(raw, arrival, COMMON_NAMES.get(str(raw.get("hook_event_name"))))
        payload = event.payload
        payload.batched = False
        payload.model = payload.model or text(lookup(raw, ("llm_request",)), "model")
        if "tool_name" not in raw:
            return event

        identify(payload, raw, event.event_id)
        payload.tool_name = gemini.common_tool_name(payload.tool_name)
        error = lookup(raw, ("tool_response", "error"))
        given = error.get("message") or lookup(raw, ("tool_response",)).get("llmContent")
        response, failed = gemini.plain_result(payload.tool_name, response_text(given))
        payload.is_error = failed or bool(error)
        # Gemini CLI drops the context of a hook whose tool failed; what is due waits for the next call.
        payload.mute = bool(error)
        if payload.is_error and event.event_name == events.CALL:
            event.event_name = events.FAILURE
        trim_call(payload, raw.get("tool_input", {}), response)
        # A response is in the transcript before its calls run.
        responses = lines.last_records(raw.get("transcript_path"), b'"gemini"')
        response_line = next((line for line in responses if text(line, "model")), {})
        payload.model = payload.model or text(response_line, "model")
        if "" < (text(response_line, "timestamp") or "") <= (text(raw, "timestamp") or ""):
            payload.message_id = text(response_line, "id")
        return event

    def is_headless(self, transcript: str | None, environment: Environment, pid: str) -> bool:
        return pid.isdecimal() and _runs_headless(pid)

    def continuation(self, text: str) -> Raw:
        return {"decision": "deny", "reason": text}

    def folder(self, environment: Environment) -> Path:
        return Path(environment.get("GEMINI_CLI_HOME") or user_home(environment)) / ".gemini"

    def hooks_file(self, root: Path | None, environment: Environment) -> Path:
        return (root / ".gemini" if root else self.folder(environment)) / "settings.json"

    def hook_events(self, per_call: bool) -> dict[str, str | None]:
        return dict.fromkeys(["AfterTool", "BeforeAgent", "AfterAgent", events.SESSION_START, events.SESSION_END])

    def server_tables(self, root: Path, environment: Environment) -> list[ServerTable]:
        return [ServerTable(self.hooks_file(scope, environment), ("mcpServers",)) for scope in (root, None)]


@lru_cache(maxsize=50)
def _runs_headless(pid: str) -> bool:
    """Gemini CLI tells a hook nothing of this, so its command line is the only sign."""
    if not shutil.which("ps"):
        return False
    shown = subprocess.run(["ps", "-ww", "-o", "tty=", "-o", "args=", "-p", pid], capture_output=True, timeout=1)
    terminal, *words = shown.stdout.split() or [b""]
    is_gemini = any(word.rpartition(b"/")[2] in (b"gemini", b"gemini.js") for word in words[:5])
    return is_gemini and (terminal.startswith(b"?") or b"-p" in words or b"--prompt" in words)
