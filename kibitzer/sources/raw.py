"""Reading what a host sent or wrote, whose fields may be missing or of any type."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kibitzer.sources.redact import well_formed

Raw = dict[str, Any]
Environment = Mapping[str, str]


def user_home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def text(raw: Mapping[str, Any], key: str, limit: int = 200) -> str | None:
    value = raw.get(key)
    return well_formed(value[:limit]) if isinstance(value, str) and value else None


def lookup(document: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """The table under some keys; empty if anything else is there."""
    table: Any = document
    for key in keys:
        table = table.get(key)
        if not isinstance(table, dict):
            return {}
    return dict(table)
