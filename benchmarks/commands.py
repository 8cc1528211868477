"""Every command, MCP tool and API call, on a small and a large store."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import synthetic
from bench import KIBITZER, User, print_table

REPORTS = ["tool_use", "unused_tools", "errors", "timeline", "cost", "weeks", "overview", "suggestions", "habits"]
REPEATED = [
    "--help", "init --lessons", "doctor", "mode", "import ../transcripts", "sql count.sql", "patterns list",
    "patterns show known_fix", "patterns test known_fix", "replay ../transcripts/synthetic-000001.jsonl",
    "backtest known_fix", "backtest edit_without_test", "backtest skipped_project_check", "backtest plain.sql",
    "report", "report --by week", *(f"report {name}" for name in REPORTS), "report --html page.html", "ratchet",
    "lessons list", "lessons why", "export exported", "report --from exported",
]  # fmt: skip
ONCE = ["lessons profile --refresh", "backtest", "forget -y --session synthetic-000002", "runner stop", "uninstall"]
API = """
import json, statistics, sys, time
from kibitzer.api import Coach, open_store
coach, seconds = Coach(), []
for event in json.load(sys.stdin):
    started = time.perf_counter()
    coach.observe(event)
    seconds.append(time.perf_counter() - started)
for _ in range(3):
    started = time.perf_counter()
    with open_store() as store:
        assert store.execute("SELECT count(*) FROM tool_calls WHERE session_id = 'api'").fetchone() == (300,)
print(json.dumps([statistics.fmean(seconds[20:]), time.perf_counter() - started]))
"""

Result = tuple[str, float, float | None]  # what, seconds, peak megabytes


def _commands(user: User, lines: list[str], times: int) -> Iterator[Result]:
    for line in lines:
        runs = [user.run(*line.split()) for _ in range(times)]
        yield f"`{line}`", statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs)


def _api(user: User) -> Iterator[Result]:
    events = synthetic.hook_events(3, user.project, 300, "api", "claude-sonnet-5")[:-1]
    run = user.time([sys.executable, "-c", API], json.dumps(events).encode())
    observe, opening = json.loads(run.output)
    yield "`Coach.observe`", observe, None
    yield "`open_store`", opening, run.peak_mb


def _mcp(user: User) -> Iterator[Result]:
    config = "[lessons]\nenabled = true\nmax_per_day = 999\nmin_gap_minutes = 0\n"
    (user.state / "config.toml").write_text(config)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([KIBITZER, "mcp"], cwd=user.project, env=user.env, text=True, **pipes) as server:

        def ask(method: str, **params: object) -> float:
            started = time.perf_counter()
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            result = json.loads(server.stdout.readline())["result"]
            assert not result.get("isError"), result
            return time.perf_counter() - started

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        yield "MCP start", ask("initialize", **hello), None
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
        tools = {
            "ChangeToolMode": {"mode": "implement"},
            "GetFeedback": {},
            "log_lesson": {"topic": "python", "title": "A title", "body": "A card."},
            "skip_lesson": {},
            "lesson_feedback": {"feedback": "know"},
        }
        for name, arguments in tools.items():
            yield (
                f"MCP `{name}`",
                statistics.median(ask("tools/call", name=name, arguments=arguments) for _ in range(15)),
                None,
            )
        yield (
            "MCP briefing",
            statistics.median(ask("resources/read", uri="kibitzer://briefing") for _ in range(15)),
            None,
        )


def _everything(user: User) -> Iterator[Result]:
    (user.project / "count.sql").write_text("SELECT tool_name, count(*) FROM tool_calls GROUP BY ALL")
    plain = '-- message = "x"\nSELECT 1 FROM recent_tool_calls(20) HAVING count(*) FILTER (failed) > 5'
    (user.project / "plain.sql").write_text(plain)
    user.run("init", "--lessons")
    yield from _api(user)
    yield from _mcp(user)
    first = user.run("report")
    yield "`report`, the first time", first.seconds, first.peak_mb
    yield from _commands(user, REPEATED, 3)
    assert (user.project / "page.html").stat().st_size < 2_000_000
    yield from _commands(user, ONCE, 1)


def measure(small: User, large: User, long_sessions: User) -> None:
    rows: list[list[object]] = []
    for (what, few, few_mb), (_, many, many_mb) in zip(list(_everything(small)), _everything(large), strict=True):
        memory = f"{few_mb:.0f}, {many_mb:.0f}" if few_mb else ""
        rows.append([what, _ms(few), _ms(many), f"{many / few:.1f}", memory])
    for what, seconds, megabytes in _commands(long_sessions, ["backtest"], 1):
        rows.append([f"{what}, sessions of 10,000 calls", "", _ms(seconds), "", f"{megabytes:.0f}"])
    print_table("Commands", ["", "10,000 calls, ms", "A million, ms", "Ratio", "Peak MB"], rows)


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.02 else 0}f}"
