"""The hosts by name, and by the look of what they wrote."""

import json
import re
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.hook.client import MAX_EVENT_BYTES
from kibitzer.hosts.base import Environment, Host, Raw
from kibitzer.hosts.claude import Claude
from kibitzer.hosts.codex import Codex
from kibitzer.hosts.documents import lookup, read_document
from kibitzer.hosts.gemini import COMMON_NAMES, Gemini

HOSTS: dict[str, Host] = {host.name: host for host in (Claude(), Codex(), Gemini())}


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


def host_of_payload(raw: Raw) -> Host:
    transcript = str(raw.get("transcript_path"))
    if str(raw.get("hook_event_name")) in COMMON_NAMES or "/.gemini/" in transcript:
        return HOSTS["gemini"]
    return HOSTS["codex" if "turn_id" in raw or "/rollout-" in transcript else "claude"]


def host_of_transcript(path: Path) -> Host | None:
    with path.open("rb") as file:
        start = file.read(2000)
    if re.search(rb'"projectHash"\s*:', start):
        return HOSTS["gemini"]
    if path.suffix.lower() == ".json":
        return None
    is_rollout = re.search(rb'"type"\s*:\s*"(?:session_meta|response_item|event_msg)"', start)
    return HOSTS["codex" if is_rollout or path.name.startswith("rollout-") else "claude"]


def configured_servers(host: Host, root: Path, environment: Environment) -> list[str]:
    """The names of the MCP servers on offer, and of the programs behind them."""
    disabled = host.disabled_servers(root, environment)
    names = []
    for table in host.server_tables(root, environment):
        servers = lookup(read_document(table.path), table.keys)
        for name in servers:
            server = lookup(servers, (name,))
            if name not in disabled and server.get("enabled") is not False and server.get("disabled") is not True:
                names += [name.lower(), Path(str(server.get("command") or name)).name.lower()]
    return names
