"""`import`."""

import copy
import os
import signal
import subprocess
import sys
import time

import pytest
import synthetic
from machine import FIXTURES, bash, failed_edit, read
from transcripts import Transcript

from kibitzer.sources.lines import MAX_LINE_BYTES
from kibitzer.store.transcripts import Skips, find_transcripts, read_session

TOTALS = (
    "SELECT (SELECT count(*) FROM tool_calls), (SELECT count(*) FROM hook_events), sum(output_tokens) FROM model_turns"
)
CALLS = "SELECT count(*) FROM tool_calls"


def session(**options):
    return (
        Transcript(**options)
        .prompt("Fix it")
        .turn(read("a.py"), read("b.py"), read("c.py"))
        .turns(failed_edit(), bash("pytest"))
    )


@pytest.mark.quick
def test_calls_turns_and_tokens_and_a_second_import_adds_nothing(machine):
    path = session().save(machine)
    assert "Added 1 session and 5 calls" in machine.run("import").stdout
    assert machine.sql("SELECT turn_number, outcome, prompt_number FROM tool_calls ORDER BY sequence_number") == [
        (1, "ok", 1), (1, "ok", 1), (1, "ok", 1), (2, "error", 1), (3, "ok", 1),
    ]  # fmt: skip
    assert machine.sql("SELECT input_tokens, output_tokens FROM model_turns ORDER BY responded_at") == [
        (3, 30),
        (3, 10),
        (3, 10),
    ]
    totals = machine.sql(TOTALS)
    assert "1 file had not changed" in machine.run("import").stdout
    machine.write("copy.jsonl", path.read_text())
    os.utime(path, (0, 0))
    machine.run("import", path, "copy.jsonl")
    assert machine.sql(TOTALS) == totals


def test_the_hosts_own_folder_can_be_moved(machine):
    machine.write(machine.user / "elsewhere/projects/app/s1.jsonl", session().text)
    assert "No transcripts in" in machine.run("import").stderr
    assert machine.rows("import", env={"CLAUDE_CONFIG_DIR": str(machine.user / "elsewhere")})[0]["calls"] == 5


def test_all_four_subagent_layouts(machine):
    def subagent(name, **fields):
        return (
            Transcript(isSidechain=True, agentId=name, **fields)
            .prompt(f"task {name}")
            .turns(read("x.py"), read("y.py"))
        )

    main = (
        Transcript()
        .prompt("Go")
        .turn(
            {
                "tool_name": "Task",
                "tool_input": {"prompt": "task reported", "subagent_type": "Explore"},
                "tool_response": "",
            }
        )
    )
    main.lines += [
        {name: value for name, value in line.items() if name != "agentId"} for line in subagent("inline").lines
    ]
    for name in ("reported", "nested"):
        for line in subagent(name).lines:
            main.lines.append(
                {
                    "type": "progress",
                    "sessionId": "s1",
                    "data": {"type": "agent_progress", "agentId": name, "message": line},
                }
            )
    main.save(machine)
    subagent("flat").save(machine, "agent-flat.jsonl")
    machine.write(
        subagent("nested").save(machine, "s1/subagents/agent-nested.jsonl").with_suffix(".meta.json"),
        '{"agentType": "Plan"}',
    )

    machine.run("import")
    assert machine.sql(
        "SELECT session_id, agent_id, list(sequence_number ORDER BY sequence_number), mode "
        "FROM tool_calls GROUP BY ALL ORDER BY agent_id"
    ) == [
        ("s1", "flat", [1, 2], "free"),
        ("s1", "nested", [1, 2], "explore"),
        ("s1", "reported", [1, 2], "explore"),
        ("s1", "s1-inline-0", [1, 2], "free"),
        ("s1", None, [1], "free"),
    ]


def test_odd_lines_cost_only_themselves(machine):
    lines = Transcript().turns(*(bash(f"echo {number}") for number in range(5))).text.encode().splitlines()
    lines[0], lines[1] = lines[1], lines[0]  # a result before its call
    lines[2] = lines[2].replace(b"echo 1", rb"echo \ud800")
    lines[4] = lines[4].replace(b"echo 2", rb"echo \q")
    lines[6:8] = [lines[6] + lines[7]]
    content = b"\xef\xbb\xbf" + b"\r\n\r\n".join([*lines, b"[1]", b"\0\xff", b'{"type": "new", "message": 7}'])
    machine.write("odd.jsonl", content)
    skipped = machine.rows("import", "odd.jsonl")[0]["skipped"]
    assert skipped == {"lines that are not JSON in UTF-8": 2, "lines of an unknown shape": 2}
    assert machine.sql("SELECT command, outcome FROM tool_calls ORDER BY sequence_number") == [
        (f"echo {n}", "ok") for n in "0?34"
    ]


def test_a_clock_at_the_end_of_time_costs_no_call(machine):
    transcript = Transcript().turns(bash("ls"), bash("pwd"))
    transcript.lines[1]["timestamp"] = "9999-12-31T23:59:59.999999Z"
    transcript.save(machine)
    assert machine.rows("import")[0]["calls"] == 2


def test_a_half_written_last_line_is_taken_once_it_is_whole(machine):
    text = session().text
    path = machine.write("s1.jsonl", text[:-40])
    assert "unfinished last lines: 1" in machine.run("import", path).stderr
    assert machine.value("SELECT outcome FROM tool_calls WHERE sequence_number = 5") == "cancelled"
    path.write_text(text)
    machine.run("import", path)
    assert machine.sql("SELECT count(*), arg_max(outcome, sequence_number) FROM tool_calls") == [(5, "ok")]


def test_a_huge_line_is_skipped_and_reported(machine):
    lines = session().text.splitlines(keepends=True)
    machine.write("s1.jsonl", "".join([*lines[:3], '{"x": "' + "x" * (MAX_LINE_BYTES + 5) + '"}\n', *lines[3:]]))
    assert "lines over 32 MB: 1" in machine.run("import", "s1.jsonl").stderr
    assert machine.value(CALLS) == 5


def test_a_long_transcript_is_read_a_bounded_part_at_a_time(machine):
    synthetic.write_transcript(machine.project, 1, machine.project, 14_000)
    parts = [events for events, _ in read_session(find_transcripts([machine.project], Skips()), Skips(), [])]
    assert len(parts) > 1
    assert max(map(len, parts)) < 9000
    machine.run("import", ".")
    assert machine.sql("SELECT count(*), max(sequence_number), count_if(outcome = 'cancelled') FROM tool_calls") == [
        (14_000, 14_000, 0)
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_fork_and_a_session_seen_live_are_counted_once(machine, together):
    calls = [
        read("a.py") | {"tool_use_id": "toolu_read_0123456789"},
        failed_edit() | {"tool_use_id": "toolu_edit_0123456789"},
        bash("ls") | {"tool_use_id": "toolu_bash_0123456789"},
    ]
    agent = machine.session(per_call=True)
    machine.pattern("p", '-- due = ["shell"]\n-- message = "hi"\nSELECT 1')
    agent.send("UserPromptSubmit", prompt="Fix it")
    for call in (calls[0], calls[2]):  # hooked per call, a failed edit sends nothing
        agent.send("PostToolUse", **call)
    original = Transcript(cwd=machine.project).prompt("Fix it").turns(*calls)
    fork = copy.deepcopy(original)
    fork.session_id = fork.fields["sessionId"] = "fork"
    fork.lines = [line | {"sessionId": "fork"} for line in fork.lines]
    fork.prompt("Another way").turn(bash("pwd"))

    original.save(machine)
    if not together:
        machine.run("import")
    fork.save(machine)
    for _ in range(2):
        machine.run("import")
        calls = machine.sql("SELECT session_id, sequence_number, tool_name, prompt_number FROM tool_calls ORDER BY ALL")
        assert calls == [
            ("fork", 1, "Bash", 1), ("s1", 1, "Read", 1), ("s1", 2, "Edit", 1), ("s1", 3, "Bash", 1),
        ]  # fmt: skip
        assert machine.value("SELECT sum(output_tokens) FROM model_turns") == 40
        assert machine.sql("SELECT sequence_number, tool_use_id FROM coach_suggestions") == [
            (3, "toolu_bash_0123456789")
        ]


def test_agents_given_one_prompt_at_one_moment_each_keep_it(machine):
    for name in ("s1", "s2"):
        Transcript(name).prompt("Fix it").turn(read("a.py")).save(machine)
    machine.run("import")
    assert machine.sql("SELECT prompt FROM tool_calls") == [("Fix it",)] * 2


def test_short_ids_that_repeat_between_sessions_are_different_calls(machine):
    for day in (1, 2):
        Transcript(f"s{day}", day=day).turn(read("a.py") | {"tool_use_id": "call_0"}).save(machine)
    assert machine.rows("import")[0]["calls"] == 2


def test_deleted_worktrees_and_windows_paths_find_their_project(machine):
    folders = [
        "/gone/app",
        "/gone/app/.claude/worktrees/a/src",
        "/gone/app/.worktrees/b",
        "/gone/app-worktrees/c",
        "c:\\gone\\app",
    ]
    for number, folder in enumerate(folders):
        Transcript(f"s{number}", folder).turn(read("a.py")).save(machine)
    machine.run("import")
    assert machine.sql("SELECT project, file FROM tool_calls ORDER BY session_id") == [
        ("/gone/app", "a.py"), ("/gone/app", "src/a.py"), ("/gone/app", "a.py"), ("/gone/app", "a.py"),
        ("C:/gone/app", "a.py"),
    ]  # fmt: skip


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_loses_nothing(machine, interrupt):
    for seed in range(40):
        synthetic.write_transcript(machine.project, seed, machine.project, 200)
    command = [sys.executable, "-m", "kibitzer", "import", "."]
    with subprocess.Popen(
        command, cwd=machine.project, env=machine.env, stderr=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        while not list(machine.state.glob("run/staging-*/0")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(interrupt)
        assert b"Traceback" not in process.communicate(timeout=30)[1]  # also: no worker holds the pipes
    machine.run("import", ".")
    assert machine.value(CALLS) == 8000


@pytest.mark.parametrize(
    ("name", "calls", "tokens"),
    [
        (
            "rollout-direct.jsonl",
            [("Bash", 1, "ok"), ("Bash", 1, "error"), ("apply_patch", 2, "error"), ("apply_patch", 3, "ok")],
            (300, 60, 2700),
        ),
        (
            "session-gemini.json",
            [("read_file", 1, "ok"), ("run_shell_command", 1, "error"), ("replace", 2, "cancelled")],
            (200, 50, 1800),
        ),
    ],
)
def test_other_hosts(machine, name, calls, tokens):
    machine.run("import", FIXTURES / "transcripts" / name)
    assert machine.sql("SELECT tool_name, turn_number, outcome FROM tool_calls ORDER BY sequence_number") == calls
    assert machine.sql("SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM model_turns") == [
        tokens
    ]


def test_a_token_count_that_is_no_number_stops_no_import(machine):
    text = (FIXTURES / "transcripts/rollout-direct.jsonl").read_text()
    path = machine.write("rollout-a.jsonl", text.replace('"output_tokens": 20', '"output_tokens": true'))
    [(_, usage)] = read_session(find_transcripts([path], Skips()), Skips(), [])
    assert {type(row.output_tokens) for row in usage} == {int}
