"""The hosts by name, and by the look of what they wrote."""

import json
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.hook.client import MAX_EVENT_BYTES
from kibitzer.sources.hosts.base import Host
from kibitzer.sources.hosts.claude import Claude
from kibitzer.sources.hosts.codex import Codex
from kibitzer.sources.hosts.copilot import Copilot, is_from_copilot
from kibitzer.sources.hosts.facts import Folders, HostSettings
from kibitzer.sources.hosts.gemini import Gemini
from kibitzer.sources.paths import with_slashes
from kibitzer.sources.raw import Environment, Raw

HOSTS: dict[str, Host] = {host.name: host for host in (Claude(), Codex(), Gemini(), Copilot())}


def parse_payload(body: bytes) -> Raw:
    """The messages quote none of the input, which has not been redacted yet."""
    if len(body) > MAX_EVENT_BYTES:
        raise KibitzerError(f"an event over the limit of {MAX_EVENT_BYTES // 1_000_000} MB was not stored")
    try:
        raw = json.loads(body.decode("utf-8-sig", errors="replace"), parse_constant=str)
    except (ValueError, RecursionError):
        raw = None
    if not isinstance(raw, dict):
        raise KibitzerError(f"the hook's input ({len(body)} bytes) was not a JSON object")
    return raw


def host_of_payload(raw: Raw, wired_for: str | None) -> Host | None:
    """None for what Cursor and Copilot CLI send to hooks that were registered for Claude Code."""
    if "cursor_version" in raw or "workspace_roots" in raw:
        return None
    if wired_for not in (None, "claude"):
        return HOSTS[wired_for]
    if is_from_copilot(raw):
        return HOSTS["copilot"] if not wired_for and "session_id" not in raw else None
    if wired_for:
        return HOSTS[wired_for]
    transcript = with_slashes(str(raw.get("transcript_path")))
    if str(raw.get("hook_event_name")) in HOSTS["gemini"].facts.common_events or "/.gemini/" in transcript:
        return HOSTS["gemini"]
    return HOSTS["codex" if "turn_id" in raw or "/rollout-" in transcript else "claude"]


def configured_servers(host: Host, root: Path, environment: Environment, cwd: Path | None = None) -> dict[str, str]:
    return HostSettings(host.facts, Folders.around(root, cwd), environment).servers()
