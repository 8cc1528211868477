"""Seeded sessions with the mix of real ones: about a third shell, a fifth reads, a fifth edits, 4% errors."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

MODELS = ["claude-opus-5"] * 3 + ["claude-sonnet-5", "claude-haiku-5"]
MODULES = [
    f"{area}_{part}"
    for area in ("auth", "billing", "search", "mail")
    for part in ("api", "model", "jobs", "cache", "views")
]
PROMPTS = [
    "Fix the failing import job",
    "Add paging to the search API",
    "Why is billing slow?",
    "Review the mail changes",
]
NOT_FOUND = "<tool_use_error>String to replace not found in file.\nString: return total</tool_use_error>"


def source(module: str) -> str:
    body = "".join(f"def {module}_{n}(items):\n    total = sum(items) + {n}\n    return total\n\n\n" for n in range(80))
    return f"import json\n\nfrom app import {MODULES[MODULES.index(module) - 1]}\n\n\n{body}"


def make_project(root: Path) -> None:
    for folder in (".git", "app", "tests"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    for module in MODULES:
        (root / "app" / f"{module}.py").write_text(source(module))


Call = tuple[str, dict[str, object], str, bool]  # tool, input, response, whether it failed


def _call(rng: random.Random, root: Path, kind: str) -> Call:
    module, number = rng.choice(MODULES), rng.randrange(80)
    path = f"{root}/app/{module}.py"
    if kind == "read":
        part = rng.choice([{}, {"offset": number * 5 + 1, "limit": 60}])
        return "Read", {"file_path": path, **part}, source(module)[: 1200 if part else None], False
    if kind == "edit":
        old = f"def {module}_{number}(items):\n    total = sum(items) + {number}\n"
        change = {
            "file_path": path,
            "old_string": old,
            "new_string": old + f"    total *= {rng.randrange(999)}\n",
        }
        return (
            ("Edit", change, NOT_FOUND, True)
            if rng.random() < 0.04
            else ("Edit", change, "The file was updated.", False)
        )
    if kind == "plan":
        status = rng.choice(["in_progress", "completed", "completed"])
        return (
            "TodoWrite",
            {"todos": [{"content": f"Update {module}", "status": status}]},
            "Todos were modified.",
            False,
        )
    failure = f"Exit code 1\nFAILED tests/test_{module}.py::test_{number}\nE   AssertionError: {number} != 0\n1 failed"
    commands = {
        "search": [f"grep -rn '{module}_{number}' app | head -20", f"rg -n 'def {module}' app", "ls -la app"],
        "check": [
            "uv run pytest -q 2>&1 | tail -15",
            f"uv run pytest tests/test_{module}.py",
            "uv run ruff check .",
        ],
        "git": [
            "git status --short",
            "git diff --stat",
            "git log --oneline -5",
            f"git add -A && git commit -m 'Mend {module}'",
        ],
    }
    failed = kind == "check" and rng.random() < 0.2
    output = failure if failed else f"app/{module}.py:{number}: line of output\n" * rng.randrange(1, 30)
    return "Bash", {"command": rng.choice(commands[kind]), "description": "Look at it"}, output, failed


def turns(seed: int, root: Path, calls: int) -> list[str | list[Call]]:
    """Prompts, and turns of one or more calls."""
    rng = random.Random(seed)
    kinds = ["read"] * 6 + ["edit"] * 5 + ["search"] * 5 + ["check"] * 4 + ["git"] * 3 + ["plan"] * 2
    made: list[str | list[Call]] = [rng.choice(PROMPTS)]
    while calls:
        kind = rng.choice(kinds)
        size = min(calls, rng.choice([1, 1, 1, 1, 2, 3]) if kind in ("read", "search", "edit") else 1)
        made.append([_call(rng, root, kind) for _ in range(size)])
        calls -= size
        if calls and rng.random() < 0.05:
            made.append(rng.choice(PROMPTS))
    return made


def hook_events(seed: int, root: Path, calls: int, session_id: str, model: str) -> list[dict[str, object]]:
    """What Claude Code sends to the hooks that `init` registers."""
    common = {"session_id": session_id, "cwd": str(root), "permission_mode": "default", "model": model}
    events: list[dict[str, object]] = [{"hook_event_name": "SessionStart", "source": "startup"}]
    for number, turn in enumerate(turns(seed, root, calls)):
        if isinstance(turn, str):
            events += [{"hook_event_name": "Stop"}] * bool(number)
            events.append({"hook_event_name": "UserPromptSubmit", "prompt": turn})
            continue
        batch = []
        for index, (tool, arguments, response, failed) in enumerate(turn):
            call = {
                "tool_name": tool,
                "tool_input": arguments,
                "tool_use_id": f"toolu_{session_id}_{number}_{index}",
            }
            if failed and tool == "Bash":
                events.append({"hook_event_name": "PostToolUseFailure", **call, "error": response})
            batch.append(call | {"tool_response": response})
        events.append({"hook_event_name": "PostToolBatch", "tool_calls": batch})
    return [common | event for event in (*events, {"hook_event_name": "Stop"}, {"hook_event_name": "SessionEnd"})]


def write_transcript(folder: Path, seed: int, root: Path, calls: int) -> None:
    session_id, model = f"synthetic-{seed:06}", MODELS[seed % len(MODELS)]
    at = datetime(2026, 1, 5, tzinfo=UTC) + timedelta(hours=7 * seed)
    lines = []
    for number, turn in enumerate(turns(seed, root, calls)):
        common = {
            "sessionId": session_id,
            "cwd": str(root),
            "timestamp": (at + timedelta(seconds=9 * number)).isoformat(),
        }
        if isinstance(turn, str):
            lines.append(common | {"type": "user", "message": {"content": turn}})
            continue
        usage = {"input_tokens": 4, "output_tokens": 200, "cache_read_input_tokens": 900 * number}
        for index, (tool, arguments, response, failed) in enumerate(turn):
            call_id = f"toolu_{session_id}_{number}_{index}"
            use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": call_id, "content": response, "is_error": failed}
            message = {"id": f"msg_{session_id}_{number}", "model": model, "usage": usage, "content": [use]}
            lines.append(common | {"type": "assistant", "message": message})
            lines.append(common | {"type": "user", "message": {"content": [result]}, "toolUseResult": response})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{session_id}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
