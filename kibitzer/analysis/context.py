"""A suggestion among the calls around it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from kibitzer.bundle import sql, sql_with
from kibitzer.derive.rows import thread_key
from kibitzer.tables import Connection, fetch


def calls_around(
    store: Connection, findings: Sequence[Mapping[str, Any]], reach: int, width: int | None = 160
) -> list[list[dict[str, Any]]]:
    """Text is cut to `width`. Whoever masks it needs it whole."""
    places = [
        {
            "number": number,
            "thread": thread_key(row["session_id"], row["agent_id"]),
            "sequence_number": row["sequence_number"],
        }
        for number, row in enumerate(findings)
    ]
    nearby = store.execute(sql("store/calls_around"), {"places": json.dumps(places), "reach": reach}).fetchall()
    keys = ", ".join(str(key) for _, key, _ in nearby) or "NULL"
    calls = {call.pop("call_key"): call for call in fetch(store, sql_with("store/calls_by_key", keys=keys))}
    around: list[list[dict[str, Any]]] = [[] for _ in findings]
    for number, key, is_anchor in nearby:
        if call := calls.get(key):
            cut = {name: call[name] and call[name][:width] for name in ("subject", "error")}
            around[number].append(call | cut | {"is_anchor": is_anchor})
    return around
