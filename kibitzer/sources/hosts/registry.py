"""The hosts by name, and by the look of what they wrote."""

import json
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.hook.client import MAX_EVENT_BYTES
from kibitzer.sources.documents import read_document
from kibitzer.sources.hosts.base import Host
from kibitzer.sources.hosts.claude import Claude
from kibitzer.sources.hosts.codex import Codex
from kibitzer.sources.hosts.gemini import COMMON_NAMES, Gemini
from kibitzer.sources.raw import Environment, Raw, lookup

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
