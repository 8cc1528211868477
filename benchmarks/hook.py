"""The command that `init` registers, beside the two hooks of PyPI's `kibitzer` 0.9.0, on one stream.

The conditions take turns event by event, so that a noisy moment falls on all of them alike.
"""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import synthetic
from bench import User, mean_ms, p99_ms, peer, print_table

CALLS = 600
LONG_SESSION_CALLS = 5000
PEER_EVERY = 5  # it is slow, and its cost hardly varies
MODEL = "claude-sonnet-5"
PLAIN, PER_CALL, LESSONS = "empty store", "--per-call", "--lessons"
LONG, TOOLS, LARGE = "from call 5,000 of a session", "Fledgling, blq and jetsam present", "a million calls stored"
WHOLE_THREAD = "the same, with a whole-thread pattern due at every edit"
_WHOLE_THREAD_PATTERN = """-- due = "edit"
-- message = "never"
SELECT count(*) FROM thread_calls() WHERE did(actions, 'test') HAVING count(*) < 0"""


def _send(user: User, command: str, event: dict[str, Any]) -> float:
    return user.time(command, json.dumps(event).encode()).seconds


def _peer_seconds(user: User, python: Path, event: dict[str, Any], call: dict[str, Any]) -> float:
    common = {name: event[name] for name in ("session_id", "cwd")} | call
    return sum(
        _send(user, f"{python} -m kibitzer.hooks.{module}", common | {"hook_event_name": name})
        for module, name in (("pre_tool_use", "PreToolUse"), ("post_tool_use", "PostToolUse"))
    )


def _add_outside_tools(user: User) -> None:
    user.env["PATH"] += "".join(f":{peer(name)}" for name in ("blq-cli==1.2.2", "jetsam-mcp==1.2.1"))
    servers = {name: {"command": name} for name in ("fledgling", "blq_mcp", "jetsam")}
    (user.project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    user.time("git init -q && blq init && blq commands register test true && blq run test")


def _as_sent(condition: str, event: dict[str, Any]) -> list[dict[str, Any]]:
    if condition in (LONG, WHOLE_THREAD):
        return [] if event["hook_event_name"].startswith("Session") else [event | {"session_id": "long"}]
    if condition == PER_CALL and "tool_calls" in event:
        common = {name: value for name, value in event.items() if name != "tool_calls"}
        common["hook_event_name"] = "PostToolUse"
        return [common | call for call in event["tool_calls"] if not call["tool_response"].startswith("Exit code")]
    return [event]


def _warmed_up(condition: str, user: User) -> str:
    """Returns the user's hook command."""
    command = user.hook_command(*[condition] * condition.startswith("--"))
    if condition == WHOLE_THREAD:
        (user.state / "patterns").mkdir()
        (user.state / "patterns" / "whole_thread.sql").write_text(_WHOLE_THREAD_PATTERN)
    if condition in (LONG, WHOLE_THREAD):
        user.observe(synthetic.hook_events(1, user.project, LONG_SESSION_CALLS, "long", MODEL)[:-1])
    for event in synthetic.hook_events(1, user.project, 30, "warm", MODEL)[:-1]:
        _send(user, command, event)
    return command


def measure(folder: Path, large: User) -> None:
    python, rival = peer("kibitzer==0.9.0") / "python", User(folder / "hook-peer")
    rival.time([str(python.with_name("kibitzer")), "init"])
    users = {
        name: User(folder / f"hook-{n}") for n, name in enumerate((PLAIN, PER_CALL, LESSONS, TOOLS, LONG, WHOLE_THREAD))
    }
    users[LARGE] = large
    _add_outside_tools(users[TOOLS])
    commands = {name: _warmed_up(name, user) for name, user in users.items()}
    stored_before = {name: user.count("tool_calls") for name, user in users.items()}

    peer_seconds: list[float] = []
    seconds: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in users}
    for number in range(5):
        streams = {
            name: synthetic.hook_events(100 + number, user.project, CALLS // 5, f"timed-{number}", MODEL)
            for name, user in (users | {"peer": rival}).items()
        }
        for index, event in enumerate(streams.pop("peer")):
            calls: Any = event.get("tool_calls", [])
            if index % PEER_EVERY == 0:
                peer_seconds += [_peer_seconds(rival, python, event, call) for call in calls]
            for name, stream in streams.items():
                for own in _as_sent(name, stream[index]):
                    seconds[name][own["hook_event_name"]].append(_send(users[name], commands[name], own))
                    # A model, and a person typing the first prompt, take far longer.
                    time.sleep(0.3 if own["hook_event_name"] == "SessionStart" else 0.005)

    assert (rival.project / ".kibitzer" / "state.json").exists(), "the peer's hooks did nothing"
    peer_ms = mean_ms(peer_seconds)
    rows: list[list[object]] = [["`kibitzer` 0.9.0", f"{peer_ms:.1f}", "1", f"{p99_ms(peer_seconds):.0f}", ""]]
    for name, user in users.items():
        assert user.count("tool_calls") - stored_before[name] == CALLS, f"{name}: events were lost"
        assert user.count("pattern_runs WHERE NOT failed") > CALLS / 10, f"{name}: patterns did not run"
        hooks = [each for of_event in seconds[name].values() for each in of_event]
        per_call = 1000 * sum(hooks) / CALLS
        figures = f"{per_call:.1f} {per_call / peer_ms:.3f} {p99_ms(hooks):.0f} {user.runner_peak_mb():.0f}"
        rows.append([name, *figures.split()])
    print_table("The hook", ["Condition", "ms per call", "Ratio to the peer", "p99 of a hook, ms", "Runner, MB"], rows)
    rows = [
        [event, *(f"{mean_ms(seconds[name][event]):.1f}" for name in (PLAIN, LESSONS, LARGE))]
        for event in seconds[PLAIN]
    ]
    print_table("Each event", ["Event", "Mean, ms", "With lessons", "A million calls stored"], rows)
    for user in (rival, *(user for user in users.values() if user is not large)):
        user.close()
