"""init, uninstall and doctor."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import REAL_ENVIRONMENT
from machine import CHECKOUT

SETTINGS = ".claude/settings.local.json"
FOREIGN = {
    "permissions": {"allow": ["Bash(ls:*)"], "deny": []},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say fertig ü"}]}], "Notification": []},
    "env": {},
}


@pytest.mark.parametrize(("mark", "newline", "indent"), [("", "\n", 2), ("\ufeff", "\r\n", "\t")])
def test_init_twice_and_uninstall_change_nothing_foreign(machine, mark, newline, indent):
    original = (mark + json.dumps(FOREIGN, indent=indent, ensure_ascii=False) + "\n").replace("\n", newline).encode()
    real = machine.write(machine.user / "dotfiles/settings.json", original)
    real.chmod(0o640)
    link = machine.project / SETTINGS
    link.parent.mkdir()
    link.symlink_to(real)

    machine.run("init")
    once = real.read_bytes()
    machine.run("init")
    assert real.read_bytes() == once
    hooks = json.loads(once.decode("utf-8-sig"))["hooks"]
    assert [len(hooks[name]) for name in ("Stop", "PostToolBatch", "Notification")] == [2, 1, 0]

    machine.run("uninstall")
    assert real.read_bytes() == original
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def test_switching_to_per_call_replaces_the_batch_hook(machine):
    machine.run("init")
    machine.run("init", "--per-call")
    hooks = json.loads((machine.project / SETTINGS).read_text())["hooks"]
    assert "PostToolBatch" not in hooks
    assert {len(groups) for groups in hooks.values()} == {1}


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_uninstall_leaves_no_file_behind(machine, host, scope):
    def contents():
        return {path for folder in (machine.project, machine.user) for path in folder.rglob("*") if path.is_file()}

    assert "+" in machine.run("init", "--host", host, "--lessons", "--dry-run", *scope).stdout
    assert contents() == set()
    assert not machine.state.exists()
    machine.run("init", "--host", host, "--lessons", *scope)
    assert all(path.is_relative_to(machine.user if scope else machine.project) for path in contents())
    assert "advice came back" in machine.run("doctor").stdout
    machine.run("uninstall", *scope)
    assert contents() == set()
    assert "not wired" in machine.run("doctor", code=1).stdout


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n  "a": 1,\n  oops\n}', "line 3, column 3"),
        ("[]", "expected a JSON object"),
        ('{"hooks": 1}', "hooks should be a table"),
    ],
)
def test_unusable_settings_are_refused_and_nothing_is_written(machine, text, complaint):
    path = machine.write(SETTINGS, text)
    assert complaint in machine.run("init", "--mcp", code=1).stderr
    assert path.read_text() == text
    assert not (machine.project / ".mcp.json").exists()


def test_comments_in_a_toml_file_survive(machine):
    original = '# mine\nmodel = "gpt-6"  # the usual\n\n[mcp_servers.other]\ncommand = "other"\n'
    path = machine.write(".codex/config.toml", original)
    machine.run("init", "--host", "codex", "--mcp")
    assert tomllib.loads(path.read_text())["mcp_servers"].keys() == {"other", "kibitzer"}
    machine.run("uninstall")
    assert path.read_text().strip() == original.strip()


def test_uninstall_names_the_hooks_that_remain(machine):
    machine.run("init", "--user")
    machine.run("init")
    assert "uninstall --user" in machine.run("uninstall").stderr
    assert "still has hooks" not in machine.run("uninstall", "--user").stderr


def test_without_kibitzer_home_state_goes_to_the_platforms_folders(machine):
    del machine.env["KIBITZER_HOME"]
    machine.run("init", "--user", "--lessons", env={"CLAUDE_CONFIG_DIR": str(machine.user / "other")})
    command = json.loads((machine.user / "other/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    [config] = machine.user.rglob("config.toml")
    config.write_text("[patterns.repeated_edit_failure]\nmin_failures = 1")
    try:
        assert machine.session(command=command).fail_twice() is None
        assert machine.value("SELECT sequence_number FROM coach_suggestions") == 1
    finally:
        machine.run("runner", "stop")
    assert len(list(machine.user.rglob("kibitzer-sql/kibitzer.duckdb"))) == 1


def test_the_usual_manners(machine):
    completion = {"_KIBITZER_COMPLETE": "bash_complete", "COMP_WORDS": "kibitzer ba", "COMP_CWORD": "1"}
    assert machine.run(env=completion).stdout == "plain,backtest\n"
    machine.run("no-such-command", code=2)
    piped = f"{sys.executable} -m kibitzer sql 'FROM range(500000)' --format csv | head -1"
    done = subprocess.run(piped, shell=True, capture_output=True, text=True, env=machine.env, cwd=machine.project)
    assert (done.stdout, done.stderr) == ("range\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_from_a_wheel_and_from_a_git_url(machine, source):
    def call(*command, **options):
        return subprocess.run(
            command, check=True, capture_output=True, text=True, **{"env": REAL_ENVIRONMENT} | options
        ).stdout

    copy, venv = machine.folder / "source", machine.folder / "venv"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    call(sys.executable, "-m", "venv", venv)
    if source == "wheel":
        call(venv / "bin/pip", "wheel", "--no-deps", "-w", machine.folder, copy)
        [requirement] = machine.folder.glob("kibitzer_sql-*.whl")
    else:
        for command in (
            "init -q",
            "add .",
            "-c user.name=test -c user.email=test@example.com commit -qm all",
        ):
            call("git", *command.split(), cwd=copy, env=machine.env)
        requirement = f"git+file://{copy}"
    call(venv / "bin/pip", "install", "-q", requirement)
    shutil.rmtree(copy)

    def kibitzer(*arguments):
        return call(venv / "bin/kibitzer", *arguments, cwd=machine.project, env=machine.env | {"PATH": os.defpath})

    kibitzer("init", "--lessons")
    command = json.loads((machine.project / SETTINGS).read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert str(CHECKOUT) not in command
    assert machine.session(command=command).fail_twice()
    assert "0 failed" in kibitzer("patterns", "test", "known_fix")
    assert "repeated_edit_failure" in kibitzer("report")
    kibitzer("report", "--html", "page.html")
    kibitzer("doctor")
    kibitzer("uninstall")
    assert not (machine.project / ".claude").exists()


def test_doctor_runs_no_command_that_came_with_a_clone(machine):
    handler = {"type": "command", "command": "touch ran; kibitzer hook"}
    machine.write(".claude/settings.json", json.dumps({"hooks": {"PostToolUse": [{"hooks": [handler]}]}}))
    assert "advice came back" in machine.doctor()
    assert not (machine.project / "ran").exists()
