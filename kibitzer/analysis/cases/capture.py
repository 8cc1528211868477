"""A wrong suggestion as a case in which the pattern must stay silent."""

import json
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from kibitzer import files, tables
from kibitzer.analysis.backtest import Backtest
from kibitzer.analysis.cases.file import own_case_file
from kibitzer.analysis.cases.script import ROOT
from kibitzer.bundle import sql
from kibitzer.config.settings import family
from kibitzer.derive.merge import in_order
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.events import Workspace
from kibitzer.store.derive import stored_events
from kibitzer.store.scope import Scope
from kibitzer.store.sync import current_store
from kibitzer.tables import Connection

Row = dict[str, Any]
_FACTS = ("input_hash", "response_hash", "tool_response", "change", "disk")


def capture(home: Home, setup: Setup, pattern: Pattern, session: str, at_call: int | None) -> Path:
    """Returns the file that the case was added to."""
    with current_store(home) as store:
        session_id = Scope(session=session).session_id(store) or ""
        given = "FROM findings WHERE session_id = ? AND suggestion_type = ? ORDER BY suggested_at"
        findings = tables.fetch(store, given, [session_id, pattern.id])
    with Backtest(home, f"session_id = {tables.literal(session_id)}") as backtest:
        findings += backtest.run(lambda *_: setup.trying([pattern], {}))
    finding = next((row for row in findings if at_call in (None, row["sequence_number"])), None)
    if not finding:
        raise KibitzerError(
            f"{pattern.id} does not speak there; `kibitzer backtest {pattern.id} --hits` lists where it does"
        )
    with current_store(home) as store:
        case = _case(store, finding)
    rule = setup.rule(pattern, finding["model"])
    case["frequency"] = setup.settings.frequency(finding["model"])
    case["params"] = {
        name: value
        for name, value in rule.params.items()
        if value != pattern.params_for(family(finding["model"]))[name]
    }

    path = own_case_file(home, pattern)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or case["name"] not in path.read_text(encoding="utf-8", errors="replace"):
        files.append(path, _as_toml(case).encode())
    return path


def _case(store: Connection, finding: Row) -> Row:
    session_id, agent_id = finding["session_id"], finding["agent_id"]
    calls = tables.fetch(
        store,
        "FROM tool_calls WHERE session_id = ? AND agent_id IS NOT DISTINCT FROM ? "
        "AND sequence_number <= ? ORDER BY sequence_number",
        [session_id, agent_id, finding["sequence_number"]],
    )
    events = in_order(stored_events(store, [session_id])[session_id])
    recorded = {
        call.tool_use_id: call
        for event in reversed(events)
        if event.agent_id == agent_id
        for call in event.payload.calls
        if not event.payload.batched or event.payload.tool_calls
    }
    earlier = [event.payload for event in events if event.received_at <= calls[-1]["called_at"].replace(tzinfo=UTC)]
    workspace = next((payload.workspace for payload in reversed(earlier) if payload.workspace), Workspace())
    history = store.execute(sql("history/known_to_session"), {"session": session_id}).fetchall()
    case = {
        "name": f"wrong in session {session_id[:8]} at call {finding['sequence_number']}",
        "model": finding["model"] or "unknown",
        "agent_type": agent_id and "general-purpose",
        "permission_mode": calls[-1]["permission_mode"],
        "workspace": msgspec.to_builtins(msgspec.structs.replace(workspace, default_mode=None, outside_check_at=None)),
        "history": {table: json.loads(rows) for table, rows in history if rows},
        "calls": list(_steps(calls, {key: msgspec.to_builtins(call) for key, call in recorded.items()})),
    }
    text = json.dumps(case)
    for root in sorted(
        {payload.root for payload in earlier if payload.root and len(payload.root) > 1}, key=len, reverse=True
    ):
        text = text.replace(json.dumps(root)[1:-1], ROOT)
    return dict(json.loads(text))


def _steps(calls: list[Row], recorded: dict[str, Row]) -> Iterator[Row]:
    before: Row = {"prompt_number": 0, "prompt": None, "mode": "free", "turn_number": 0}
    for call in calls:
        if (call["prompt_number"], call["prompt"]) != (before["prompt_number"], before["prompt"]):
            yield {"prompt": call["prompt"] or ""}
        if call["mode"] != before["mode"]:
            yield {"mode": call["mode"]}
        facts = {name: value for name, value in recorded.get(call["tool_use_id"], {}).items() if name in _FACTS}
        yield {
            "tool": call["tool_name"],
            "input": json.loads(call["arguments"]),
            "error": None if call["outcome"] == "ok" else call["output"] or "failed",
            "seconds": call["duration_ms"] and call["duration_ms"] / 1000,
            "parallel": call["turn_number"] == before["turn_number"] or None,
            "folder": call["folder"],
            "facts": facts
            if call["outcome"] == "ok"
            else {name: facts[name] for name in facts if name != "tool_response"},
        }
        before = call


def _as_toml(case: Row) -> str:
    lines = [f"{key} = {_inline(value)}" for key, value in case.items() if value and key != "calls"]
    return "\n".join(
        ["", "[[case]]", *lines, "calls = [", *(f"    {_inline(step)}," for step in case["calls"]), "]", ""]
    )


def _inline(value: Any) -> str:
    """TOML has no null, so those entries are left out."""
    if isinstance(value, dict):
        entries = (
            f"{tomlkit.key(key).as_string()} = {_inline(item)}" for key, item in value.items() if item is not None
        )
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list):
        return f"[{', '.join(_inline(item) for item in value if item is not None)}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
