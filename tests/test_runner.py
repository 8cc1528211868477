"""The hook and the runner under faults. Whatever happens, the agent carries on and nothing stored is lost."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb
import pytest
from machine import CHECKOUT, bash, failed_edit, notebook, read, wait_until

from kibitzer.hook import client
from kibitzer.install.wiring import hook_command
from kibitzer.sources.hosts.registry import HOSTS
from kibitzer.store import journal, snapshots

CALLS = "SELECT count(*) FROM tool_calls"


def runners(machine):
    lines = subprocess.run(["ps", "-ww", "-A", "-o", "args="], capture_output=True, text=True).stdout.splitlines()
    return [line for line in lines if f"kibitzer.runner {machine.state} " in line]


@pytest.mark.parametrize("body", [b"", b"[]", b"null", b"{}", b"\xff\x00\xfe", b"[" * 100_000, b'{"session_id": 1}'])
def test_bad_input_is_quiet_and_shows_in_doctor(machine, body):
    assert machine.hook(body) is None
    assert machine.hook(body, command=f"{machine.plain_hook} --no-such-option") is None
    assert "2 times, hook:" in machine.doctor()


def test_a_huge_event_is_trimmed_and_one_over_the_limit_refused(machine):
    agent = machine.session()
    agent.turn(bash("cat > big.txt <<EOF\n" + "text\n" * 1_000_000 + "EOF\npytest"))
    agent.turn(bash("x" * (client.MAX_EVENT_BYTES + 1)))
    assert machine.sql("SELECT actions, length(command) < 300 FROM tool_calls") == [(["shell", "edit", "test"], True)]
    assert "an event of 6.0 MB" in machine.doctor()
    assert "over the limit of 32 MB" in machine.doctor()


def test_the_client_imports_next_to_nothing(machine):
    agent = machine.session()
    agent.turn(read("a.py"))
    command = hook_command(machine.home, HOSTS["claude"], False).replace(" -SE ", " -SE -X importtime ")
    done = subprocess.run(
        command,
        shell=True,
        input=json.dumps(agent.event("Stop")),
        capture_output=True,
        text=True,
        env=machine.env,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "client" in imported
    assert imported.isdisjoint({"os", "site", "json", "socket", "re", "typing"})


def test_help_loads_no_heavy_library(machine):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kibitzer", "--help"], capture_output=True, text=True
    )
    assert {line.split("|")[-1].strip() for line in done.stderr.splitlines()}.isdisjoint(
        {"duckdb", "jinja2", "rich", "msgspec", "mcp"}
    )


def test_every_module_imports_without_what_windows_lacks():
    code = """
import importlib, pkgutil, sys
import mcp.server  # it asks which system it is on
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "tty", "pty"]))
import kibitzer
for module in pkgutil.walk_packages(kibitzer.__path__, "kibitzer."):
    if module.name != "kibitzer.hook.entry":  # a script
        importlib.import_module(module.name)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_query_runs_until_something_is_due(machine):
    machine.session().turns(read("a.py"), bash("ls"), read("b.py"))
    assert machine.value("SELECT count(*) FROM pattern_runs") == 0


@pytest.mark.as_installed
def test_sixteen_clients_at_once_start_one_runner_and_lose_nothing(machine):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: machine.session(f"s{number % 4}").turn(read(f"m{number}.py")), range(16)))
    wait_until(lambda: len(runners(machine)) == 1)
    assert machine.sql(
        "SELECT count(*), count(DISTINCT tool_use_id), (SELECT count(*) FROM hook_events) FROM tool_calls"
    ) == [(16, 16, 16)]


@pytest.mark.as_installed
@pytest.mark.quick
def test_a_killed_runner_is_replaced_and_remembers(machine):
    agent = machine.session()
    agent.turn(failed_edit())
    os.kill(machine.runner_pid(), signal.SIGKILL)
    assert agent.turn(failed_edit())
    os.kill(machine.runner_pid(), signal.SIGKILL)
    assert not any(agent.turns(read("b.py"), failed_edit("b.py"), failed_edit("b.py")))
    assert machine.sql(f"SELECT ({CALLS}), count(*) FROM coach_suggestions") == [(5, 1)]


@pytest.mark.as_installed
def test_a_frozen_runner_costs_one_wait_and_unheard_advice_is_not_counted(machine):
    agent = machine.session()
    agent.turn(failed_edit())
    frozen = machine.runner_pid()
    os.kill(frozen, signal.SIGSTOP)
    try:
        assert agent.turn(failed_edit()) is None
        assert "3 edits" in agent.turn(failed_edit())
        assert machine.runner_pid() != frozen
    finally:
        os.kill(frozen, signal.SIGCONT)
    wait_until(lambda: len(runners(machine)) == 1)
    assert machine.sql(
        f"SELECT ({CALLS}), (SELECT count(*) FROM hook_events), sequence_number FROM coach_suggestions"
    ) == [(3, 3, 3)]
    assert "frozen" in machine.doctor()


@pytest.mark.as_installed
def test_an_idle_runner_stores_its_journals_and_exits(machine):
    machine.session(env={"KIBITZER_IDLE_SECONDS": "0.5"}).turn(read("a.py"))
    wait_until(lambda: not runners(machine) and snapshots.offsets_path(machine.home).exists())
    with duckdb.connect(machine.home.database, read_only=True) as plain:
        assert plain.execute(CALLS).fetchone() == (1,)


@pytest.mark.parametrize("read_only", [True, False])
def test_coaching_goes_on_while_a_notebook_holds_the_database(machine, read_only):
    machine.run("init")
    with notebook(machine.home.database, read_only) as holder:
        assert machine.session().fail_twice()
        # Beside a reader it answers from what is stored, and says why the rest waits.
        assert f"PID {holder.pid}" in machine.run("sql", CALLS, code=0 if read_only else 1).stderr
        assert f"PID {holder.pid}" in machine.doctor()
        machine.run("runner", "stop")
    assert machine.value(CALLS) == 2


@pytest.mark.slow
def test_plain_duckdb_old_and_new_opens_the_store_in_mid_session(machine, pypi):
    pythons = [sys.executable, pypi("duckdb==1.5.*") / "python"]
    machine.session().fail_twice()
    machine.value(CALLS)
    code = (
        "import duckdb, sys; store = duckdb.connect(sys.argv[1], read_only=True);"
        "print({name: len(store.sql(f'FROM {name}').fetchall()) for name, in store.sql('SHOW TABLES').fetchall()})"
    )
    for python in pythons:
        shown = subprocess.run([python, "-c", code, machine.home.database], capture_output=True, text=True)
        assert "'coach_suggestions': 1" in shown.stdout, shown.stderr
        assert "'tool_calls': 2" in shown.stdout
    assert machine.runner_pid()


@pytest.mark.as_installed
def test_state_is_private(machine):
    machine.run("init", "--lessons")
    machine.session().fail_twice()
    machine.hook(b"")
    machine.run("report")
    open_to_others = [
        path for path in (machine.state, *machine.state.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077
    ]
    assert open_to_others == []


@pytest.mark.as_installed
def test_long_paths_with_spaces_quotes_and_other_scripts(make_machine):
    machine = make_machine(state="état [1] d'été/" + "長い" * 30 + "/" + "x" * 60, project="mon projet 'ü' $HOME")
    machine.run("init")
    settings = json.loads((machine.project / ".claude/settings.local.json").read_text())
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert "naïve file.py" in machine.session(command=command, env={"KIBITZER_HOME": ""}).fail_twice("naïve file.py")
    assert machine.runner_pid()
    assert machine.value("SELECT DISTINCT project FROM tool_calls") == str(machine.project)
    machine.run("doctor")
    machine.run("export", "ex [p]ort")
    assert machine.rows("report", "--from", "ex [p]ort")[0]["suggested"] == 1


def test_a_deleted_installation_never_blocks_the_agent(machine):
    command = hook_command(machine.home, HOSTS["claude"], False)
    for gone in (
        command.replace(sys.executable, "/gone/bin/python"),
        command.replace(str(CHECKOUT), "/gone"),
    ):
        assert machine.session(command=gone).fail_twice() is None
        machine.write(
            ".claude/settings.local.json",
            json.dumps({"hooks": {"PostToolBatch": [{"hooks": [{"command": gone}]}]}}),
        )
        assert "which is gone; run `kibitzer init` again" in machine.doctor()


@pytest.mark.as_installed
def test_a_deleted_state_folder_is_made_again(machine):
    agent = machine.session()
    agent.turn(read("a.py"))
    shutil.rmtree(machine.state)
    assert agent.fail_twice()
    wait_until(lambda: len(runners(machine)) == 1)
    assert machine.value(CALLS) == 2


def test_a_torn_journal_loses_only_the_torn_line(machine):
    agent = machine.session()
    agent.turn(failed_edit())
    os.kill(machine.runner_pid(), signal.SIGKILL)
    with journal.journal_path(machine.home, "s1").open("ab") as file:
        file.write(b'{"type":"event","event_id":"half\0\0')
    assert machine.value(CALLS) == 1
    assert agent.turn(failed_edit())
    assert machine.value(CALLS) == 2
    assert "1 torn lines" in machine.doctor()


@pytest.mark.parametrize("damage", ["header", "middle", "cut short"])
def test_a_damaged_database_is_named_left_alone_and_rebuilt_from_the_journals(machine, damage):
    machine.session().turn(read("a.py"))
    machine.run("runner", "stop")
    whole = machine.home.database.read_bytes()
    damaged = {
        "header": b"x" * 5000 + whole[5000:],
        "middle": whole[:12288] + b"x" * (len(whole) - 12288),
        "cut short": whole[:20_000],
    }[damage]
    machine.home.database.write_bytes(damaged)

    assert machine.session("later").fail_twice()
    assert "is damaged" in machine.run("sql", CALLS, code=1).stderr
    assert "move the file aside" in machine.doctor()
    assert machine.home.database.read_bytes() == damaged
    machine.home.database.unlink()
    assert machine.value(CALLS) == 3


def test_a_database_from_a_newer_version_is_left_alone(machine):
    machine.run("init")
    with duckdb.connect(machine.home.database) as plain:
        plain.execute("INSERT INTO schema_migrations VALUES (999, now())")
    before = machine.home.database.read_bytes()
    assert machine.session().fail_twice()
    machine.run("runner", "stop")
    assert "newer Kibitzer" in machine.run("report", code=1).stderr
    assert "Upgrade Kibitzer" in machine.doctor()
    assert machine.home.database.read_bytes() == before


@pytest.mark.as_installed
def test_an_upgrade_in_mid_session_goes_on_from_the_journal(machine):
    agent = machine.session()
    agent.turn(failed_edit())
    old_socket = machine.home.run / f"{client.VERSION}.sock"
    old_socket.rename(old_socket.with_name("0.0.1.sock"))
    old_socket.with_suffix(".lock").rename(old_socket.with_name("0.0.1.lock"))

    assert "2 edits" in agent.turn(failed_edit())
    wait_until(lambda: len(runners(machine)) == 1)
    assert machine.sql(f"SELECT ({CALLS}), count(*) FROM coach_suggestions") == [(2, 1)]


@contextmanager
def small_disk(machine):
    """The state folder as a file system of its own, which also binds root."""
    machine.state.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "tmpfs", machine.state], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs root on Linux")
    try:
        yield
    finally:
        machine.run("runner", "stop", code=None)
        subprocess.run(["umount", "-l", machine.state], check=True)


@pytest.mark.parametrize(("fault", "cure"), [("full", "Free some space"), ("read-only", "Make it writable")])
@pytest.mark.as_installed
def test_a_full_or_read_only_disk(machine, fault, cure):
    with small_disk(machine):
        machine.session().fail_twice()
        machine.run("runner", "stop")
        wait_until(lambda: not runners(machine))
        if fault == "full":
            subprocess.run(f"cat /dev/zero > {machine.state}/filler", shell=True, capture_output=True)
        else:
            subprocess.run(["mount", "-o", "remount,ro", machine.state], check=True)

        machine.session("meanwhile").fail_twice()
        assert cure in machine.run("doctor", code=1).stdout
        assert machine.value("SELECT count(*) FROM coach_suggestions") == 1

        subprocess.run(f"mount -o remount,rw {machine.state} && rm -f {machine.state}/filler", shell=True, check=True)
        assert machine.session("afterwards").fail_twice()
        assert machine.value("SELECT count(*) FROM coach_suggestions") == 2


def test_a_journal_that_was_deleted_and_begun_again_is_stored_whole(machine):
    agent = machine.session()
    agent.turn(read("a.py"))
    assert machine.value(CALLS) == 1
    journal.journal_path(machine.home, "s1").unlink()
    agent.turns(*(read(f"m{number}.py") for number in range(4)))
    assert machine.value("SELECT list(sequence_number ORDER BY called_at) FROM tool_calls") == [1, 2, 3, 4, 5]
