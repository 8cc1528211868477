"""Reading what a host sent or wrote, whose fields may be missing or of any type."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from kibitzer.sources.redact import well_formed

Raw = dict[str, Any]
Environment = Mapping[str, str]
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAUSIBLE_YEARS = range(1971, 3000)


def user_home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def text(raw: Mapping[str, Any], key: str, limit: int = 200) -> str | None:
    value = raw.get(key)
    return well_formed(value[:limit]) if isinstance(value, str) and value else None


def first_value(start: bytes, key: str) -> str | None:
    """The first id or name under a key, in JSON that may be cut short."""
    found = re.search(rb'"%b"\s*:\s*"([^"\\]{1,200})"' % key.encode(), start)
    return found[1].decode(errors="replace") if found else None


def count(raw: Mapping[str, Any], key: str) -> int:
    try:
        return msgspec.convert(raw.get(key) or 0, int, strict=False)
    except ValueError:
        return 0


def parse_time(timestamp: object) -> datetime | None:
    """From ISO 8601, or from milliseconds since 1970."""
    try:
        if isinstance(timestamp, str):
            at = datetime.fromisoformat(timestamp.strip().upper())
        elif isinstance(timestamp, int | float):
            at = EPOCH + timedelta(milliseconds=timestamp)
        else:
            return None
    except (ValueError, OverflowError):
        return None
    if at.year not in _PLAUSIBLE_YEARS:
        return None
    if at.tzinfo is UTC:
        return at
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def tables(given: object) -> list[Raw]:
    """The tables in a list; none if it is no list."""
    return [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []


def renamed(table: Mapping[str, Any], names: Mapping[str, str]) -> Raw:
    return {names.get(key, key): value for key, value in table.items()}


def lookup(document: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """The table under some keys; empty if anything else is there."""
    table: Any = document
    for key in keys:
        table = table.get(key)
        if not isinstance(table, dict):
            return {}
    return dict(table)
