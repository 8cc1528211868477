"""Codex's rollouts and hooks: scripts, late results, folders, subagents and forks."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rollouts import CHILD, PARENT, Rollout, chunk, command_item, exited, framed, patch, printed, running

from kibitzer.sources.outcomes import outcome_and_class
from kibitzer.sources.transcripts.codex.javascript import tool_calls
from kibitzer.sources.transcripts.codex.reader import Reader
from kibitzer.sources.transcripts.codex.records import Line
from kibitzer.sources.transcripts.recorder import Recorder

CALLS = "SELECT coalesce(command, file, tool_name), outcome FROM tool_calls ORDER BY sequence_number"
TEST = 'tools.exec_command({cmd: "pytest"})'
A, B = (f'tools.shell_command({{command: "{name}"}})' for name in "ab")


def outcomes(rollout):
    recorder = Recorder()
    recorder.begin_file("codex", rollout.thread, None, datetime.now(UTC))
    reader = Reader(recorder)
    for line in rollout.lines:
        reader.take(Line(**line))
    reader.finish()
    calls = [call for event in recorder.drain(everything=True)[0] for call in event.payload.tool_calls]
    names = [call.tool_input.get("command") or call.tool_input.get("file_path") or call.tool_name for call in calls]
    ends = [outcome_and_class(call) for call in calls]
    return ", ".join(f"{name} {cause or outcome}" for name, (outcome, cause) in zip(names, ends, strict=True))


def apply(path):
    return f"tools.apply_patch({json.dumps(patch(path))})"


@pytest.mark.parametrize(
    ("polls", "expected"),
    [
        ([], "no_result"),
        ([(running(7), "")], "no_result"),
        ([(running(7), ""), (exited(0), "")], "ok"),
        ([(running(7, "ModuleNotFoundError: x"), ""), (exited(2), "")], "missing_module"),
        ([(exited(-1), "")], "interrupted"),
        ([(exited(0), "\x03")], "interrupted"),
        ([(exited(124, "command timed out"), "")], "timeout"),
    ],
)
def test_a_command_ends_as_its_last_poll_says_and_the_polls_are_ok(polls, expected):
    rollout = Rollout().run("pytest", running(7))
    for output, chars in polls:
        rollout.poll(7, output, chars)
    assert outcomes(rollout) == ", ".join([f"pytest {expected}", *["write_stdin ok"] * len(polls)])


def test_results_go_to_the_right_process_even_when_its_id_is_used_again():
    rollout = Rollout().run("a", running(7)).run("b", running(8)).poll(8, exited(1)).poll(7, exited(0))
    rollout.run("c", running(8)).event(**command_item(rollout.call_id, "c", 0))
    assert outcomes(rollout) == "a ok, b exit_code, write_stdin ok, write_stdin ok, c ok"


@pytest.mark.parametrize(
    ("name", "given", "output", "expected"),
    [
        ("shell", {"command": ["bash", "-lc", "a"]}, '{"output":"","metadata":{"exit_code":1}}', "a exit_code"),
        ("shell", {"command": ["powershell.exe", "-Command", "a"]}, framed(-1073741819), "a other"),
        ("shell", {"command": ["apply_patch", patch("a.py")]}, framed(0), "a.py ok"),
        ("exec_command", {"cmd": "a"}, "Command: echo Output:\n" + exited(3), "a exit_code"),
        ("exec_command", {"cmd": "a"}, exited(0, framed(1)), "a ok"),
        ("exec_command", {"cmd": "a"}, "Wall time: 1.0 seconds\naborted by user", "a interrupted"),
        ("exec_command", {"cmd": "a"}, "Command blocked by PreToolUse hook: no", "a not_permitted"),
        ("apply_patch", patch("a.py"), "patch rejected by user", "a.py user_declined"),
        ("apply_patch", patch("a.py"), "patch rejected: writing outside of the project", "a.py not_permitted"),
        ("write_stdin", {"session_id": 1}, "write_stdin failed: Unknown process id 1", "write_stdin other"),
    ],
)
def test_direct_calls(name, given, output, expected):
    assert outcomes(Rollout().call(name, given, output)) == expected


NOT_FOUND = "Script error:\napply_patch verification failed: Failed to find expected lines in /work/app/b.py:\nx"


@pytest.mark.parametrize(
    ("script", "output", "expected"),
    [
        (f"text(await {TEST})", printed(chunk(exit_code=1)), "pytest exit_code"),
        (f"text((await {TEST}).output)", printed("exit=0"), "pytest no_result"),
        (
            f"r = await {TEST}; text(r.output); text(`exit=${{r.exit_code}}`)",
            printed("x", "exit=1"),
            "pytest exit_code",
        ),
        (f"r = await {TEST}; text(r.exit_code); text(r.output)", printed("0", "x"), "pytest ok"),
        (f"await {A}", printed(), "a ok"),
        (f"try {{ await {A} }} catch {{}}", printed(), "a no_result"),
        (f"text(await {A}); text(await {B})", printed(framed(0), framed(2)), "a ok, b exit_code"),
        (f"text(await {A}); await {B}", printed("Script error:\n" + framed(1), state="failed"), "a exit_code"),
        (
            f"text(await {A}); await {B}",
            printed(framed(0), "Script error:\n" + framed(1), state="failed"),
            "a ok, b exit_code",
        ),
        (
            f"await Promise.all([{A}, {B}])",
            printed("Script error:\n" + framed(1), state="failed"),
            "a no_result, b no_result",
        ),
        (
            'text(await Promise.all(["a", "b"].map(cmd => tools.exec_command({cmd}))))',
            printed(f"[{chunk(exit_code=1)},{chunk(exit_code=0)}]"),
            "a exit_code, b ok",
        ),
        (
            f"r = await {TEST}; while (r.session_id) r = await tools.write_stdin({{session_id: r.session_id}})",
            printed(chunk(exit_code=1)),
            "pytest exit_code",
        ),
        (
            f"await {apply('a.py')}; await {apply('b.py')}; await {A}",
            printed(NOT_FOUND, state="failed"),
            "a.py ok, b.py edit_not_found",
        ),
        (
            f"await {apply('a.py')}",
            printed("Script error:\npatch rejected by user", state="failed"),
            "a.py user_declined",
        ),
        (f"await {A}", printed("Script error:\n`a` rejected: blocked by policy", state="failed"), "a not_permitted"),
        (f"(await {A}).x.y", printed("Script error:\nTypeError: x", state="failed"), "a no_result"),
        (f"await {A} +", printed("Script error:\nSyntaxError: x", state="failed"), "exec other"),
        (f"await {A}", "aborted by user after 3s", "a interrupted"),
        (f"// {A}\ntext('{B}')", printed("x"), "exec ok"),
        ("await tools.shell_command({command: load('x')})", printed(), "exec ok"),
        ("await tools.update_plan({plan: []})", printed("{}"), "update_plan ok"),
    ],
)
def test_a_scripts_calls_are_read_from_its_text(script, output, expected):
    assert outcomes(Rollout().call("exec", script, output)) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("const c = 'a\\'s \\u00e9\\ud83d\\ude00\\n'; tools.x({'cmd': c})", ["a's é😀\n"]),
        ("const d = 'web'; tools.x({cmd: `ls ${d} ${e}` + '!'})", ["ls web ${e}!"]),
        ("tools.x({cmd: String.raw`dir a\\n`})", ["dir a\\n"]),
        ("tools.x({cmd: ['a', 'b'].join(' && ')})", ["a && b"]),
        ("for (const [n, cmd] of [[1, 'a'], [2, 'b']]) await tools.x({cmd})", ["a", "b"]),
        ("const all = [{cmd: 'a'}, {cmd: 'b'}]; all.map(async (c) => tools.x({...c, n: 1}))", ["a", "b"]),
        ("let c = 'a'; c += 'b'; tools.x({cmd: c})", [None]),
    ],
)
def test_literals_and_constants_are_followed(script, expected):
    assert [call.argument.get("cmd") for call in tool_calls(script)] == expected


@pytest.mark.parametrize(
    "script",
    [
        "let a = 'xx';" + "a = a + a;" * 200,
        "let a = [1];" + "a = [a, a];" * 200,
        "let a = ['x'];" + "a = {a, b: a};" * 200,
        "(" * 50_000,
        "const a = [1, 2, 3, 4, 5, 6, 7, 8, 9];" + "for (const x of a) " * 25 + "f();",
    ],
    ids=range(5),
)
def test_a_script_that_would_grow_without_end_is_one_call(script):
    assert (
        len(outcomes(Rollout().call("exec", script + "tools.x({a}); tools.apply_patch(a)", printed())).split(",")) == 1
    )


PIECES = ["tools.", "exec_command(", "apply_patch(", "write_stdin(", ".map(", "=>", "for (x of ", "cmd:", "\\u", "x"]
OUTPUTS = [chunk(exit_code=1), chunk(session_id=1), framed(0), NOT_FOUND, "Script error:\n" + framed(1), "[", "7", ""]


@given(
    st.lists(st.sampled_from([*PIECES, *"(){}[]`'\",;=$é", TEST, A, apply("b.py")]), max_size=20).map("".join),
    st.lists(st.sampled_from(OUTPUTS), max_size=4),
    st.sampled_from(["completed", "failed", "running with cell ID 1"]),
)
def test_any_script_makes_at_least_one_call(script, blocks, state):
    assert outcomes(Rollout().call("exec", script, printed(*blocks, state=state)))


def leaves(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from leaves(part)


@pytest.mark.parametrize("junk", [None, 7, -(10**30), "", "Bash", [], [None], {"command": 1}], ids=str)
def test_any_field_may_hold_anything(junk):
    change = {"type": "patch_apply_end", "call_id": "exec-2", "changes": {"a.py": {"type": "add", "content": "x"}}}
    mcp = {"type": "mcp_tool_call_end", "invocation": {"arguments": {}}, "result": {"Ok": {"content": []}}}
    item = command_item("exec-1", "pytest", 1, duration={"secs": 1, "nanos": 0}, process_id="8")
    rollout = Rollout(git={"branch": "b"}).prompt("go", PARENT).run("a", running(7)).poll(7, exited(1))
    rollout.call("exec", f"{TEST}; tools.mcp__a__b({{command: 1}})", printed("x"), item, change, mcp)
    for holder, key in [place for line in rollout.lines for place in leaves(line["payload"])]:
        original, holder[key] = holder[key], junk
        assert outcomes(rollout)
        holder[key] = original


def test_a_script_that_outlives_its_call_is_settled_by_the_wait():
    rollout = Rollout().call("exec", f"text(await {A})", printed(state="running with cell ID 3"))
    rollout.call("wait", {"cell_id": "3"}, printed(state="running with cell ID 3"))
    assert outcomes(rollout) == "a no_result, wait ok"
    rollout.call("wait", {"cell_id": "3"}, printed("Script error:\n" + framed(1), state="failed"))
    assert outcomes(rollout) == "a exit_code, wait ok, wait ok"


def test_a_scripts_command_is_settled_by_a_poll_in_another_script():
    rollout = Rollout().call("exec", f"text(await {TEST})", printed(chunk(session_id=7)))
    rollout.call("exec", "text(await tools.write_stdin({session_id: 7}))", printed(chunk(exit_code=2)))
    assert outcomes(rollout) == "pytest exit_code, write_stdin ok"


@pytest.mark.parametrize("shown", [chunk(session_id=7), ""])
def test_an_item_that_comes_during_a_later_script_is_no_second_call(shown):
    rollout = Rollout().call("exec", f"text(await {TEST})", printed(shown))
    late, own = command_item("exec-1", "pytest", 1, process_id="7"), command_item("exec-2", "a", 0)
    assert outcomes(rollout.call("exec", f"await {A}", printed(), late, own)) == "pytest exit_code, a ok"


def test_items_tell_what_the_text_cannot():
    declined = {"type": "patch_apply_end", "call_id": "exec-3", "status": "declined", "changes": {"a.py": {}}}
    items = command_item("exec-1", "a", 0), command_item("exec-2", "c", 1), declined
    script = f"for (const cmd of load('all')) await tools.exec_command({{cmd}}); if (x) await {B}; tools.apply_patch(p)"
    assert outcomes(Rollout().call("exec", script, printed(), *items)) == "a ok, a.py user_declined, c exit_code"


def test_a_calls_folder_decides_its_file_and_whether_it_repeats(machine):
    rollout = Rollout(cwd="C:\\code\\shop", git={"branch": "tax"})
    for folder in ("web", "C:\\code\\shop\\api", "c:\\code\\shop\\web\\"):
        rollout.run("Get-Content src\\a.ts", exited(0), workdir=folder)
    rollout.save(machine)
    machine.run("import")
    assert machine.sql("SELECT file, folder, 'repeat' IN tags, git_branch FROM tool_calls ORDER BY called_at") == [
        ("web/src/a.ts", "web", False, "tax"),
        ("api/src/a.ts", "api", False, "tax"),
        ("web/src/a.ts", "web", True, "tax"),
    ]


TOTALS = """SELECT count(*), sum(prompts)::INT, sum(calls)::INT, (SELECT sum(input_tokens)::INT FROM model_turns)
    FROM sessions"""
SPAWNED = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}, "agent_role": "worker"}


@pytest.mark.parametrize("turn_ids", [True, False])
@pytest.mark.parametrize(("meta", "expected"), [({}, (2, 2, 2, 300)), (SPAWNED, (1, 1, 2, 300))])
def test_a_forks_copied_history_counts_once(machine, turn_ids, meta, expected):
    parent = Rollout().prompt("go", turn_ids and PARENT.replace("-0000-", "-0001-")).run("a", exited(0)).tokens()
    fork = Rollout(CHILD, day=2, forked_from_id=PARENT, **meta).copy(parent)
    fork.prompt("go", turn_ids and CHILD).run("b", exited(0))
    for rollout in (fork, parent):
        path = rollout.save(machine)
    machine.run("import", fork.save(machine))
    machine.run("import", path)
    assert machine.sql(TOTALS) == [expected]


def test_stops_compactions_plan_mode_and_machine_prompts(machine):
    rollout = Rollout().event(type="task_started", collaboration_mode_kind="plan").prompt("Plan it").run("a", exited(0))
    rollout.line("compacted", message="").line("turn_context", collaboration_mode={"mode": "default"})
    rollout.prompt("<subagent_notification>done").run("b", exited(0)).tokens(900)
    rollout.event(type="task_complete", last_agent_message="All done.").save(machine)
    machine.run("import")
    assert machine.sql("SELECT mode, context_number, prompt_number, model FROM tool_calls ORDER BY called_at") == [
        ("explore", 1, 1, "gpt-5.5"),
        ("free", 2, 1, "gpt-5.5"),
    ]
    assert machine.sql("SELECT last_reply, context_tokens FROM moments WHERE moment = 'stop'") == [("All done.", 900)]


def hook(machine, rollout, name, command=None, call_id=None, tool="Bash"):
    call = {"tool_name": tool, "tool_input": {"command": command}, "tool_response": "", "tool_use_id": call_id}
    fields = {"session_id": rollout.thread, "turn_id": "t", "cwd": str(machine.project), "hook_event_name": name}
    machine.hook(fields | {"transcript_path": str(rollout.save(machine))} | (call if command else {}), "codex")


def test_a_live_command_has_the_folder_and_exit_code_of_its_item(machine):
    rollout = Rollout(cwd=machine.project).begin("exec", "await tools.exec_command({cmd: 'cat a.py', workdir: 'web'})")
    rollout.event(**command_item("exec-1", "cat a.py", 1, cwd=machine.project / "web"))
    hook(machine, rollout, "PostToolUse", "cat a.py", "exec-1")
    assert machine.sql("SELECT file, outcome FROM tool_calls") == [("web/a.py", "error")]


@pytest.mark.parametrize("is_script", [True, False])
def test_a_live_exit_code_that_is_written_after_the_hook_reaches_its_command_once(machine, is_script):
    rollout = Rollout(cwd=machine.project)
    rollout.begin(*(("exec", f"text(await {TEST})") if is_script else ("exec_command", {"cmd": "pytest"})))
    hook(machine, rollout, "PostToolUse", "pytest", "exec-1" if is_script else rollout.call_id)
    assert machine.sql(CALLS) == [("pytest", "cancelled")]

    hook(machine, rollout.end(printed(chunk(exit_code=1)) if is_script else exited(1)), "Stop")
    assert machine.sql(CALLS) == [("pytest", "error")]
    machine.run("import")
    assert machine.sql(CALLS) == [("pytest", "error")]


def test_a_patch_that_the_person_declines_live_has_not_failed(machine):
    rollout = Rollout(cwd=machine.project).begin("apply_patch", patch("a.py"))
    hook(machine, rollout, "PreToolUse", patch("a.py"), rollout.call_id, tool="apply_patch")
    hook(machine, rollout.end("patch rejected by user"), "Stop")
    assert machine.sql(CALLS) == [("a.py", "denied")]
    machine.run("import")
    assert machine.sql(CALLS) == [("a.py", "denied")]


def test_replay_and_backtest_agree_on_failures_that_came_late(machine):
    rollout = Rollout(cwd=machine.project).prompt("go")
    for process in range(1, 6):
        rollout.run("pytest", running(process)).poll(process, exited(1, "1 failed"))
    path = rollout.save(machine)
    machine.pattern("late", "-- message = 'It failed.'\nSELECT 1 FROM recent_tool_calls(1) WHERE failed;")
    machine.run("import")
    replayed, tested = (
        [(row["suggestion_type"], row["sequence_number"]) for row in machine.rows(*command)]
        for command in (("replay", path), ("backtest", "--hits"))
    )
    assert "late" in dict(replayed)
    assert sorted(replayed) == sorted(tested)
