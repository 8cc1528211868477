"""The command that `init` registers, beside the two hooks of PyPI's `kibitzer` 0.9.0, on one stream.

The conditions take turns event by event, so that a noisy moment falls on all of them alike.
"""

import json
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import synthetic
from bench import User, mean_ms, p99_ms, peer, print_table

CALLS = 1000
LONG_SESSION_CALLS = 5000
PEER_EVERY = 5  # it is slow, and its cost hardly varies
MODEL = "claude-sonnet-5"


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


def measure(folder: Path, large: User) -> None:
    python = peer("kibitzer==0.9.0") / "python"
    names = ("empty store", "--per-call", "from call 5,000 of a session", "Fledgling, blq and jetsam present")
    users = {name: User(folder / f"hook-{number}") for number, name in enumerate(names)} | {
        "a million calls stored": large
    }
    rival = User(folder / "hook-peer")
    subprocess.run(
        [python.with_name("kibitzer"), "init"],
        cwd=rival.project,
        env=rival.env,
        check=True,
        capture_output=True,
    )
    _add_outside_tools(users[names[3]])
    commands = {name: user.hook_command(*["--per-call"] * (name == "--per-call")) for name, user in users.items()}
    for name, user in users.items():
        warm_up = LONG_SESSION_CALLS if name == names[2] else 30
        for event in synthetic.hook_events(1, user.project, warm_up, "long" if name == names[2] else "warm", MODEL)[
            :-1
        ]:
            _send(user, commands[name], event)
    stored_before = {name: user.count("tool_calls") for name, user in users.items()}

    seconds: dict[str, list[float]] = defaultdict(list)
    by_event: dict[str, list[float]] = defaultdict(list)
    for number in range(5):
        streams = {
            name: synthetic.hook_events(100 + number, user.project, CALLS // 5, f"timed-{number}", MODEL)
            for name, user in (users | {"peer": rival}).items()
        }
        for index, event in enumerate(streams.pop("peer")):
            calls: Any = event.get("tool_calls", [])
            if index % PEER_EVERY == 0:
                seconds["peer"] += [_peer_seconds(rival, python, event, call) for call in calls]
            for name, stream in streams.items():
                for own in _as_sent(name, stream[index], names):
                    seconds[name].append(_send(users[name], commands[name], own))
                    time.sleep(0.005)  # a model takes far longer
            by_event[str(event["hook_event_name"])] += seconds[names[0]][-1:]

    assert (rival.project / ".kibitzer" / "state.json").exists(), "the peer's hooks did nothing"
    peer_ms = mean_ms(seconds["peer"])
    rows: list[list[object]] = [["`kibitzer` 0.9.0", f"{peer_ms:.1f}", "1", f"{p99_ms(seconds['peer']):.0f}", ""]]
    for name, user in users.items():
        assert user.count("tool_calls") - stored_before[name] == CALLS, f"{name}: events were lost"
        assert user.count("pattern_runs WHERE NOT failed") > CALLS / 10, f"{name}: patterns did not run"
        per_call = 1000 * sum(seconds[name]) / CALLS
        rows.append(
            [
                name,
                f"{per_call:.1f}",
                f"{per_call / peer_ms:.3f}",
                f"{p99_ms(seconds[name]):.0f}",
                f"{user.runner_peak_mb():.0f}",
            ]
        )
    print_table("The hook", ["Condition", "ms per call", "Ratio to the peer", "p99 of a hook, ms", "Runner, MB"], rows)
    print_table(
        "Each event",
        ["Event", "Mean, ms"],
        [[name, f"{mean_ms(each):.1f}"] for name, each in by_event.items()],
    )
    for user in (rival, *(user for user in users.values() if user is not large)):
        user.close()


def _as_sent(condition: str, event: dict[str, Any], names: tuple[str, ...]) -> list[dict[str, Any]]:
    if condition == names[2]:
        return [] if event["hook_event_name"].startswith("Session") else [event | {"session_id": "long"}]
    if condition == "--per-call" and "tool_calls" in event:
        common = {name: value for name, value in event.items() if name != "tool_calls"} | {
            "hook_event_name": "PostToolUse"
        }
        return [common | call for call in event["tool_calls"] if not call["tool_response"].startswith("Exit code")]
    return [event]
