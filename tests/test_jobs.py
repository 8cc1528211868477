"""A result that comes later belongs to its command, live and imported."""

import pytest
from machine import bash
from transcripts import Transcript

from kibitzer.sources import jobs
from kibitzer.sources.events import Call
from kibitzer.sources.outcomes import outcome_and_class
from kibitzer.sources.trim import trim_call

STARTED = "Command running in background with ID: b1. Output is being written to: /tmp/b1.output"
MOVED = "Command did not complete within its 1s timeout and was moved to the background (ID: b1). Output is"
CLAUDE = "Bash", STARTED
GEMINI = "run_shell_command", "Command moved to background (PID: 41). Output hidden."
COPILOT = "bash", "so far\n<command with shellId: 3 is still running after 30 seconds. Use read_bash to continue>"
CALLS = "SELECT tool_name, outcome, failed FROM tool_calls ORDER BY sequence_number"


def notification(status, summary):
    return (
        f"<task-notification>\n<task-id>b1</task-id>\n<output-file>/{'x' * 600}</output-file>\n"
        f'<status>{status}</status>\n<summary>Background command "exit code 9" {summary}</summary>'
    )


def call(name, arguments, response):
    made = trim_call(Call(name), arguments, response)
    jobs.recognise(made, response)
    return made


@pytest.mark.parametrize(
    ("start", "poll", "expected"),
    [
        (("Bash", MOVED), ("Read", {"file_path": "/tmp/b1.output"}, "ok"), "no_result"),
        (CLAUDE, ("TaskOutput", {"task_id": "b1"}, "<status>running</status>"), "no_result"),
        (CLAUDE, ("TaskOutput", {"task_id": "b2"}, "<status>completed</status>"), "no_result"),
        (CLAUDE, ("TaskOutput", {"task_id": "b1"}, "<status>completed</status>\n<exit_code>0</exit_code>"), None),
        (
            CLAUDE,
            ("BashOutput", {"bash_id": "b1"}, "<status>completed</status>\n<exit_code>2</exit_code>"),
            "exit_code",
        ),
        (CLAUDE, ("BashOutput", {"bash_id": "b1"}, "<status>killed</status>"), "interrupted"),
        (CLAUDE, ("TaskStop", {"task_id": "b1"}, "Successfully stopped task: b1"), "interrupted"),
        (CLAUDE, ("notification", {}, notification("completed", "completed (exit code 0)")), None),
        (CLAUDE, ("notification", {}, notification("completed", "completed")), None),
        (CLAUDE, ("notification", {}, notification("failed", "failed with exit code 127")), "command_not_found"),
        (CLAUDE, ("notification", {}, notification("killed", "was stopped")), "interrupted"),
        (GEMINI, ("list_background_processes", {}, "- [PID 41] RUNNING: `pytest`"), "no_result"),
        (GEMINI, ("list_background_processes", {}, "- [PID 41] EXITED: `pytest` (Exit Code: 1)"), "exit_code"),
        (COPILOT, ("read_bash", {"shellId": "3"}, COPILOT[1]), "no_result"),
        (COPILOT, ("read_bash", {"shellId": "3"}, "x\n<shellId: 3 completed with exit code 1>"), "exit_code"),
        (COPILOT, ("stop_bash", {"shellId": "3"}, "<command with id: 3 stopped>"), "interrupted"),
    ],
)
def test_a_command_ends_as_the_news_of_its_job_says(start, poll, expected):
    running, command, news = jobs.Jobs(), call(start[0], {"command": "pytest"}, start[1]), call(*poll)
    running.follow(command)
    running.follow(news)
    assert outcome_and_class(command)[1] == expected
    assert outcome_and_class(news) == ("ok", None)


@pytest.mark.parametrize(
    ("command", "response", "expected"),
    [
        ("gh pr checks 1", "Exit code 8\nbuild\tpending", "pending"),
        ("sleep 9; gh pr checks", "Exit code 1\nno checks reported on the 'x' branch", "pending"),
        ("gh pr checks 1", "Exit code 1\nbuild\tpending\nlint\tfail", "exit_code"),
        ("wget x", "Exit code 8\npending", "exit_code"),
    ],
)
def test_checks_that_are_pending_have_not_failed(command, response, expected):
    assert outcome_and_class(trim_call(Call("Bash", is_error=True), {"command": command}, response))[1] == expected


def test_a_live_notification_settles_a_command_that_is_already_stored(machine):
    agent = machine.session()
    agent.turn(bash("pytest", STARTED))
    agent.turn(*[bash("ls")] * 25)
    assert machine.sql(CALLS)[0] == ("Bash", "cancelled", False)
    agent.send("UserPromptSubmit", prompt=notification("failed", "failed with exit code 1"))
    assert machine.sql(CALLS) == [("Bash", "error", True)] + [("Bash", "ok", False)] * 25


def test_an_import_settles_a_command_whose_notification_no_hook_saw(machine):
    started = bash("pytest", STARTED) | {"tool_use_id": "toolu_0123456789abcdef"}
    machine.session().turn(started)
    Transcript(cwd=machine.project).turn(started).prompt(notification("failed", "failed with exit code 1")).save(
        machine
    )
    machine.run("import")
    assert machine.sql(CALLS) == [("Bash", "error", True)]


def test_failures_in_a_polls_output_count_when_a_pipe_hid_the_exit_code(machine):
    output = "<status>completed</status>\n<exit_code>0</exit_code>\n<output>\n2 failed, 1 passed\n</output>"
    poll = {"tool_name": "TaskOutput", "tool_input": {"task_id": "b1"}, "tool_response": output}
    Transcript().turns(bash("pytest | tail", STARTED), poll).save(machine)
    machine.run("import")
    assert machine.sql(CALLS) == [("Bash", "ok", True), ("TaskOutput", "ok", False)]


@pytest.mark.parametrize(("is_polled", "failed"), [(False, False), (True, True)])
def test_a_notice_that_was_only_queued_settles_a_command_unless_a_poll_says_more(machine, is_polled, failed):
    session = Transcript().turn(bash("pytest | tail", STARTED))
    session.line("queue-operation", None, operation="enqueue", content=notification("completed", "completed"))
    if is_polled:
        output = "<status>completed</status>\n<output>\n2 failed\n</output>"
        session.turn({"tool_name": "TaskOutput", "tool_input": {"task_id": "b1"}, "tool_response": output})
    session.save(machine)
    machine.run("import")
    assert machine.sql(CALLS)[0] == ("Bash", "ok", failed)


def test_a_check_that_the_shell_leaves_running_is_no_pass(machine):
    left = ["pytest > log 2>&1 &", "nohup npm test | tee log & echo $!"]
    awaited = ["pytest & wait", "npm start & pytest 2>&1 && echo 'a & b'"]
    Transcript().turns(*map(bash, left + awaited)).save(machine)
    machine.run("import")
    assert [outcome for _, outcome, _ in machine.sql(CALLS)] == ["cancelled", "cancelled", "ok", "ok"]


def test_a_secret_file_that_a_live_job_prints_is_not_journalled(machine):
    output = "<status>completed</status>\n<exit_code>1</exit_code>\n<output>\nMAPS=marzipan\nError: no host\n</output>"
    poll = {"tool_name": "TaskOutput", "tool_input": {"task_id": "b1"}, "tool_response": output}
    machine.session().turns(bash("cat .env && make deploy", STARTED), poll)
    assert machine.sql(CALLS)[0] == ("Bash", "error", True)
    assert b"marzipan" not in machine.stored_bytes()
