"""Every command, MCP tool and API call, on a small and a large store."""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator

import synthetic
from bench import KIBITZER, User, print_table

REPORTS = ["savings", "tool_use", "errors", "timeline", "weeks", "overview", "suggestions", "sessions"]
REPEATED = [
    "--help", "doctor", "mode", "lessons list", "patterns list", "import ../transcripts", "audit", "sql count.sql",
    "report", "report --by week", *(f"report {name}" for name in REPORTS),
]  # fmt: skip
ONCE = [
    "audit --since 2000-01-01", "report --html page.html", "ratchet", "projects list",
    "patterns test known_fix", "replay ../transcripts/synthetic-000001.jsonl", "backtest one_edit_per_turn", "backtest",
    "export exported", "report --from exported", "forget -y --session synthetic-000002", "mute known_fix",
    "runner stop", "uninstall",
]  # fmt: skip
VIEWS = [
    "", "projects", "sessions", "sessions?search=pytest", "session?session=api", "patterns", "advice", "errors",
    "lessons",
]  # fmt: skip
OWN_PATTERN = '-- due = "push"\n-- message = "x"\nFROM recent_tool_calls(5) WHERE contains(command, \'--force\')'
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


def _site(user: User) -> Iterator[Result]:
    command = [KIBITZER, "ui", "--no-open"]
    with subprocess.Popen(command, cwd=user.project, env=user.env, text=True, stdout=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().strip()
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with browser.open(url) as response:
                root, _, token = response.url.partition("?")
            for view in VIEWS:
                seconds = []
                for _ in range(3):
                    started = time.perf_counter()
                    browser.open(f"{root}{view}{'&' if '?' in view else '?'}{token}").read()
                    seconds.append(time.perf_counter() - started)
                yield f"`ui`: /{view}", statistics.median(seconds), None
        finally:
            server.terminate()


def _first_reports(user: User) -> Iterator[Result]:
    pattern = user.state / "patterns" / "own.sql"
    pattern.parent.mkdir()
    changes = {
        "the first time": lambda: None,
        "after a new session": lambda: user.observe(synthetic.hook_events(4, user.project, 4, "new", "claude-opus-5")),
        "after a changed pattern": lambda: pattern.write_text(OWN_PATTERN),
    }
    for when, change in changes.items():
        change()
        run = user.run("report")
        yield f"`report`, {when}", run.seconds, run.peak_mb


def _everything(user: User) -> Iterator[Result]:
    (user.project / "count.sql").write_text("SELECT tool_name, count(*) FROM tool_calls GROUP BY ALL")
    user.run("init", "--lessons")
    yield from _api(user)
    yield from _mcp(user)
    yield from _first_reports(user)
    yield from _commands(user, REPEATED, 3)
    yield from _site(user)
    yield from _commands(user, ONCE, 1)


def measure(small: User, large: User) -> None:
    sizes = [f"{user.count('tool_calls'):,} calls, ms" for user in (small, large)]
    rows: list[list[object]] = []
    for (what, few, few_mb), (_, many, many_mb) in zip(list(_everything(small)), _everything(large), strict=True):
        memory = f"{few_mb:.0f}, {many_mb:.0f}" if few_mb else ""
        rows.append([what, _ms(few), _ms(many), f"{many / few:.1f}", memory])
    print_table("Commands", ["", *sizes, "Ratio", "Peak MB"], rows)


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.02 else 0}f}"
