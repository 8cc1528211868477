"""What the real OpenCode, Pi and Copilot CLI write, against the loopback mock, is imported."""

CALLS = (
    "SELECT agent_id IS NOT NULL, coalesce(command, file, tool_name), outcome, error_class FROM tool_calls "
    "ORDER BY agent_id NULLS FIRST, sequence_number"
)
TOKENS = "SELECT count(*), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM model_turns"
STOPS = "SELECT payload ->> 'reply', (payload ->> 'context_tokens')::INT FROM hook_events WHERE event_name = 'Stop'"


def call(tool, **arguments):
    return [{"name": tool, "input": arguments}]


def assert_imported(machine, host, calls, responses):
    assert machine.sql("SELECT host, project, prompts FROM sessions") == [(host, str(machine.project), 1)]
    assert machine.sql(CALLS) == calls
    assert machine.sql(TOKENS) == [(responses, 100 * responses, 42 * responses, 300 * responses)]
    assert machine.sql(STOPS) == [("All done.", 420)]


def test_opencode_and_its_export(machine, drive):
    path = str(machine.write("a.py", "x = 1\n"))
    turns = [
        call("bash", command="exit 3", description="Fail"),
        call("bash", command="sleep 9", description="Wait", timeout=100),
        call("edit", filePath=path, oldString="nope", newString="y"),
        call("task", description="Look", prompt="SUBTASK", subagent_type="explore"),
        "All done.",
    ]
    drive("opencode", ["run", "Fix it"], turns, threads={"SUBTASK": [call("read", filePath=path), "Seen."]})
    calls = [
        (False, "exit 3", "error", "exit_code"),
        (False, "sleep 9", "error", "timeout"),
        (False, "a.py", "error", "edit_not_found"),
        (False, "task", "ok", None),
        (True, "a.py", "ok", None),
    ]
    assert "Skipped" not in machine.run("import").stderr
    assert_imported(machine, "opencode", calls, responses=7)

    exported = drive("opencode", ["export", machine.value("SELECT session_id FROM sessions")]).output
    assert "Skipped" not in machine.run("import", machine.write("export.json", exported)).stderr
    assert_imported(machine, "opencode", calls, responses=7)


def test_pi(machine, drive):
    machine.write("a.py", "x = 1\n")
    turns = [
        call("bash", command="exit 3"),
        call("edit", path="a.py", edits=[{"oldText": "nope", "newText": "y"}]),
        call("read", path="a.py"),
        "All done.",
    ]
    drive("pi", ["--provider", "anthropic", "--model", "claude-sonnet-4-5", "-p", "Fix it"], turns)
    assert "Skipped" not in machine.run("import").stderr
    calls = [(False, "exit 3", "error", "exit_code"), (False, "a.py", "error", "edit_not_found")]
    assert_imported(machine, "pi", [*calls, (False, "a.py", "ok", None)], responses=4)


def test_copilot(machine, drive):
    path = str(machine.write("a.py", "x = 1\n"))
    turns = [
        call("bash", command="exit 3", description="Fail"),
        call("edit", path=path, old_str="nope", new_str="y"),
        call("task", name="look", description="Look", prompt="SUBTASK", agent_type="explore"),
        "All done.",
    ]
    subagent = {"SUBTASK": [call("view", path=path), "Seen."]}
    drive("copilot", ["-p", "Fix it", "--allow-all-tools"], turns, threads=subagent)
    assert "Skipped" not in machine.run("import").stderr
    calls = [(False, "exit 3", "error", "exit_code"), (False, "a.py", "error", "edit_not_found")]
    assert_imported(machine, "copilot", [*calls, (False, "task", "ok", None), (True, "a.py", "ok", None)], responses=6)
