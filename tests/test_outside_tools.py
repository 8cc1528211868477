"""Tool discovery, and Fledgling, blq and jetsam."""

import json
import re
import subprocess
import threading
from datetime import UTC, datetime

import pytest
from machine import NO_HABITS, bash, edit, notebook, read, wait_until

from kibitzer import problems
from kibitzer.bundle import vocabulary
from kibitzer.errors import KibitzerError
from kibitzer.sources.workspace.outside_tools import read_blq

READS = [read(f"m{number}.py") for number in range(5)]
EDITS = [edit(f"m{number}.py") for number in range(5)]


def test_with_none_of_the_tools_no_advice_names_them(machine):
    calls = [
        *READS,
        *(bash(f"grep -rn x d{number}") for number in range(5)),
        *EDITS,
        *[bash("git add -A && git commit -m x && pytest")] * 5,
    ]
    said = " ".join(filter(None, machine.session().turns(*calls)))
    assert said.count("[kibitzer]") >= 3
    assert not re.search("(?i)fledgling|blq|jetsam|FindDefinitions|CodeStructure|Grep|ChangeToolMode", said)


@pytest.mark.parametrize("where", ["project", "user", "local", "seen in use", "disabled", "broken"])
def test_where_a_server_is_found(machine, where):
    servers = {"mcpServers": {"code": {"command": "/opt/bin/fledgling"}}}
    if where in ("project", "disabled", "broken"):
        machine.write(".mcp.json", json.dumps(servers) + "," * (where == "broken"))
        machine.write(
            ".claude/settings.local.json",
            json.dumps({"disabledMcpjsonServers": ["code"] * (where == "disabled")}),
        )
    elif where != "seen in use":
        machine.write(
            machine.user / ".claude.json",
            json.dumps(servers if where == "user" else {"projects": {str(machine.project): servers}}),
        )
    first = {"tool_name": "mcp__fledgling__GitShow", "tool_input": {}} if where == "seen in use" else bash("ls")
    said = machine.session().turns(first, *READS[:4])[-1]
    assert ("CodeStructure" in said) == (where not in ("disabled", "broken"))


def test_a_user_can_add_a_semantic_server(machine):
    machine.configure('[capabilities.serena]\nservers = ["serena"]\noffers = { semantic = "find_symbol" }')
    machine.write(".mcp.json", '{"mcpServers": {"serena": {}}}')
    agent = machine.session()
    assert "find_symbol finds" in agent.turns(*(bash(f"rg term{number}") for number in range(10)))[-1]
    agent.turn({"tool_name": "mcp__serena__find_symbol", "tool_input": {}})
    assert machine.value("SELECT followed FROM coach_suggestions") is True


def test_a_slow_source_costs_nothing_and_shows_in_doctor(machine):
    machine.write(machine.folder / "bin/jetsam", "#!/bin/sh\nexec sleep 7").chmod(0o755)
    machine.env["PATH"] += f":{machine.folder}/bin"
    agent = machine.session()
    agent.turn(bash("ls"))
    assert not problems.since(machine.home, datetime.min.replace(tzinfo=UTC)), "the hook waited for it to fail"
    assert agent.fail_twice()
    assert "gave no answer" in machine.doctor()


def shell(machine, command, code=0):
    done = subprocess.run(
        command, shell=True, cwd=machine.project, env=machine.env, capture_output=True, text=True, input=""
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def latest(machine, agent, column):
    agent.turn(bash("true"))
    return machine.value(f"SELECT {column} FROM moment")


@pytest.fixture
def with_blq(machine, pypi):
    machine.configure(NO_HABITS)
    machine.env["PATH"] += f":{pypi('blq-cli==1.2.2')}"
    shell(machine, "git init -q && blq init && blq commands register test 'test -e passes'")
    return machine


@pytest.mark.slow
def test_blq_is_advised_its_failure_is_quoted_and_the_advised_command_runs(with_blq):
    machine, agent = with_blq, with_blq.session()
    shell(machine, "blq run test", code=1)
    wait_until(lambda: latest(machine, machine.session("warm"), "outside_failure"))
    said = agent.turns(*EDITS)[-1]
    assert "blq's last run failed (exit code 1)" in said

    machine.write("passes", "")
    shell(machine, re.search("`(.*)`", said)[1])  # in another terminal, and still it counts as following
    wait_until(lambda: latest(machine, machine.session("warm"), "outside_failure") is None)
    agent.turn(read("a.py"))
    assert (
        machine.value(
            "SELECT followed FROM coach_suggestions WHERE session_id = 's1' AND suggestion_type = 'edit_without_test'"
        )
        is True
    )


@pytest.mark.slow
def test_a_blq_run_in_another_terminal_counts_as_a_check(with_blq):
    machine, agent = with_blq, with_blq.session()
    machine.env["TZ"] = "Pacific/Honolulu"
    agent.turns(*EDITS[:4])
    shell(machine, "blq run test", code=1)
    wait_until(lambda: latest(machine, machine.session("warm"), "outside_check_at"))
    assert agent.turn(EDITS[4]) is None
    assert "6 edits" in agent.turns(*EDITS)[-1]


@pytest.mark.slow
def test_reading_blq_never_makes_blq_run_fail(with_blq):
    with_blq.write("passes", "")
    done, reads = threading.Event(), []

    def read_far_more_often_than_the_runner_would():
        while not done.wait(0.25):
            try:
                reads.append(read_blq(with_blq.project))
            except KibitzerError:
                reads.append(None)

    reader = threading.Thread(target=read_far_more_often_than_the_runner_would)
    reader.start()
    try:
        for _ in range(10):
            with_blq.session().turn(bash("ls"))
            shell(with_blq, "blq run test")
    finally:
        done.set()
        reader.join()
    assert any(reads)
    assert shell(with_blq, "blq sql 'SELECT 1000 + count(*) FROM invocations'").count("1010") == 1


@pytest.mark.slow
def test_a_locked_blq_shows_in_doctor_and_coaching_goes_on(with_blq):
    with notebook(with_blq.project / ".bird/blq.duckdb", read_only=False):
        assert with_blq.session().fail_twice()
        assert "blq's database cannot be read now" in with_blq.doctor()


@pytest.mark.slow
def test_jetsams_advised_commands_run_and_its_state_reaches_patterns(machine, pypi):
    machine.env["PATH"] += f":{pypi('jetsam-mcp==1.2.1')}"
    machine.write(machine.user / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    shell(
        machine,
        "git init -q --bare -b main ../remote && git init -q -b main && git remote add origin ../remote",
    )
    shell(
        machine,
        "echo 1 > a.py && git add . && git commit -qm first && git push -qu origin main",
    )
    shell(machine, "git switch -qc topic && echo 2 > a.py")
    wait_until(
        lambda: latest(machine, machine.session("warm"), "[git_branch, git_dirty::VARCHAR]") == ["topic", "true"]
    )

    for name, raw in (("commit", "git add -A && git commit -m x"), ("push", "git pull && git push")):
        agent = machine.session(name)
        advised = re.search("`(.*)`", agent.turns(*[bash(f"echo {n}") for n in range(4)], bash(raw))[-1])[1]
        shell(machine, advised)
        agent.turn(bash(advised))
    assert shell(machine, "git -C ../remote log -1 --format=%s topic") == "MESSAGE\n"
    assert machine.sql("SELECT followed FROM coach_suggestions WHERE session_id <> 'warm'") == [
        (True,),
        (True,),
    ]
    assert machine.value("SELECT count(*) FROM tool_calls WHERE command LIKE 'jetsam%' AND did(actions, 'commit')") == 2


@pytest.mark.slow
def test_the_fledgling_tools_that_advice_names_exist(pypi):
    published = "".join(
        path.read_text() for path in pypi("fledgling-mcp==0.13.2").parent.glob("lib/*/site-packages/fledgling/**/*.sql")
    )
    for name in vocabulary("defaults")["capabilities"]["fledgling"]["offers"].values():
        assert re.search(rf"mcp_publish_tool\(\s*'{name}'", published)
