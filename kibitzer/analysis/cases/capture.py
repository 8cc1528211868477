"""A wrong suggestion as a case in which the pattern must stay silent."""

import json
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from kibitzer import files, tables
from kibitzer.analysis.backtest import open_backtest
from kibitzer.analysis.cases.file import own_case_file
from kibitzer.analysis.cases.script import ROOT
from kibitzer.bundle import sql
from kibitzer.config.settings import family
from kibitzer.derive.merge import in_order
from kibitzer.derive.rows import thread_key
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.events import Workspace
from kibitzer.sources.outgoing import masked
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
        given = (
            "FROM findings WHERE session_id = ? AND suggestion_type = ? AND status <> 'deferred' ORDER BY suggested_at"
        )
        findings = tables.fetch(store, given, [session_id, pattern.id])
    with open_backtest(home, f"session_id = {tables.literal(session_id)}") as backtest:
        alone = setup.trying([pattern], {})
        findings += backtest.run(lambda *_: alone)
        recalled = backtest.memories()
    finding = next((row for row in findings if at_call in (None, row["sequence_number"])), None)
    if not finding:
        raise KibitzerError(
            f"{pattern.id} does not speak there; `kibitzer backtest {pattern.id} --hits` lists where it does"
        )
    with current_store(home) as store:
        case = _case(store, finding, recalled)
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


def _case(store: Connection, finding: Row, recalled: set[Memory]) -> Row:
    session_id, agent_id = finding["session_id"], finding["agent_id"]
    query = "FROM {} WHERE thread = ? AND {} <= ? ORDER BY {}"
    thread = thread_key(session_id, agent_id)
    calls, moments = (
        tables.fetch(store, query.format(table, number, number), [thread, finding[number]])
        for table, number in (("tool_calls", "sequence_number"), ("moments", "moment_number"))
    )
    events = in_order(stored_events(store, [session_id])[session_id])
    recorded = {
        call.tool_use_id: msgspec.to_builtins(call)
        for event in reversed(events)
        if event.agent_id == agent_id
        for call in event.payload.calls
        if not event.payload.batched or event.payload.tool_calls
    }
    earlier = [event.payload for event in events if event.received_at <= finding["suggested_at"].replace(tzinfo=UTC)]
    workspace = next((payload.workspace for payload in reversed(earlier) if payload.workspace), Workspace())
    case = {
        "name": f"wrong in session {session_id[:8]} at call {finding['sequence_number']}",
        "model": finding["model"] or "unknown",
        "host": finding["host"],
        "agent_type": agent_id and "general-purpose",
        "permission_mode": moments[-1]["permission_mode"] if moments else None,
        "workspace": msgspec.to_builtins(msgspec.structs.replace(workspace, default_mode=None, outside_check_at=None)),
        "history": {memory.id: _history(store, session_id, memory) for memory in recalled},
        "calls": list(_steps(calls, moments, recorded)),
    }
    text = json.dumps(case)
    roots = {payload.root for payload in earlier if payload.root and len(payload.root) > 1}
    for root in sorted(roots, key=len, reverse=True):
        text = text.replace(json.dumps(root)[1:-1], ROOT)
    shared = json.loads(text)
    return dict(shared | {key: _masked(shared[key]) for key in ("workspace", "history", "calls")})


def _history(store: Connection, session_id: str, memory: Memory) -> list[Row]:
    given = {"session": session_id, "digest": memory.digest, "sessions": memory.sessions}
    rows = store.execute(sql("store/known_to_session"), given).fetchall()
    return [
        json.loads(content) | {"session_id": str(sessions_ago), "learned_at": None} for sessions_ago, content in rows
    ]


def _masked(value: Any) -> Any:
    """A case is committed and shared, so it gets the test for what is passed on."""
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return masked(value) if isinstance(value, str) else value


def _steps(calls: list[Row], moments: list[Row], recorded: dict[str, Row]) -> Iterator[Row]:
    between_turns = [moment for moment in moments if moment["moment"] != "after_turn"]
    before: Row = {"mode": "free", "turn_number": 0, "git_branch": None}
    # A call comes before the moments that follow it.
    for row in sorted([*calls, *between_turns], key=lambda row: (row["sequence_number"], row.get("moment_number", 0))):
        if row["mode"] != before["mode"]:
            yield {"mode": row["mode"]}
        step = _between_turns(row) if "moment" in row else _call(row, recorded.get(row["tool_use_id"], {}))
        yield step | {
            "parallel": ("tool" in step and row["turn_number"] == before["turn_number"]) or None,
            "context_tokens": row["context_tokens"],
            "branch": row["git_branch"] if row["git_branch"] != before["git_branch"] else None,
        }
        before = row


def _between_turns(moment: Row) -> Row:
    if moment["moment"] == "stop":
        return {"stop": moment["last_reply"] or "", "background_jobs": moment["background_jobs"]}
    return {"start": moment["source"]} if moment["moment"] == "session_start" else {"prompt": moment["prompt"] or ""}


def _call(call: Row, recorded: Row) -> Row:
    is_ok = call["outcome"] == "ok"
    return {
        "tool": call["tool_name"],
        "input": json.loads(call["arguments"]),
        "error": None if is_ok else call["output"] or "failed",
        "seconds": call["duration_ms"] and call["duration_ms"] / 1000,
        "folder": call["folder"],
        "facts": {name: recorded[name] for name in _FACTS if name in recorded and (is_ok or name != "tool_response")},
    }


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
