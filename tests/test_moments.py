"""Patterns at each moment and for each listener, through the real hook."""

import json

import pytest
from machine import advice, bash, edit, read

from kibitzer.api import Coach


def rule(machine, name, query="FROM moment", **header):
    lines = [f"-- {key} = {json.dumps(value)}" for key, value in {"message": name, **header}.items()]
    machine.pattern(name, "\n".join([*lines, query]))


@pytest.mark.quick
def test_the_agent_hears_at_a_start_and_a_prompt_and_the_person_sees_it(machine):
    rule(machine, "first", on="session_start")
    rule(machine, "second", on="session_start")
    rule(machine, "asked", "FROM moment WHERE prompt = 'deploy'", on="prompt")
    agent = machine.session()
    reply = agent.send("SessionStart", source="startup")
    assert advice(reply) == "[kibitzer] first\n[kibitzer] second"
    assert reply["systemMessage"].splitlines()[0] == "[kibitzer] Told the agent (first): first"
    assert agent.send("UserPromptSubmit", prompt="hello") is None

    machine.configure("[coach]\nshow_advice = false")
    assert agent.send("UserPromptSubmit", prompt="deploy") == {
        "hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": "[kibitzer] asked"}
    }
    assert machine.sql("SELECT suggestion_type, moment, listener FROM coach_suggestions ORDER BY 1") == [
        ("asked", "prompt", "agent"), ("first", "session_start", "agent"), ("second", "session_start", "agent"),
    ]  # fmt: skip
    assert machine.sql("SELECT prompt_number, text FROM prompts ORDER BY 1") == [(1, "hello"), (2, "deploy")]


def test_a_subagent_has_a_start_and_a_machines_prompt_is_no_moment(machine):
    rule(machine, "start", on="session_start")
    rule(machine, "asked", on="prompt")
    assert advice(machine.session(agent_id="a", agent_type="Explore").send("SubagentStart")) == "[kibitzer] start"
    assert machine.session().send("UserPromptSubmit", prompt="<task-notification>done</task-notification>") is None


@pytest.mark.quick
def test_advice_at_a_stop_is_for_the_person_and_costs_no_turn(machine):
    rule(machine, "claim", "FROM moment WHERE contains(last_reply, 'pass')", on="stop")
    assert machine.session().send("Stop", last_assistant_message="Tests pass") == {"systemMessage": "[kibitzer] claim"}


def test_the_agent_is_sent_back_at_most_once_a_prompt(machine):
    rule(machine, "again", on="stop", to="agent", once_per="hit")
    agent = machine.session()
    agent.send("UserPromptSubmit", prompt="go")
    assert agent.send("Stop")["reason"] == "[kibitzer] again"
    assert agent.send("Stop", stop_hook_active=True) is None
    assert agent.send("Stop") is None


def test_what_waits_for_the_agent_never_costs_a_turn_at_a_stop(machine):
    rule(machine, "a", due="shell")
    rule(machine, "b", due="shell")
    agent = machine.session()
    assert agent.turn(bash("ls")) == "[kibitzer] a"
    assert agent.send("Stop") is None
    assert advice(agent.send("UserPromptSubmit", prompt="go on")) == "[kibitzer] b"


@pytest.mark.quick
def test_a_finding_on_the_quiet_turn_is_recorded_and_said_even_by_another_runner(machine):
    rule(machine, "a", due="shell")
    rule(machine, "b", due="edit")
    rule(machine, "stale", due="edit", fresh_for=0, priority=1)
    agent = machine.session()
    assert agent.turns(bash("ls"), edit("a.py")) == ["[kibitzer] a", None]
    machine.run("runner", "stop")
    assert agent.turns(bash("pwd"), bash("id"), bash("date")) == ["[kibitzer] b", None, None]
    assert machine.sql("SELECT suggestion_type, status, sequence_number FROM findings ORDER BY ALL") == [
        ("a", "delivered", 1), ("b", "deferred", 2), ("b", "delivered", 3), ("stale", "deferred", 2),
    ]  # fmt: skip


def test_the_person_and_the_agent_are_paced_apart(machine):
    machine.configure("[coach]\nshow_advice = false")
    rule(machine, "for_agent", due="shell")
    rule(machine, "for_person", due="shell", to="person")
    reply = machine.hook(machine.session().batch(bash("ls")))
    assert (advice(reply), reply["systemMessage"]) == ("[kibitzer] for_agent", "[kibitzer] for_person")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT command FROM recent_tool_calls(5) WHERE command LIKE 'npm%' AND turns_ago = 0",
        "SELECT command FROM recent_tool_calls(5) WHERE command LIKE 'npm%'",
        "SELECT command FROM thread_calls() WHERE command LIKE 'npm%'",
        "SELECT command FROM moment WHERE command LIKE 'npm%'",
    ],
)
def test_a_rule_for_every_hit_speaks_once_for_each_call(machine, query):
    rule(machine, "npm", query, once_per="hit", message="{{ command }}")
    commands = ["npm i", "npm i", "ls", "npm t", "pwd", "date", "id", "npm i", "ls -l"]
    said = machine.session().turns(*map(bash, commands))
    assert said == [f"[kibitzer] {command}" if "npm" in command else None for command in commands]
    assert [row["sequence_number"] for row in machine.rows("backtest", "npm", "--hits")] == [1, 2, 4, 8]


def test_the_whole_thread_is_in_reach_past_the_largest_window(machine):
    query = """SELECT (SELECT count(*) FROM thread_calls()) AS calls, count(*) AS since FROM calls_since(['test'])"""
    rule(machine, "counts", query, on="stop", message="{{ calls }} {{ since }}")
    agent = machine.session()
    agent.turns(read("a.py"), bash("pytest"))
    for batch in range(3):
        agent.turn(*(read(f"m{batch}-{number}.py") for number in range(400)))
    assert agent.send("Stop") == {"systemMessage": "[kibitzer] 1202 1200"}
    assert [row["message"] for row in machine.rows("backtest", "counts", "--hits")] == ["[kibitzer] 1202 1200"]


def test_a_compaction_with_no_start_after_it_is_made_up_for(machine):
    rule(machine, "house", on="session_start", once_per="context")
    agent = machine.session()
    assert advice(agent.send("SessionStart", source="startup"))
    assert agent.send("PostCompact") is None
    assert agent.turn(bash("ls")) == "[kibitzer] house"


def test_a_patterns_own_holdout_yields_only_to_a_setting_for_that_pattern(machine):
    rule(machine, "held", due="shell", holdout=1)
    machine.configure("[coach]\nholdout = 0")
    assert machine.session("a").turn(bash("ls")) is None
    assert len(machine.rows("backtest", "held", "--hits")) == 1
    machine.configure("[patterns.held]\nholdout = 0")
    assert machine.session("b").turn(bash("ls")) == "[kibitzer] held"


@pytest.mark.parametrize("header", [{}, {"once_per": "hit"}, {"lines": 2}])
def test_a_column_may_have_any_ordinary_name(machine, header):
    names = ["hit", "line", "here", "content", "found", "is_new", "part"]
    machine.write(machine.state / "memory/own.sql", f"SELECT {', '.join(f'1 AS {name}' for name in names)}")
    rule(machine, "any", "FROM recall('own')", due="shell", message="{{ " + " + ".join(names) + " }}", **header)
    machine.session("earlier").turn(read("a.py"))
    assert machine.session().turn(bash("ls")) == "[kibitzer] 7"
    assert [row["message"] for row in machine.rows("backtest", "any", "--hits")] == ["[kibitzer] 7"]


def test_the_python_api_has_every_moment(machine):
    for name in ("session_start", "prompt", "after_turn", "stop"):
        rule(machine, name, on=name, due="after_turn")
    coach, agent = Coach(machine.state), machine.session()
    events = [agent.event("SessionStart"), agent.event("UserPromptSubmit", prompt="hi"), agent.batch(bash("ls"))]
    said = [coach.observe(event) for event in [*events, agent.event("Stop")]]
    assert [(each.moment, each.listener, each.message) for each in said] == [
        ("session_start", "agent", "[kibitzer] session_start"),
        ("prompt", "agent", "[kibitzer] prompt"),
        ("after_turn", "agent", "[kibitzer] after_turn"),
        ("stop", "person", "[kibitzer] stop"),
    ]


def test_storing_a_session_bit_by_bit_gives_the_rows_of_storing_it_at_once(make_machine):
    stored = []
    for machine, flushes in ((make_machine(), True), (make_machine(), False)):
        agent = machine.session(cwd="/work/app")
        for number in range(4):
            agent.send("UserPromptSubmit", prompt=f"step {number}")
            agent.turn(read("a.py"), edit("a.py"))
            agent.send("SessionStart", source="compact") if number == 2 else agent.turn(read("a.py"))
            if flushes:
                assert machine.value("SELECT count(*) FROM session_states") == 1
        stored.append([
            machine.sql("SELECT * EXCLUDE (tool_use_id, called_at) FROM tool_calls ORDER BY sequence_number"),
            machine.sql("SELECT * EXCLUDE (tool_use_id, happened_at) FROM moments ORDER BY moment_number"),
        ])  # fmt: skip
    assert stored[0] == stored[1]
    assert [len(rows) for rows in stored[0]] == [11, 12]
