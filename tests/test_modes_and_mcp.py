"""Modes, the MCP server, and the Python API."""

import asyncio
import json
import subprocess

import pytest
from machine import CHECKOUT, NO_HABITS, bash, edit, failed_edit
from mcp_client import McpClient

from kibitzer import api

EDITS = [edit(f"m{number}.py") for number in range(5)]


@pytest.mark.quick
def test_the_human_switches_the_running_session_and_a_backtest_sees_it(machine):
    machine.configure(NO_HABITS)
    agent = machine.session()
    agent.send("SessionStart", source="startup")
    assert machine.run("mode", "Docs").stdout.startswith("free -> docs, for session s1")
    assert not any(agent.turns(*EDITS))
    assert machine.run("mode").stdout.startswith("docs")
    assert machine.rows("backtest", "--hits") == []
    assert machine.session("another").turns(*EDITS)[-1]
    assert "did you mean 'explore'" in machine.run("mode", "explor", code=1).stderr


def test_with_no_session_running_the_mode_is_for_the_next_one(machine):
    machine.run("mode", "docs")
    for name in ("next", "after"):
        machine.session(name).turn(bash("ls"))
    assert machine.sql("SELECT session_id, mode FROM tool_calls ORDER BY ALL") == [("after", "free"), ("next", "docs")]


def test_a_users_own_mode_can_be_the_default(machine):
    machine.configure('[coach]\ndefault_mode = "audit"\n[modes.audit]\nlike = "explore"\nstrategy = "Only look."')
    assert "explore mode" in machine.session().turn(edit("a.py"))
    assert machine.value("SELECT mode FROM tool_calls") == "audit"
    machine.run("mode", "free")
    assert "Only look." in machine.run("mode", "audit").stdout


def test_get_feedback_marks_nothing_as_given(machine):
    agent = machine.session(model="claude-sonnet-5")
    machine.configure(NO_HABITS + "[coach]\nfrequency = 6")
    agent.turns(*EDITS)
    with McpClient(machine, CLAUDE_CODE_SESSION_ID="s1") as server:
        assert [tool["name"] for tool in server.ask("tools/list")["tools"]] == [
            "ChangeToolMode",
            "GetFeedback",
        ]
        assert server.ask("resources/list")["resources"] == server.ask("prompts/list")["prompts"] == []
        feedback = json.loads(server.call("GetFeedback"))
        assert (feedback["status"]["calls"], feedback["status"]["mode"]) == (5, "free")
        assert feedback["suggestions"][0].startswith("[kibitzer] 5 edits")
        assert json.loads(server.call("GetFeedback", suggestions=False)).keys() == {"status"}
        assert "did you mean 'docs'" in server.call("ChangeToolMode", mode="doc", fails=True)
    assert machine.value("SELECT count(*) FROM findings") == 0
    assert "6 edits" in agent.turn(edit("m6.py"))


def test_each_server_acts_on_its_own_session_also_after_clear(machine):
    first, second = (
        machine.session(name, env={"CLAUDE_PID": pid}) for name, pid in (("first", "101"), ("second", "202"))
    )
    for agent in (first, second):
        agent.send("SessionStart", source="startup")
    with McpClient(machine, CLAUDE_CODE_SESSION_ID="first") as server:
        answer = json.loads(server.call("ChangeToolMode", mode="test", reason="red first"))
        assert (answer["previous_mode"], answer["new_mode"]) == ("free", "test")
        assert answer["strategy"].startswith("Write tests")
        first.send("SessionEnd", reason="clear")
        cleared = machine.session("cleared", env={"CLAUDE_PID": "101"})
        cleared.send("SessionStart", source="clear")
        second.turn(bash("ls"))
        assert json.loads(server.call("ChangeToolMode", mode="docs"))["previous_mode"] == "free"
    for agent in (second, cleared):
        agent.turn(bash("pwd"))
    assert machine.sql(
        "SELECT session_id, payload->>'mode' FROM hook_events WHERE event_name = 'ModeChange' ORDER BY received_at"
    ) == [("first", "test"), ("cleared", "docs")]
    assert machine.sql("SELECT DISTINCT session_id, mode FROM tool_calls ORDER BY ALL") == [
        ("cleared", "docs"),
        ("second", "free"),
    ]


def test_no_lessons_reaches_a_running_server(machine):
    machine.run("init", "--lessons")
    with McpClient(machine) as server:
        hints = [tool["annotations"] for tool in server.ask("tools/list")["tools"]]
        assert {(hint["destructiveHint"], hint["openWorldHint"]) for hint in hints} == {(False, False)}
        machine.run("init", "--no-lessons")
        assert "lessons off" in server.call("log_lesson", topic="python", title="Keys", body="Use get.", fails=True)
        assert server.briefing()["lesson"] is None
    assert machine.value("SELECT count(*) FROM lessons") == 0


def test_mode_does_not_load_duckdb(machine):
    machine.session().turn(bash("ls"))
    assert "duckdb" not in machine.run("mode", "docs", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr


def test_the_python_api(machine):
    machine.configure(NO_HABITS)
    coach, agent = api.Coach(machine.state), machine.session()
    assert coach.observe(agent.batch(failed_edit())) is None
    assert coach.observe(agent.batch(failed_edit())).suggestion_type == "repeated_edit_failure"
    for wrong in ({}, None, agent.event("Stop", session_id=5)):
        with pytest.raises(api.KibitzerError, match="session_id"):
            coach.observe(wrong)

    other = machine.session("sdk")
    replies = [asyncio.run(coach.hook(other.event("PostToolUse", **call), None, None)) for call in EDITS]
    assert replies[:4] == [{}] * 4
    assert replies[4]["hookSpecificOutput"]["additionalContext"].startswith("[kibitzer] 5 edits")
    with api.open_store(machine.state) as store:
        assert store.execute(
            "SELECT count(*), (SELECT count(*) FROM recent_tool_calls(3)) FROM coach_suggestions"
        ).fetchone() == (2, 3)


@pytest.mark.slow
def test_the_agent_sdk_example_hears_advice_from_real_claude_code(machine, pypi, drive):
    sdk = subprocess.check_output(
        [pypi("claude-agent-sdk") / "python", "-c", "import site; print(site.getsitepackages()[0])"],
        text=True,
    ).strip()
    launcher = (
        f"import runpy, site; site.addsitedir({sdk!r}); runpy.run_path({str(CHECKOUT / 'docs/agent_sdk_hook.py')!r})"
    )
    paths = [machine.write(f"m{number}.py", "x = 1\n") for number in range(6)]
    turns = [
        [{"name": "Edit", "input": {"file_path": str(path), "old_string": "1", "new_string": "2"}}] for path in paths
    ]
    as_for_sonnet = "[coach]\nfrequency = 5\n[patterns.edit_without_test]\nmin_edits = 5\nmid_change = true"
    machine.configure(NO_HABITS + as_for_sonnet)
    conversation = drive("claude", [], turns, argv=["python", "-c", launcher])
    assert conversation.first_with("[kibitzer] 5 edits") == 5, conversation.output
