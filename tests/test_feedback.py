"""`mute` and `wrong`."""

import tomllib

import pytest
from history import stored_text
from machine import notebook

from kibitzer.analysis.muting import is_muted, set_muted
from kibitzer.engine.setup import Setups
from kibitzer.errors import KibitzerError
from kibitzer.sources.workspace.project import Place

PATTERN = "repeated_edit_failure"


@pytest.mark.quick
def test_a_muted_pattern_is_silent_until_that_is_undone(machine):
    assert machine.session("before").fail_twice()
    machine.run("mute", "Repeated-Edit-Failure@1")
    assert not machine.session("muted").fail_twice()
    assert machine.run("mute").stdout.split() == [PATTERN]
    machine.run("mute", "--undo", PATTERN)
    assert machine.session("after").fail_twice()
    assert f"did you mean '{PATTERN}'" in machine.run("mute", "repeated_edit", code=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# mine\n[coach]\nfrequency = 3 # rarely",
        "\ufeff# mine\r\n[coach]\r\nfrequency = 3\r\n",
        "[Patterns.Stuck_Loop] # mine\nEnabled = true # rarely\n\n# about the coach\n[coach]\nfrequency = 3\n",
        "[patterns.stuck_loop]\ntrial = true # mine\n\n[coach]\nfrequency = 3\n[patterns.known_fix]\ntrial = true\n",
        "patterns = { known_fix = { trial = true } } # mine\n",
        "[patterns]\nstuck_loop = { trial = true } # mine\n",
        "patterns.known_fix.trial = true # mine\n",
        "patterns.stuck_loop.trial = true # mine\n[coach]\nfrequency = 3\n",
    ],
)
def test_muting_keeps_the_file_as_it_was_written(machine, text):
    path = machine.configure(text)
    place = Place(str(machine.project), str(machine.project))
    for muted in (True, True, False, True):
        set_muted(machine.home, place, "stuck_loop", muted)
        setup = Setups(machine.home).current(*place)
        assert (is_muted(setup, "stuck_loop"), setup.settings.faults) == (muted, [])
    after = path.read_bytes().decode()
    assert after.count("#") == text.count("#")
    assert after.lower().count("enabled") == 1
    assert after.startswith("\ufeff") == text.startswith("\ufeff")
    assert after.count("\r\n") == (after.count("\n") if "\r" in text else 0)
    assert tomllib.loads(after.lstrip("\ufeff")).get("coach") == tomllib.loads(text.lstrip("\ufeff")).get("coach")


@pytest.mark.parametrize("text", ["[coach", "patterns = 3", "[patterns]\nstuck_loop = false", "[[patterns]]"])
def test_a_broken_file_is_left_alone(machine, text):
    path = machine.configure(text)
    with pytest.raises(KibitzerError, match=r"config\.toml"):
        set_muted(machine.home, Place(str(machine.project), str(machine.project)), "stuck_loop", True)
    assert path.read_text() == text


def test_muting_goes_where_it_takes_effect(machine):
    own = machine.write(".kibitzer/config.toml", f"[patterns.{PATTERN}]\nenabled = true\n")
    machine.write(".kibitzer/patterns/ours.sql", '-- message = "Ours."\nSELECT 1')
    machine.run("mute", PATTERN, "ours")
    assert tomllib.loads(own.read_text())["patterns"] == {PATTERN: {"enabled": False}, "ours": {"enabled": False}}
    assert not (machine.state / "config.toml").exists()


def marked(machine):
    return [(row["session_id"], row["note"]) for row in machine.rows("report", "wrong")]


def test_wrong_means_the_latest_advice_unless_told_otherwise(machine):
    assert "no advice has been given" in machine.run("wrong", code=1).stderr
    for name in ("first", "second"):
        machine.session(name).fail_twice(f"{name}.py")
    assert "second.py" in machine.run("wrong").stdout
    machine.run("wrong", PATTERN, "--session", "fir", "--note", "It had just read the file")
    assert marked(machine) == [("first", "It had just read the file"), ("second", None)]
    assert "2 called wrong" in machine.run("report").stdout
    assert "no advice of stuck_loop" in machine.run("wrong", "stuck_loop", code=1).stderr

    machine.run("wrong", "--undo")
    assert marked(machine) == [("second", None)]
    assert machine.session("second").turn({"tool_name": "Read", "tool_input": {}, "tool_response": ""}) is None
    machine.run("export", "out")
    assert machine.rows("report", "--from", "out")[0]["wrong"] == 1


def test_a_mark_outlasts_a_locked_store_and_the_journal_but_not_forget(machine):
    machine.session().fail_twice()
    machine.run("report")
    with notebook(machine.home.database, read_only=False):
        machine.run("wrong", "--note", "zebrafinch")
    assert marked(machine) == [("s1", "zebrafinch")]

    machine.run("runner", "stop")
    for journal in machine.home.journals.iterdir():
        journal.unlink()
    machine.run("wrong", "--undo")
    assert marked(machine) == []
    machine.run("wrong", "--note", "zebrafinch")

    machine.run("forget", "--session", "s1", "--yes")
    assert "zebrafinch" not in stored_text(machine)
    assert machine.value("SELECT count(*) FROM marks") == 0
