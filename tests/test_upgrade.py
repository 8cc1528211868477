"""What earlier releases stored, and what people wrote for them. fixtures/stores/make.py makes the archives."""

import json
import shutil

import pytest
from history import SHOP, shop_transcripts
from machine import FIXTURES, bash, failed_edit, read

STORES = FIXTURES / "stores"
IN_USE = STORES / "0.1.0-in-use.tar.xz"


def unpack(machine, archive):
    shutil.unpack_archive(archive, machine.state)
    for journal in machine.home.journals.iterdir():
        journal.touch()  # as on the day of the upgrade
    return json.loads((machine.state / "expected.json").read_text())


@pytest.mark.parametrize("archive", sorted(STORES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_every_released_version_opens_whole(machine, archive):
    for query, rows in unpack(machine, archive).items():
        assert machine.rows("sql", query) == rows
    assert machine.rows("lessons", "list")
    assert machine.session("new").fail_twice()
    assert machine.rows("report")


def test_an_old_configuration_pattern_and_cases_work(machine):
    unpack(machine, IN_USE)
    assert "2 cases passed" in machine.run("patterns", "test", "long_sleep").stdout
    assert machine.rows("backtest", "long_sleep", "--hits")[0]["session_id"] == "ignores"  # it refuses a faulty setting
    assert machine.session("new").turns(bash("bazelisk verify-all"), bash("sleep 900")) == [
        None,
        "[kibitzer] `sleep 900` waits blindly.",
    ]
    assert machine.value("SELECT actions FROM tool_calls WHERE command LIKE 'bazelisk%'") == ["shell", "test"]


@pytest.mark.parametrize(
    ("name", "recalled"), [("known_fix", "`npm ci`"), ("usual_test", "1 of 1 sessions ran `npm test`")]
)
def test_an_old_captured_case_still_recalls_its_history(machine, name, recalled):
    unpack(machine, IN_USE)
    lines = machine.run("patterns", "test", name, code=1).stdout.splitlines()
    [failure] = [line for line in lines if line.startswith("FAILED")]
    assert "should stay silent, but fired" in failure
    assert recalled in failure


@pytest.mark.quick
def test_a_session_that_runs_through_the_upgrade_is_judged_and_hears_nothing_twice(machine):
    unpack(machine, IN_USE)
    agent = machine.session("running", cwd=SHOP)
    assert not any(agent.turns(read("a.py"), failed_edit("c.py"), failed_edit("c.py")))
    assert machine.sql("SELECT suggestion_type, followed FROM findings WHERE session_id = 'running'") == [
        ("repeated_edit_failure", True)
    ]
    assert machine.value("SELECT max(sequence_number) FROM tool_calls WHERE session_id = 'running'") == 6


def test_importing_again_fills_what_old_rows_lack_and_keeps_what_was_forgotten_out(machine):
    unpack(machine, IN_USE)
    added = "SELECT added_text FROM tool_calls WHERE session_id = 'imported' AND tool_name = 'Edit'"
    counts = "SELECT session_id, calls, prompts FROM sessions ORDER BY ALL"
    before = machine.sql(counts)
    assert machine.value(added) is None
    for transcript in shop_transcripts():
        transcript.save(machine)
    machine.run("import")
    assert machine.value(added) == "x = 2"
    assert machine.sql(counts) == before
