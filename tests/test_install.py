"""init, uninstall and doctor."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import REAL_ENVIRONMENT
from hypothesis import given
from hypothesis import strategies as st
from machine import CHECKOUT, failed_edit

from kibitzer.errors import KibitzerError
from kibitzer.install.edits import Edits
from kibitzer.install.json_text import rewritten
from kibitzer.sources.documents import parse_json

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


@pytest.mark.quick
def test_switching_to_per_call_replaces_the_batch_hook(machine):
    machine.run("init")
    machine.run("init", "--per-call")
    hooks = json.loads((machine.project / SETTINGS).read_text())["hooks"]
    assert "PostToolBatch" not in hooks
    assert {len(groups) for groups in hooks.values()} == {1}


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot"])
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
        ('{"limit": NaN}', "cannot be changed safely"),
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


COMMENTED = """\
// mine
{
  "ui": { "theme": "Dracula" /* dark */ },
  "limit": 1e+21,
  "docs": "https://example.com/a//b",
  "hooks": {
    "AfterTool": [
      { "hooks": [{ "type": "command", "command": "fmt" }] } // after every tool
    ]
  } // the end
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_in_json_settings_survive_init_and_uninstall(machine, newline):
    path = machine.write(".gemini/settings.json", original := COMMENTED.replace("\n", newline).encode())
    machine.run("init", "--host", "gemini", "--mcp")
    assert len(parse_json(path.read_text())["hooks"]["AfterTool"]) == 2
    assert hooks_verdicts(machine, "gemini")[0] == "ok"
    machine.run("uninstall")
    assert path.read_bytes() == original


def test_comments_are_refused_where_the_host_would_skip_the_file(machine):
    machine.write(SETTINGS, "{\n  // mine\n}")
    assert "line 2, column 3: the agent does not allow comments" in machine.run("init", code=1).stderr


NAMES = st.sampled_from(["a", "b", "c", "é//"])
VALUES = st.recursive(
    st.integers(0, 2) | NAMES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3)
)
TABLES = st.dictionaries(NAMES, VALUES, max_size=3)


@given(TABLES, TABLES, st.sampled_from(["\n", " // note\n", " /* note */\n", " /* note */ ", ""]))
def test_json_text_can_be_rewritten_to_any_value(before, after, line_end):
    text = "// kept\n" + json.dumps(before, indent=2).replace("\n", line_end)
    result = rewritten(text, before, after)
    assert parse_json(result) == after
    assert result.startswith("// kept\n")


def hooks_rows(machine, host, **options):
    return [row for row in machine.rows("doctor", "--host", host, code=None, **options) if row["check"] == "hooks"]


def hooks_verdicts(machine, host, **options):
    return [row["status"] for row in hooks_rows(machine, host, **options)]


@pytest.mark.parametrize(
    ("host", "off_file", "off", "on_file", "on"),
    [
        ("claude", "~/.claude/settings.json", '{"disableAllHooks": true}', ".claude/settings.json", "true>false"),
        ("codex", "~/.codex/config.toml", "features.codex_hooks = false", ".codex/config.toml", "false>true"),
        ("gemini", "~/.gemini/settings.json", '{"hooksConfig": {"disabled": ["kibitzer"]}}', None, None),
        ("copilot", "~/.copilot/settings.json", '// off\n{"disableAllHooks": true}', None, None),
    ],
)
def test_doctor_names_the_switch_that_decides(machine, host, off_file, off, on_file, on):
    machine.run("init", "--host", host)
    path = machine.write(machine.user / off_file[2:], off)
    assert any(f"{path} switches the hooks off" in row["detail"] for row in hooks_rows(machine, host))
    if on_file:
        machine.write(on_file, off.replace(*on.split(">")))
        assert "fault" not in hooks_verdicts(machine, host)


def test_worktrees_and_subfolders_are_wired_where_the_host_looks(machine):
    machine.write(".git/worktrees/topic/commondir", "../..\n")
    topic = machine.write(machine.folder / "topic/.git", f"gitdir: {machine.project}/.git/worktrees/topic\n").parent
    web = machine.write("web/index.html", "").parent
    for host in ("codex", "gemini"):
        machine.run("init", "--host", host)
    assert "only if" in hooks_rows(machine, "codex", cwd=topic)[0]["detail"]
    assert "does not read" in hooks_rows(machine, "gemini", cwd=web)[0]["detail"]

    for host, folder in (("codex", topic), ("gemini", web)):
        machine.run("init", "--host", host, cwd=folder)
        assert hooks_verdicts(machine, host, cwd=folder)[0] == "ok"
        machine.run("uninstall", "--host", host, cwd=folder)
        assert not list(machine.folder.rglob(f".{host}/*.json"))


def test_hooks_from_the_first_release_work_and_doctor_says_what_they_lack(machine):
    machine.run("init")
    settings = json.loads((machine.project / SETTINGS).read_text())
    del settings["hooks"]["PermissionRequest"]
    machine.write(SETTINGS, json.dumps(settings))
    [row] = hooks_rows(machine, "claude")
    assert row["status"] == "warning"
    assert "lacks PermissionRequest; run `kibitzer init` again" in row["detail"]
    machine.run("init")
    assert hooks_verdicts(machine, "claude") == ["ok"]


def command_in(path, event):
    [group] = json.loads(path.read_text())["hooks"][event]
    return group["hooks"][0]["command"]


def test_a_shared_setup_has_no_paths_is_silent_without_kibitzer_and_doubles_nothing(machine):
    machine.run("init", "--shared")
    machine.run("init")
    shared = command_in(machine.project / ".claude/settings.json", "PostToolBatch")
    assert "/" not in shared.replace("/dev/null", "")
    bare = subprocess.run(shared, shell=True, input=bytes(1 << 20), capture_output=True, env={"PATH": os.defpath})
    assert (bare.returncode, bare.stdout, bare.stderr) == (0, b"", b"")

    batches = [machine.session().batch(failed_edit()) for _ in range(2)]
    replies = [machine.hook(batch, command=command) for batch in batches for command in (shared, None)]
    assert [bool(reply) for reply in replies] == [False, False, True, False]
    assert machine.value("SELECT count(*) FROM hook_events") == 2
    assert "uninstall --shared" in machine.run("uninstall").stderr
    machine.run("uninstall", "--shared")
    assert not (machine.project / ".claude").exists()


def test_a_personal_init_leaves_a_committed_file_alone(machine):
    machine.run("init", "--host", "gemini", "--shared")
    committed = (path := machine.project / ".gemini/settings.json").read_bytes()
    machine.run("init", "--host", "gemini")
    assert "--user" in machine.run("init", "--host", "gemini", "--mcp", code=2).stderr
    machine.run("uninstall")
    assert path.read_bytes() == committed


def test_a_read_only_file_is_refused_before_any_is_written(machine, monkeypatch):
    locked = machine.write(".mcp.json", "{}")
    edits = Edits()
    for path in (machine.project / SETTINGS, locked):
        edits.table(path)["new"] = 1
    monkeypatch.setattr(os, "access", lambda path, _: path != locked)  # root may write anywhere
    with pytest.raises(KibitzerError, match=r"\.mcp\.json is read-only"):
        edits.commit(private=machine.state)
    assert not (machine.project / SETTINGS).exists()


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
