"""From payloads to `tool_calls`."""

import json
import subprocess
from datetime import UTC, datetime

import duckdb
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machine import FIXTURES, bash, read

from kibitzer import tables
from kibitzer.derive.rows import ToolCall
from kibitzer.derive.timeline import Timeline
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.hosts.base import Arrival
from kibitzer.sources.hosts.registry import HOSTS, parse_payload
from kibitzer.store.database import MIGRATIONS


def feed(machine, name, keep=lambda event: True, **options):
    events = [json.loads(line) for line in (FIXTURES / "payloads" / f"{name}.jsonl").read_text().splitlines()]
    for event in filter(keep, events):
        machine.hook(event, **options)
    return events


FAILURES = [
    None, None, "edit_not_found", "edit_not_unique", "edit_no_change", "file_not_found", None, "file_not_found",
    "exit_code", None, None, None, "invalid_input", "unknown_tool", "other", None, "edit_not_found", "exit_code", None,
]  # fmt: skip


@pytest.mark.parametrize("wiring", ["init", "every event by hand"])
def test_each_captured_failure_gets_its_class_and_each_call_is_stored_once(machine, wiring):
    if wiring == "init":
        feed(
            machine,
            "tool_failures",
            lambda event: event["hook_event_name"] not in ("PreToolUse", "PostToolUse"),
        )
    else:
        feed(machine, "tool_failures", command=machine.plain_hook)
    rows = machine.sql("SELECT sequence_number, turn_number, error_class FROM tool_calls ORDER BY 1")
    assert rows == [(number, min(number, 16), kind) for number, kind in enumerate(FAILURES, start=1)]
    assert machine.sql("SELECT DISTINCT prompt_number, project FROM tool_calls") == [(1, "/home/dev/project")]


def test_output_cut_in_the_middle_of_a_character_is_stored(machine):
    machine.session().turn(bash("pytest") | {"tool_response": "3 passed \ud83d"})
    assert machine.sql("SELECT command, output FROM tool_calls") == [("pytest", "3 passed ?")]


def test_denials_are_not_errors(machine):
    feed(machine, "permission_denied")
    assert machine.sql("SELECT outcome, count(*) FROM tool_calls GROUP BY ALL ORDER BY ALL") == [
        ("denied", 4),
        ("ok", 1),
    ]


def test_subagents_are_threads_with_their_own_model_and_mode(machine):
    feed(machine, "subagent")
    assert machine.sql(
        "SELECT agent_id[:3], max(sequence_number), model, mode FROM tool_calls GROUP BY ALL ORDER BY ALL"
    ) == [
        ("a61", 1, "claude-opus-5-6", "explore"),
        ("af4", 2, "claude-haiku-5-5", "free"),
        (None, 2, "claude-opus-5-6", "free"),
    ]


@pytest.mark.parametrize("name", ["resume_compact_clear_fork", "interactive", "plan_mode", "tools_success"])
def test_every_event_is_stored_whether_known_or_not(machine, name):
    events = feed(machine, name)
    stored = machine.sql("SELECT event_name FROM hook_events ORDER BY received_at")
    assert stored == [(event["hook_event_name"],) for event in events]
    assert not machine.home.problems.exists()


@pytest.mark.parametrize(("host", "calls", "errors"), [("codex", 4, 1), ("gemini", 7, 3)])
def test_other_hosts_are_recognised_without_being_named(machine, host, calls, errors):
    feed(machine, f"{host}_tools_and_failures", command=machine.plain_hook)
    assert machine.sql("SELECT host, count(*), count_if(outcome = 'error') FROM tool_calls GROUP BY ALL") == [
        (host, calls, errors)
    ]


def test_parallel_calls_reported_singly_and_then_as_a_batch_are_one_turn(machine):
    agent = machine.session(command=machine.plain_hook)
    calls = [read(name) | {"tool_use_id": name} for name in "ab"]
    for call in reversed(calls):
        agent.send("PostToolUse", **call, duration_ms=7)
    agent.turn(*calls)
    assert machine.sql("SELECT tool_use_id, turn_number, duration_ms FROM tool_calls ORDER BY sequence_number") == [
        ("a", 1, 7),
        ("b", 1, 7),
    ]


def test_a_failure_whose_batch_never_comes_is_kept(machine):
    agent = machine.session()
    agent.send("PostToolUseFailure", **bash("sleep 9"), tool_use_id="a", error="stopped", is_interrupt=True)
    agent.send("UserPromptSubmit", prompt="Never mind")
    agent.turn(read("a.py"))
    assert machine.sql("SELECT outcome, prompt_number FROM tool_calls ORDER BY sequence_number") == [
        ("cancelled", 0),
        ("ok", 1),
    ]


def test_the_model_comes_from_the_transcript_when_the_payload_has_none(machine):
    lines = [
        {"type": "assistant", "message": {"model": "claude-haiku-4-5"}},
        {"type": "assistant", "message": {"model": "<synthetic>"}},
        {"type": "user", "message": {"content": "assistant"}, "toolUseResult": {"model": "opus"}},
    ]
    transcript = machine.write("t.jsonl", "\n".join(map(json.dumps, lines)) + '\n{"type": "assistant", "mess')
    machine.session(model=None, transcript_path=str(transcript)).turn(read("a.py"))
    assert machine.value("SELECT model FROM tool_calls") == "claude-haiku-4-5"


def test_subdirectories_and_worktrees_are_one_project(machine):
    sibling, nested = machine.folder / "sibling", machine.project / ".claude/worktrees/nested"
    for command in (
        "init -q",
        "commit -q --allow-empty -m first",
        f"worktree add -q {sibling}",
        f"worktree add -q {nested}",
    ):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *command.split()], cwd=machine.project, env=machine.env, check=True)
    for number, root in enumerate((machine.project, sibling, nested)):
        (root / "src").mkdir()
        machine.session(f"s{number}", cwd=str(root / "src")).turn(read(str(root / "src/a.py")))
    assert machine.sql("SELECT DISTINCT project, file, folder FROM tool_calls") == [
        (str(machine.project), "src/a.py", "src")
    ]


def test_generic_tool_names_are_recognised(machine):
    names = ["file_search", "file_read", "file_edit_batch", "run_tests", "mcp__any__find_definitions"]
    machine.session().turn(*({"tool_name": name, "tool_input": {}} for name in names))
    assert machine.value("SELECT list(actions[1] ORDER BY sequence_number) FROM tool_calls") == [
        "search",
        "read",
        "edit",
        "test",
        "semantic",
    ]


def test_the_row_type_is_the_schema():
    with duckdb.connect() as connection:
        connection.execute("".join(path.read_text() for path in MIGRATIONS))
        tables.create(connection, "from_python", tables.types_of(ToolCall))
        assert tables.column_types(connection, "from_python") == tables.column_types(connection, "tool_calls")


KEYS = st.sampled_from([
    "tool_name", "tool_input", "tool_response", "tool_use_id", "tool_calls", "command", "file_path", "old_string",
    "new_string", "edits", "todos", "mode", "error", "cwd", "prompt", "model", "duration_ms", "agent_id",
    "llmContent", "stdout", "text", "pattern", "offset",
])  # fmt: skip
TEXTS = st.text(max_size=8) | st.sampled_from(
    [
        "Bash",
        "Edit",
        "Read",
        "apply_patch",
        "ChangeToolMode",
        "cat a",
        "\ud800",
        "\0",
        "C:\\x",
        "run_shell_command",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | TEXTS, inner, max_size=6),
    max_leaves=25,
)
NAMES = st.sampled_from(
    [
        "PostToolBatch",
        "PostToolUse",
        "PostToolUseFailure",
        "PreToolUse",
        "AfterTool",
        "UserPromptSubmit",
        "Stop",
    ]
)
PAYLOADS = st.builds(
    lambda name, tool, arguments, rest:
    {"tool_name": tool, "tool_input": arguments, **rest, "session_id": "s", "hook_event_name": name},
    NAMES, TEXTS, st.dictionaries(KEYS, JSON, max_size=4), st.dictionaries(KEYS, JSON, max_size=4),
)  # fmt: skip


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    with duckdb.connect() as connection:
        connection.execute("".join(path.read_text() for path in MIGRATIONS))
        yield connection, frozen_classifiers(Home(folder, folder))


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 2)
@given(st.lists(PAYLOADS, min_size=1, max_size=3), st.sampled_from(list(HOSTS.values())))
def test_any_payload_becomes_rows_that_the_store_takes(scratch, payloads, host):
    """One event that the store refused would hold up every later one."""
    connection, classifier_for = scratch
    timeline = Timeline("s")
    events = [
        host.event(parse_payload(json.dumps(raw).encode()), Arrival(str(number), datetime.now(UTC)))
        for number, raw in enumerate(payloads)
    ]
    events = [msgspec.json.decode(msgspec.json.encode(event), type=type(event)) for event in events]
    derived = [*(timeline.add(event, classifier_for) for event in events), timeline.finish(classifier_for)]
    rows = [row for each in derived for row in each.tool_calls]
    connection.execute("DELETE FROM hook_events; DELETE FROM tool_calls")
    tables.insert(connection, "hook_events", events)
    tables.insert(connection, "tool_calls", rows)
    assert connection.execute(
        "SELECT count(payload), (SELECT count(outcome) FROM tool_calls) FROM hook_events"
    ).fetchone() == (len(events), len(rows))


@given(st.binary(max_size=50))
def test_any_bytes_are_an_object_or_a_plain_refusal(body):
    try:
        assert isinstance(parse_payload(body), dict)
    except KibitzerError as error:
        assert "not a JSON object" in str(error)
