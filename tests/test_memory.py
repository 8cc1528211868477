"""Users' memory files."""

import duckdb
import pytest
from machine import advice, bash
from transcripts import Transcript

from kibitzer.store.journal import journal_path
from kibitzer.store.snapshots import read_offsets
from kibitzer.store.sync import flush

SAY_ALL = """-- on = "session_start"
-- message = "{{ commands }}"
SELECT list(sessions_ago || ' ' || command ORDER BY sessions_ago, command) AS commands
FROM recall('ran') HAVING count(*) > 0
"""


def memory(machine, text, name="ran"):
    return machine.write(machine.state / "memory" / f"{name}.sql", text)


def recalled_by(machine, *options):
    return {row["session_id"]: row["message"] for row in machine.rows(*options) if row["suggestion_type"] == "say"}


def test_a_session_recalls_only_its_own_projects_past(machine):
    memory(machine, "SELECT command FROM tool_calls")
    machine.pattern("say", SAY_ALL)
    Transcript("first", day=1).turn(bash("make a")).save(machine)
    Transcript("elsewhere", "/work/lib", day=2).turn(bash("make lib")).save(machine)
    overlapping = Transcript("overlapping", day=3).turn(bash("make early"))
    overlapping.at = Transcript(day=5).at
    overlapping.turn(bash("make late")).save(machine)
    Transcript("between", day=4).turn(bash("make b")).save(machine)
    Transcript("last", day=6).turn(bash("ls")).save(machine)
    machine.run("import")
    expected = {
        "overlapping": "[kibitzer] 1 make a",
        "between": "[kibitzer] 2 make a",
        "last": "[kibitzer] 1 make b, 2 make early, 2 make late, 3 make a",
    }
    assert recalled_by(machine, "backtest", "--hits") == expected
    assert recalled_by(machine, "replay", machine.user / ".claude", "--no-history") == expected

    memory(machine, "-- sessions = 1\nSELECT command, called_at AS learned_at FROM tool_calls")
    assert recalled_by(machine, "backtest", "--hits")["between"] == "[kibitzer] 1 make early"
    assert machine.sql("SELECT command FROM recall('ran')") == [("make b",)]


def test_a_new_memory_reads_stored_history_without_deriving_it_again(machine):
    Transcript("old", machine.project).turn(bash("make a")).save(machine)
    machine.run("import")
    memory(machine, "SELECT * FROM tool_calls")
    machine.pattern("say", SAY_ALL)
    agent = machine.session()
    replies = [agent.send("SessionStart"), *(agent.send("UserPromptSubmit", prompt="go") for _ in range(10))]
    assert [advice(reply) for reply in replies if reply] == ["[kibitzer] 1 make a"]

    memory(machine, "SELECT count(*) AS calls FROM tool_calls")
    done = machine.run("sql", "SELECT content FROM memories WHERE name = 'ran' AND content IS NOT NULL")
    assert '"calls":1' in done.stdout
    assert "classification" not in done.stderr


def test_a_flush_leaves_a_session_in_mid_turn_to_be_recalled_from_its_journal(machine):
    def flush_and_count():
        machine.run("runner", "stop")
        flush(machine.home)
        with duckdb.connect(machine.home.database, read_only=True) as store:
            learnt = "SELECT count(content) FROM memories WHERE name = 'ran'"
            return store.execute(f"SELECT count(*), ({learnt}) FROM tool_calls").fetchone()

    memory(machine, "SELECT command FROM tool_calls")
    machine.pattern("say", SAY_ALL)
    busy = machine.session("busy")
    busy.turn(bash("make a"))
    assert flush_and_count() == (1, 0)

    agent = machine.session("next")
    replies = [agent.send("SessionStart"), *(agent.send("UserPromptSubmit", prompt="go") for _ in range(10))]
    assert [advice(reply) for reply in replies if reply] == ["[kibitzer] 1 make a"]

    busy.send("Stop")
    assert flush_and_count() == (1, 1)


def test_a_long_session_in_mid_turn_is_stored_and_then_recalled(machine):
    memory(machine, "SELECT command FROM tool_calls WHERE command = 'make a'")
    machine.pattern("say", SAY_ALL)
    busy = machine.session("busy")
    busy.turn(bash("make a"))
    machine.run("runner", "stop")
    journal = journal_path(machine.home, "busy")
    journal.write_bytes(journal.read_bytes() * (2_000_000 // journal.stat().st_size))

    agent = machine.session("next")
    replies = [agent.send("SessionStart"), *(agent.send("UserPromptSubmit", prompt="go") for _ in range(10))]
    assert [advice(reply) for reply in replies if reply] == ["[kibitzer] 1 make a"]
    assert journal.name in read_offsets(machine.home)


def test_a_projects_memory_needs_trust(machine):
    machine.write(".kibitzer/memory/ran.sql", "SELECT command FROM tool_calls")
    machine.session().turn(bash("ls"))
    assert machine.value("SELECT count(*) FROM memories WHERE name = 'ran'") == 0
    machine.run("patterns", "trust")
    assert machine.value("SELECT count(content) FROM memories WHERE name = 'ran'") == 1


REFUSED = {
    "FROM hook_events": "may not read the table hook_events",
    "FROM store.tool_calls": "may not read the table",
    "FROM read_text('/etc/passwd')": "read_text() is not allowed",
    "FROM recent_tool_calls(5)": "is not allowed",
    "FROM recall('session_checks')": "is not allowed",
    "WITH x AS (COPY (SELECT 1) TO 'written.csv') SELECT 1": "not COPY",
    "DELETE FROM tool_calls": "may only SELECT",
    "SELECT now()": "would differ in a backtest",
    "SELECT comand FROM tool_calls": "did you mean 'command'?",
    "FROM tool_calls; FROM tool_calls": "may not read the table tool_calls",
    "SELECT 1; SELECT 2; SELECT 3": "found 3 statements",
    "-- sesions = 3\nSELECT 1": "did you mean 'sessions'?",
}


def test_a_broken_or_hostile_memory_is_named_and_stops_only_itself(machine):
    for number, text in enumerate(REFUSED):
        memory(machine, text, f"bad_{number}")
    machine.pattern("unknown", "-- message = \"never\"\nFROM recall('sesion_checks')")
    assert machine.session().fail_twice()
    assert machine.value("SELECT count(*) FROM tool_calls") == 2
    listed = {row["id"]: row["summary"] for row in machine.rows("patterns", "list")}
    for number, fault in enumerate(REFUSED.values()):
        assert fault in listed[f"memory/bad_{number}"]
    assert "did you mean 'session_checks'?" in listed["unknown"]
    assert not list(machine.folder.rglob("written.*"))


@pytest.mark.slow
def test_a_memory_that_never_ends_is_set_aside(machine):
    memory(machine, "SELECT count(*) FROM tool_calls, range(100000000000)")
    Transcript().turn(bash("ls")).save(machine)
    machine.run("import")
    assert machine.value("SELECT count(*) FROM tool_calls") == 1
    assert "set aside until the file changes" in machine.doctor()
