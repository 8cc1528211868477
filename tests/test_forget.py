"""History leaving the machine for good."""

import copy
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from history import MARKER, checkout, git, stored_sessions, stored_text, work, worked
from machine import bash, read, wait_until
from transcripts import Transcript


@pytest.mark.quick
def test_forget_removes_the_bytes_and_an_import_does_not_bring_them_back(machine):
    work(machine, "doomed-1")
    machine.session("kept").fail_twice()
    original = Transcript("doomed-1", machine.project).prompt(MARKER).turn(bash(f"pytest {MARKER}"))
    fork = copy.deepcopy(original)
    fork.lines = [line | {"sessionId": "fork"} for line in fork.lines]
    original.save(machine)
    machine.run("import")
    machine.run("report")
    assert MARKER in stored_text(machine)

    assert "Would forget 1 session " in machine.run("forget", "--session", "doomed", "--dry-run").stdout
    for answer in ("", "n\n"):
        assert "--yes" in machine.run("forget", "--session", "doomed", input=answer, code=1).stderr
    assert MARKER in stored_text(machine)
    machine.run("forget", "--session", "doomed", input="y\n")
    fork.save(machine, "fork.jsonl")
    original.save(machine)
    machine.run("import")
    assert MARKER not in stored_text(machine)
    assert "doomed-1" not in stored_text(machine)
    assert machine.sql("SELECT session_id, count(*) FROM tool_calls GROUP BY ALL") == [("kept", 2)]
    assert machine.sql("SELECT session_id FROM coach_suggestions") == [("kept",)]
    assert machine.value("SELECT count(*) FROM model_turns") == 0
    assert machine.home.database.stat().st_mode & 0o077 == 0
    assert machine.value("SELECT count(comment) FROM duckdb_views() WHERE view_name = 'coach_suggestions'") == 1


@pytest.mark.parametrize(
    ("option", "kept"),
    [
        (["--project", "app"], ["lib-new", "lib-old"]),
        (["--older-than", "2026-03-05"], ["app-new", "lib-new"]),
    ],
)
def test_forget_by_project_or_age_also_covers_what_was_not_imported_yet(machine, option, kept):
    def save(name, day):
        Transcript(name, f"/work/{name[:3]}", day).turn(read("a.py")).save(machine)

    for name in ("app-old", "lib-old", "app-new", "lib-new"):
        save(name, 1 if "old" in name else 9)
    machine.run("import")
    machine.run("forget", *option, "--yes")
    save("app-unseen", 2)
    assert "`forget` covers: 1" in machine.run("import").stderr
    assert machine.value("SELECT list(session_id ORDER BY session_id) FROM sessions") == kept


def test_forget_refuses_a_name_that_two_projects_share(machine):
    for owner in ("work", "play"):
        Transcript(owner, f"/{owner}/app").turn(read("a.py")).save(machine)
    machine.run("import")
    assert "/play/app or /work/app" in machine.run("forget", "--project", "app", "--yes", code=1).stderr
    machine.run("forget", "--project", "/play/app", "--yes")
    assert machine.sql("SELECT session_id FROM sessions") == [("work",)]


def test_forget_must_be_told_what(machine):
    machine.run("forget", code=2)
    assert "no stored session" in machine.run("forget", "--session", "nobody", code=1).stderr
    machine.session().turn(read("a.py"))
    for option in ("--session", "--project"):
        machine.run("forget", option, "", "--older-than", "0d", code=2)
    assert machine.value("SELECT count(*) FROM tool_calls") == 1


def test_forget_names_every_project_that_loses_a_session(machine):
    visitor = Transcript("visitor", "/work/lib").turn(bash("ls"))
    visitor.fields["cwd"] = str(checkout(machine.user / "app"))
    visitor.turn(bash("pwd")).save(machine)
    worked(machine, "own", machine.user / "app")
    machine.run("import")
    asked = machine.run("forget", "--project", "app", input="n\n", code=1).stderr
    for said in (asked, machine.run("forget", "--project", "app", "--yes").stdout):
        assert "/work/lib: 1 session" in said
        assert f"{machine.user}/app: 1 session" in said


def test_a_subfolder_never_stands_for_the_project_around_it(machine):
    (machine.project / "docs").mkdir()
    worked(machine, "here", machine.project)
    machine.run("import")
    for name in ("docs", "./docs", "docs/", machine.project / "docs"):
        assert "only a part of" in machine.run("forget", "--project", name, "--yes", code=1).stderr
    worked(machine, "there", "/work/docs")
    machine.run("import")
    assert "could mean" in machine.run("forget", "--project", "docs", "--yes", code=1).stderr
    assert machine.rows("report", "tool_use", "--project", "docs") == machine.rows(
        "report", "tool_use", "--project", "/work/docs"
    )
    machine.run("forget", "--project", ".", "--yes", cwd=machine.project / "docs")
    assert stored_sessions(machine) == ["there"]


def test_a_project_is_forgotten_before_its_first_import_in_every_clone_and_worktree(machine):
    main = checkout(machine.user / MARKER, "git@example.com:us/client.git")
    clone = checkout(machine.user / "second", "https://example.com/us/client")
    git(main, "worktree", "add", "-q", "../tree")
    for number, folder in enumerate((main, main / "deleted", clone, machine.user / "tree")):
        worked(machine, f"s{number}", folder, f"echo {MARKER}")
    worked(machine, "other", machine.project)
    machine.run("forget", "--project", main, "--yes")
    machine.run("import")
    assert stored_sessions(machine) == ["other"]
    assert MARKER not in stored_text(machine)


def test_a_windows_project_is_forgotten_in_any_letter_case(machine):
    worked(machine, "stored", r"C:\Code\Shop")
    machine.run("import")
    worked(machine, "unseen", r"C:\Code\SHOP", day=2)
    worked(machine, "other", r"C:\Code\Lib", day=3)
    machine.run("forget", "--project", r"c:\code\shop", "--yes")
    machine.run("import")
    assert stored_sessions(machine) == ["other"]


def test_the_subfolders_of_a_deleted_project_go_with_it(machine):
    for name in ("app", "app/src", "apple"):
        worked(machine, name.replace("/", "-"), f"/home/ann/{name}")
    worked(machine, "home", "/home/ann")
    machine.run("import")
    machine.run("forget", "--project", "/home/ann", "--yes")
    assert stored_sessions(machine) == ["app", "app-src", "apple"]
    worked(machine, "unseen", "/home/ann/app/lib/deep")
    machine.run("forget", "--project", "app", "--yes")
    machine.run("import")
    assert stored_sessions(machine) == ["apple"]


def test_a_whole_id_is_forgotten_before_its_import_and_so_is_its_copy_in_a_fork(machine):
    name = "0e5d7c52-1111-4222-8333-444455556666"
    fork = copy.deepcopy(worked(machine, name, machine.project, f"echo {MARKER}")).turn(bash("echo own"))
    fork.lines = [line | {"sessionId": "fork"} for line in fork.lines]
    fork.save(machine, "fork.jsonl")
    machine.run("forget", "--session", name, "--yes")
    machine.run("import")
    assert machine.sql("SELECT session_id, command FROM tool_calls") == [("fork", "echo own")]


@pytest.mark.parametrize("choice", [["--all"], ["--before", "2099-01-01"], ["--project", "/work/app"]])
def test_what_happens_after_a_forget_is_kept_and_nothing_from_before(machine, choice):
    going_on = Transcript("going-on").prompt(MARKER).turn(bash(f"echo {MARKER}"))
    machine.run("forget", *choice, "--yes")
    going_on.at = datetime.now(UTC) + timedelta(seconds=1)
    going_on.turn(bash("echo later")).save(machine)
    machine.run("import")
    assert machine.sql("SELECT command FROM tool_calls") == [("echo later",)]
    assert MARKER not in stored_text(machine)


def test_advice_that_quoted_a_forgotten_session_loses_its_text(machine):
    failure = bash("pytest", "Exit code 1\nModuleNotFoundError: No module named 'yaml'")
    teacher = Transcript("teacher", machine.project).prompt("Test it")
    teacher.turns(failure, bash(f"pip install {MARKER}"), bash("pytest", "3 passed")).save(machine)
    Transcript("uncoached", machine.project, day=2).prompt("Again").turns(failure, read("a.py")).save(machine)
    machine.run("import")
    pupil = machine.session("pupil")
    wait_until(lambda: MARKER in (pupil.turn(failure) or ""))
    pupil.turns(read("b.py"), read("c.py"))
    pupil.fail_twice()
    machine.run("report")
    calls = "SELECT count(*) FROM tool_calls WHERE session_id = 'pupil'"
    before = machine.value(calls)

    machine.run("forget", "--session", "teacher", "--yes")
    assert MARKER not in stored_text(machine)
    messages = dict(machine.sql("SELECT suggestion_type, message FROM findings"))
    assert messages["known_fix"] == ""
    assert "a.py" in messages["repeated_edit_failure"]
    assert MARKER not in (pupil.turn(failure) or "")
    machine.run("report")
    assert MARKER not in stored_text(machine)
    assert machine.value(calls) == before + 1


def test_forget_all_leaves_no_name_of_a_project(machine):
    folder = checkout(machine.user / MARKER, f"https://example.com/us/{MARKER}")
    machine.session("live", cwd=str(folder)).fail_twice()
    worked(machine, "imported", folder)
    machine.run("import")
    machine.run("forget", "--all", "--session", "live", code=2)
    shutil.rmtree(folder)
    machine.write(machine.home.journals / "torn.jsonl", f'\n{{"type":"event","cwd":"{MARKER}')
    machine.run("forget", "--all", "--yes")
    machine.run("import")
    assert MARKER not in stored_text(machine)
