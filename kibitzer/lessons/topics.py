"""Topics and their signals, as a table."""

import tomllib
from functools import cache
from typing import Any

from kibitzer import tables
from kibitzer.bundle import SQL, sql
from kibitzer.config.settings import Settings
from kibitzer.tables import Connection


@cache
def _built_in() -> dict[str, Any]:
    return tomllib.loads((SQL / "lessons" / "topics.toml").read_text(encoding="utf-8"))


def signals(settings: Settings) -> list[dict[str, str]]:
    return [
        {"topic": topic, "kind": kind, "signal": signal}
        for table in (_built_in()["topics"], settings["topics"])
        for topic, kinds in table.items()
        for kind, listed in kinds.items()
        for signal in listed
    ]


def names(settings: Settings) -> set[str]:
    """The topics that work can touch."""
    return {signal["topic"] for signal in signals(settings)}


def load_signals(connection: Connection, settings: Settings) -> None:
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE signals (topic VARCHAR, kind VARCHAR, signal VARCHAR);" + sql("lessons/macros")
    )
    tables.insert(connection, "signals", signals(settings))
