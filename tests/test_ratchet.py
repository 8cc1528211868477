"""`ratchet`: what it proposes, how it writes and takes back, and what it says afterwards."""

import json
import os
import pty
import subprocess
import sys
from datetime import date

import pytest
from machine import bash, edit
from rollouts import Rollout, exited, running
from test_reports import simulate
from transcripts import Transcript

from kibitzer.sources.workspace.instructions import instructions_in

NO_PYTHON = bash("python a.py", "Exit code 127\nbash: python: command not found")
VENV = bash(".venv/bin/python a.py")
LINE = "- There is no `python` here; `.venv/bin/python` works."
EDITS = [edit(f"m{number}.py") for number in range(6)]
COMMIT = bash("git commit -m x")
TOMORROW = (date.today() - date(2026, 3, 1)).days + 3
VERDICTS = {
    "edit_without_test": (200, 0.3, 0.8),
    "sequential_reads": (400, 0.8, 0.8),
    "stuck_loop": (200, 0.1, 0.1, "trouble"),
    "known_fix": (5, 0.0, 1.0),
}


def history(machine, *calls, sessions=3, first_day=1, project=None, tokens=100):
    for day in range(first_day, first_day + sessions):
        transcript = Transcript(f"s{day}", project or machine.project, day).turns(*calls)
        responses = [line["message"] for line in transcript.lines if line["type"] == "assistant"]
        for response in responses[1:]:
            response["usage"]["cache_read_input_tokens"] = tokens
        transcript.save(machine)


def proposed(machine):
    return [row["subject"] for row in machine.rows("ratchet") if row["verdict"] == "promote"]


@pytest.fixture
def stumbling(machine):
    history(machine, NO_PYTHON, VENV)
    machine.run("import")
    return machine


@pytest.fixture
def wasteful(machine):
    """A stumble, a habit and large contexts."""
    history(machine, NO_PYTHON, VENV, *EDITS, *[bash(f"echo {number}") for number in range(30)], tokens=300_000)
    machine.run("import")
    return machine


@pytest.mark.quick
def test_proposals_are_ranked_by_what_is_at_stake(wasteful):
    rows = [row for row in wasteful.rows("ratchet") if row["verdict"] == "promote"]
    assert [row["subject"] for row in rows] == ["autoCompactWindow", "one_edit_per_turn", "python"]
    assert [row["turns_at_stake"] for row in rows] == [None, 15, 3]
    assert rows[0]["dollars_at_stake"] > rows[1]["dollars_at_stake"] > rows[2]["dollars_at_stake"]
    assert "loses detail" in wasteful.run("ratchet").stdout


def test_a_project_where_codex_keeps_polling_is_told_to_wait(machine):
    for number in range(3):
        rollout = Rollout(f"0199aaa{number}-0000-7000-8000-000000000001", machine.project, day=number + 1)
        rollout.prompt("Build it").run("make", running(7))
        for _ in range(7):
            rollout.poll(7, running(7))
        rollout.poll(7, exited(0)).save(machine)
        machine.run("import")
        assert proposed(machine) == (["polling"] if number == 2 else [])
    machine.run("ratchet", "--apply")
    assert "- Wait for a running command with a yield_time_ms of 300,000" in (machine.project / "AGENTS.md").read_text()
    assert proposed(machine) == []


def test_nothing_is_proposed_that_the_files_already_say(wasteful):
    wasteful.write("CLAUDE.md", "See @docs/agents.md\n")
    wasteful.write("docs/agents.md", "Run scripts with .venv/bin/python.\n")
    wasteful.write(".claude/rules/edits.md", "Batch your edits.\n")
    wasteful.write(wasteful.user / ".claude/settings.json", '{"autoCompactWindow": 500000}')
    assert proposed(wasteful) == []


def test_files_that_import_each_other_are_read_once(tmp_path):
    (tmp_path / "CLAUDE.md").write_text("@AGENTS.md @missing.md one")
    (tmp_path / "AGENTS.md").write_text("@CLAUDE.md two")
    assert instructions_in(str(tmp_path)) == "@AGENTS.md @missing.md one\n@CLAUDE.md two"


@pytest.mark.parametrize(
    ("check", "skipping", "expected"),
    [
        (bash("npm test", "3 passed"), 3, ["npm test"]),
        (bash("npm test", "3 passed"), 0, []),
        (bash("npm test | tail", "sh: jest: command not found"), 3, []),
    ],
    ids=["often skipped", "always run", "never passed"],
)
def test_a_check_is_proposed_only_if_it_works_and_is_skipped(machine, check, skipping, expected):
    history(machine, edit("a.js"), check, COMMIT)
    history(machine, edit("a.js"), COMMIT, sessions=skipping, first_day=10)
    machine.run("import")
    assert proposed(machine) == expected


def test_a_fix_is_written_as_text_and_for_its_own_project_only(machine):
    error = bash("npm test", "Exit code 1\nerror: `x` <!-- kibitzer:end --> not found")
    history(machine, error, bash("npm ci"), bash("npm test"))
    history(machine, NO_PYTHON, VENV, first_day=10, project="/work/lib")
    machine.run("import")
    for _ in range(2):
        machine.run("ratchet", "--apply")
    text = (machine.project / "CLAUDE.md").read_text()
    assert (text.count("the fix is `npm ci`."), text.count("kibitzer:end -->"), text.count("python")) == (1, 1, 0)


@pytest.mark.parametrize("original", ["\ufeff# Rules\r\n\r\nBe kind.\r\n", "No line end", "A gap\n\n", None])
def test_apply_changes_only_its_block_and_undo_restores_every_byte(stumbling, original):
    path = stumbling.write("AGENTS.md", original.encode()) if original else stumbling.project / "CLAUDE.md"

    def content():
        return path.read_bytes().decode() if path.exists() else None

    assert f"+{LINE}" in stumbling.run("ratchet", "--apply", "--dry-run").stdout
    assert content() == original
    stumbling.run("ratchet", "--apply")
    assert content().startswith(original or "")
    assert LINE + ("\r\n" if "\r" in (original or "") else "\n") in content()
    again = stumbling.run("ratchet", "--apply")
    assert "Nothing to change" in again.stdout and "--project NAME" in again.stderr
    stumbling.run("ratchet", "--undo")
    assert content() == original
    assert proposed(stumbling) == ["python"]


def test_broken_markers_are_refused(stumbling):
    stumbling.write("CLAUDE.md", "<!-- kibitzer:begin -->\nMy own words\n")
    assert "fix the markers" in stumbling.run("ratchet", "--apply", code=1).stderr


def test_a_deleted_line_stays_deleted_until_it_is_asked_for(stumbling):
    stumbling.run("ratchet", "--apply")
    path = stumbling.write("CLAUDE.md", "Mine.\n")
    history(stumbling, NO_PYTHON, bash("python3 a.py"), first_day=10)
    stumbling.run("import")
    stumbling.run("ratchet", "--apply")
    assert (path.read_text(), proposed(stumbling)) == ("Mine.\n", [])
    assert b"python" not in (stumbling.state / "ratchet.json").read_bytes()

    assert "python" in stumbling.run("ratchet", "--apply", "--only", "pyton", code=1).stderr
    stumbling.run("ratchet", "--apply", "--only", "Python")
    assert "`python3` works" in path.read_text()


def test_a_setting_needs_its_own_yes_and_each_undo_takes_back_one_apply(wasteful):
    original = '{\n  // mine\n  "model": "opus"\n}\n'
    settings = wasteful.write(".claude/settings.local.json", original)
    assert "--only autoCompactWindow" in wasteful.run("ratchet", "--apply", "--yes", input="y\n" * 5).stderr
    assert settings.read_text() == original
    assert "loses detail" in wasteful.run("ratchet", "--apply", "--only", "autoCompactWindow").stderr
    assert '"autoCompactWindow": 200000' in settings.read_text()

    wasteful.run("ratchet", "--undo")
    assert settings.read_text() == original
    assert LINE in (wasteful.project / "CLAUDE.md").read_text()
    wasteful.run("ratchet", "--undo")
    assert not (wasteful.project / "CLAUDE.md").exists()


@pytest.mark.parametrize(
    ("answers", "has_setting", "has_line"),
    [("\nn\n\n\n", False, True), ("y\nn\nn\n\n", True, False), ("y\ny\ny\nn\n", False, False)],
)
def test_at_a_terminal_the_person_chooses(wasteful, answers, has_setting, has_line):
    ours, theirs = pty.openpty()
    os.write(ours, answers.encode())
    command = [sys.executable, "-m", "kibitzer", "ratchet", "--apply"]
    subprocess.run(command, stdin=theirs, cwd=wasteful.project, env=wasteful.env, check=True, timeout=120)
    for descriptor in (ours, theirs):
        os.close(descriptor)
    settings, instructions = wasteful.project / ".claude/settings.local.json", wasteful.project / "CLAUDE.md"
    assert (settings.exists(), instructions.exists()) == (has_setting, has_line)
    if has_setting:
        assert json.loads(settings.read_text()) == {"autoCompactWindow": 200000}
    if has_line:
        assert [line for line in instructions.read_text().splitlines() if line.startswith("- ")] == [LINE]


def test_apply_works_from_any_folder(stumbling):
    other = stumbling.folder / "other"
    (other / ".git").mkdir(parents=True)
    history(stumbling, NO_PYTHON, VENV, first_day=10, project=other)
    history(stumbling, NO_PYTHON, VENV, first_day=20, project="/work/gone")
    stumbling.run("import")
    assert "other, project" in stumbling.run("ratchet", "--apply", cwd=stumbling.user, code=1).stderr
    assert "not on this machine" in stumbling.run("ratchet", "--apply", "--project", "gone", code=1).stderr

    stumbling.run("ratchet", "--apply", "--project", "other")
    assert [*stumbling.folder.rglob("CLAUDE.md")] == [other / "CLAUDE.md"]
    stumbling.run("ratchet", "--undo", "--project", "other", cwd=stumbling.user)
    stumbling.run("ratchet", "--apply", cwd=stumbling.write("src/a.py", "").parent)
    assert [*stumbling.folder.rglob("CLAUDE.md")] == [stumbling.project / "CLAUDE.md"]


@pytest.mark.parametrize(
    ("later", "verdict", "rate"), [([VENV], "rarer", 0), ([NO_PYTHON, VENV], "no clear change", 1)]
)
def test_afterwards_it_compares_the_rates(stumbling, later, verdict, rate):
    def change():
        [row] = [row for row in stumbling.rows("ratchet") if row["kind"] == "change"]
        return row

    stumbling.run("ratchet", "--apply")
    assert change()["verdict"] == "too few to tell"
    history(stumbling, *later, sessions=8, first_day=TOMORROW)
    stumbling.run("import")
    row = change()
    assert (row["verdict"], row["rate_before"], row["rate_after"]) == (verdict, 1, rate)
    assert row["change_low"] <= rate - 1 <= row["change_high"]
    assert "observational" in row["evidence"]


def test_the_four_verdicts(machine):
    simulate(machine, VERDICTS)
    rows = {row["subject"]: row for row in machine.rows("ratchet")}
    assert [rows[name]["verdict"] for name in VERDICTS] == ["promote", "retire", "escalate", "wait"]
    assert "too few to tell" in rows["known_fix"]["evidence"]
    assert "tests" in rows["edit_without_test"]["instruction"]


@pytest.mark.parametrize(("follow", "frequency"), [(0.9, 3), (0.5, 5), (0.1, 10)])
def test_the_suggested_cadence_follows_how_advice_is_taken(machine, follow, frequency):
    simulate(machine, {"any": (100, 0.1, follow, "trouble")})
    assert [row["suggested_frequency"] for row in machine.rows("ratchet") if row["kind"] == "cadence"] == [frequency]


def test_apply_takes_out_only_what_is_retired_and_undo_puts_it_back(machine):
    simulate(machine, VERDICTS)
    instructions = dict(machine.sql("SELECT suggestion_type, '- ' || instruction FROM patterns"))

    def file_with(name):
        return f"<!-- kibitzer:begin -->\n- Mine.\n{instructions[name]}\n<!-- kibitzer:end -->\nAfter\n"

    path = machine.write("CLAUDE.md", file_with("sequential_reads"))
    machine.run("ratchet", "--apply")
    assert path.read_text() == file_with("edit_without_test")
    machine.run("ratchet", "--undo")
    assert path.read_text() == file_with("sequential_reads")
