"""`forget`, `export` and `import` when they are killed, short of disk, or run at once."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from history import MARKER, everything_in, stored_sessions, stored_text, work, worked
from machine import bash, wait_until
from transcripts import Transcript

from kibitzer.store import exports
from kibitzer.store.scratch import scratch_folder

KILLS = 10_000 if os.environ.get("KIBITZER_TEST_FUZZ") == "long" else 12
COMPARED = ("sessions", "hook_events", "tool_calls", "model_turns", "prompts", "findings")


def start(machine, *command, **options):
    words = [sys.executable, *map(str, command)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, cwd=machine.project, env=machine.env, **pipes, **options)


def after_each_kill(machine, *arguments):
    """Runs the command to its end, and then from the same start to many points. Yields after each run."""
    saved, folders = machine.folder / "saved", (machine.state, machine.project)
    for folder in folders:
        shutil.copytree(folder, saved / folder.name)

    def run(kill_at):
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(saved / folder.name, folder)
        process = start(machine, Path(__file__).with_name("killer.py"), kill_at, *arguments)
        said = process.communicate()[1]
        assert process.returncode == (-signal.SIGKILL if kill_at else 0), said
        return said

    steps = int(run(0).split()[-1])
    yield
    stretch = max(steps // KILLS, 1)
    for first in range(1, steps - stretch, stretch):
        run(first + random.Random(first).randrange(stretch))
        yield


def rows_of(store):
    return [store.execute(f"FROM {table} ORDER BY ALL").fetchall() for table in COMPARED]


def stored(machine):
    with duckdb.connect(machine.home.database, read_only=True) as store:
        return rows_of(store)


@pytest.mark.slow
def test_a_killed_forget_leaves_the_old_state_or_the_new_and_can_be_run_again(machine):
    work(machine, "live")
    worked(machine, "imported", machine.project, f"echo {MARKER}")
    worked(machine, "kept", "/work/lib")
    machine.run("runner", "stop")
    machine.run("import")
    command = ("forget", "--project", machine.project, "--yes")
    old, found = stored(machine), []
    for _ in after_each_kill(machine, *command):
        found.append(stored(machine))
        assert found[-1] in (old, found[0])
        if found[-1] == old:
            machine.run(*command)
        assert stored(machine) == found[0]
        assert MARKER not in stored_text(machine)
    assert old in found[1:]
    assert found[0] in found[1:]


@pytest.mark.slow
def test_a_killed_export_leaves_the_old_export_or_the_new_and_no_draft(machine):
    def exported():
        with exports.combined([machine.project / "out"]) as store:
            return rows_of(store)

    worked(machine, "first", "/work/app", f"echo {MARKER}")
    machine.run("import")
    machine.run("export", "out")
    worked(machine, "second", "/work/app", f"echo {MARKER}", day=40)
    machine.run("import")
    machine.run("report")
    old, found = exported(), []
    for _ in after_each_kill(machine, "export", "out", "--with-text"):
        found.append(exported())
        assert found[-1] in (old, found[0])
        machine.run("export", "out")
        assert MARKER not in everything_in(machine.project)
        assert not machine.home.scratch.exists()
    assert old in found[1:]
    assert found[0] in found[1:]


@pytest.mark.slow
def test_a_killed_import_leaves_the_old_state_or_the_new_and_no_staged_files(machine):
    growing = worked(machine, "growing", "/work/app")
    machine.run("import")
    growing.turn(bash("pwd")).save(machine)
    worked(machine, "new", "/work/app.worktrees/fix")
    old, found = stored(machine), []
    for _ in after_each_kill(machine, "import"):
        machine.run("sql", "SELECT 1")  # prices and memories are filled in by whichever command comes next
        found.append(stored(machine))
        assert found[-1] in (old, found[0])
        machine.run("import")
        assert stored(machine) == found[0]
        assert not list(machine.home.run.rglob("*.jsonl"))
    assert old in found[1:]


@pytest.mark.parametrize("limit", [0, 20_000, 300_000])
def test_a_forget_that_is_short_of_disk_says_so_and_changes_nothing(machine, limit):
    work(machine, "live")
    machine.run("runner", "stop")
    worked(machine, "kept", "/work/lib")
    machine.run("import")
    old = stored(machine)
    process = start(
        machine,
        *("-m", "kibitzer", "forget", "--session", "live", "--yes"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "the disk is full" in process.communicate()[1]
    assert stored(machine) == old
    assert list(machine.home.journals.iterdir())
    machine.run("forget", "--session", "live", "--yes")
    assert MARKER not in stored_text(machine)


def test_short_of_disk_a_query_answers_from_what_is_stored(machine):
    worked(machine, "stored", "/work/lib")
    machine.run("import")
    machine.session("waiting", env={"KIBITZER_RUNNER": "inline"}).turns(bash("ls"), bash("pwd"))
    process = start(
        machine,
        *("-m", "kibitzer", "sql", "SELECT session_id FROM sessions"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    rows, said = process.communicate()
    assert "stored" in rows
    assert "waiting" in said


def test_forget_waits_for_an_import_and_covers_what_that_stored(machine):
    for number in range(3):
        Transcript(f"s{number}").turns(*[bash(f"echo {MARKER}")] * 300).save(machine)
    worked(machine, "kept", "/work/lib")
    importing = start(machine, "-m", "kibitzer", "import")
    wait_until(lambda: machine.home.scratch.exists() or importing.poll() is not None)
    importing.send_signal(signal.SIGSTOP)
    forgetting = start(machine, "-m", "kibitzer", "forget", "--project", "/work/app", "--yes")
    said = forgetting.stderr.readline()
    importing.send_signal(signal.SIGCONT)
    assert "Waiting for another" in said
    assert "Added 4 sessions" in importing.communicate()[0]
    assert "Forgot 3 sessions" in forgetting.communicate()[0]
    assert stored_sessions(machine) == ["kept"]
    assert MARKER not in stored_text(machine)


def test_abandoned_drafts_go_at_the_next_write_but_not_those_in_use(machine):
    with scratch_folder(machine.home, print) as scratch:
        machine.run("sql", "SELECT 1")
        assert scratch.exists()
    for folder in (machine.home.scratch, machine.home.run / "staging-1"):
        machine.write(folder / "hook_events.jsonl", MARKER)
    machine.session().turn(bash("ls"))
    machine.run("sql", "SELECT 1")
    assert MARKER not in stored_text(machine)
