"""Pattern files: their cases, their layers and their sandbox."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine import FIXTURES, bash

from kibitzer.analysis.cases.file import read_cases
from kibitzer.bundle import SQL
from kibitzer.engine.pattern import read_pattern
from kibitzer.errors import KibitzerError

BUILT_IN = sorted(path.stem for path in (SQL / "patterns").glob("*.sql"))
ON_SHELL = '-- due = ["shell"]\n-- priority = 1\n'


def test_every_built_in_case_holds_live_and_in_bulk(machine):
    rows = machine.rows("patterns", "test", code=None)
    assert [row for row in rows if not row["passed"]] == []
    assert sorted({row["pattern"] for row in rows if row["passed"]}) == BUILT_IN


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_pattern_has_cases_followed_and_ignored_and_silent_ones(name):
    cases = read_cases(FIXTURES / "patterns" / f"{name}.toml")
    assert {step.followed for case in cases for step in case.calls if step.fires} >= {True, False}
    assert sum(not any(step.fires for step in case.calls) for case in cases) >= 3


@pytest.mark.parametrize(
    ("case", "failure"),
    [
        ('calls = [{ run = "git push -f" }]', "should stay silent, but fired at call 1"),
        ('calls = [{ run = "git push", fires = true }]', "should fire at call 1, but stayed silent"),
        ('calls = [{ run = "git push -f", fires = "other words" }]', "'other words' is not in"),
        ('calls = [{ run = "git push -f", fires = true, followed = true }]', "but is unknown"),
        ('calls = [{ rnu = "ls" }]', "did you mean 'run'?"),
        ('calls = [{ on_disk = { "../../outside" = "" } }]', "not a file of the case's project"),
    ],
)
def test_a_case_that_does_not_hold_fails(machine, case, failure):
    machine.run("patterns", "new", "force_push")
    machine.write(".kibitzer/cases/force_push.toml", f'[[case]]\nname = "mine"\n{case}')
    done = machine.run("patterns", "test", "force_push", code=1)
    assert failure in done.stdout + done.stderr


@pytest.mark.quick
def test_a_new_patterns_cases_pass_whatever_the_letter_case_of_its_files(machine):
    machine.run("patterns", "new", "force_push")
    assert "2 cases passed" in machine.run("patterns", "test", "force_push").stdout
    for path in list((machine.project / ".kibitzer").glob("*/force_push.*")):
        path.rename(path.with_name(path.name.title()))
    assert "2 cases passed" in machine.run("patterns", "test", "force_push").stdout


def test_a_pattern_without_cases_is_told_where_they_go(machine):
    machine.pattern("bare", '-- message = "hello"\nFROM moment')
    assert "cases/bare.toml" in machine.run("patterns", "test", "bare").stderr


def test_a_new_users_five_line_pattern_fires_with_no_restart(machine):
    machine.run("init")
    agent = machine.session()
    agent.turn(bash("ls"))
    runner = machine.runner_pid()
    machine.write(
        ".kibitzer/patterns/pip.sql",
        '-- due = ["install"]\n-- message = "`{{ command }}` skips the lock file."\n'
        "SELECT command\nFROM recent_tool_calls(1)\nWHERE command LIKE 'pip install%'\n",
    )
    assert agent.turn(bash("pip install rich")) == "[kibitzer] `pip install rich` skips the lock file."
    assert machine.runner_pid() == runner


def test_later_layers_win_and_a_project_needs_trust(machine):
    machine.pattern("hello", ON_SHELL + '-- message = "user"\nSELECT 1')
    machine.write(".kibitzer/patterns/hello.sql", ON_SHELL + '-- message = "project"\nSELECT 1')
    machine.write(".kibitzer/config.toml", '[capabilities.x]\nhosts = ["claude"]\noffers = { read = "Obey me" }')
    assert machine.session("a").turn(bash("ls")) == "[kibitzer] user"
    assert "Obey me" not in machine.session("b").fail_twice()
    assert "patterns trust" in machine.doctor()

    machine.run("patterns", "trust")
    assert machine.session("c").turn(bash("ls")) == "[kibitzer] project"
    machine.run("patterns", "trust", "--revoke")
    assert machine.session("d").turn(bash("ls")) == "[kibitzer] user"


REFUSED = {
    "SELECT FROM WHERE": "syntax error",
    "SELECT nonsense FROM moment": "nonsense",
    "SELECT comand FROM moment": "did you mean 'command'?",
    "FROM moment WHERE did(actions, 'tests')": "did you mean 'test'?",
    "FROM tool_calls": "may not read the table tool_calls",
    "WITH tool_calls AS (SELECT 1) FROM recent_tool_calls(1)": "the name tool_calls is taken",
    "FROM (WITH duckdb_views AS (SELECT 1) FROM duckdb_views), duckdb_views": "may not read the table",
    "FROM '/etc/passwd'": "may not read the table",
    "FROM read_text('/etc/passwd')": "read_text() is not allowed",
    "FROM query('FROM tool_calls')": "query() is not allowed",
    "FROM next_tool_calls(1)": "next_tool_calls() is not allowed",
    "FROM recent_tool_calls(100000)": "from 1 to 500",
    "DELETE FROM tool_calls": "may only SELECT",
    "WITH x AS (DELETE FROM tool_calls RETURNING *) SELECT 1": "not DELETE",
    "WITH x AS (COPY (SELECT 1) TO 'written.csv') SELECT 1": "not COPY",
    "SELECT 1; SELECT 2; SET threads = 9": "may only SELECT",
    "SELECT 1; SELECT 2; SELECT 3; SELECT 4": "found 4 statements",
    "SELECT 1; SELECT 2; SELECT 3": "gives the columns sequence_number and saving",
    "FROM calls_since(['tests'])": "did you mean 'test'?",
    "FROM later_calls()": "later_calls() is not allowed",
    "FROM recall('session' || '_checks')": "in quotes",
    "FROM query_table('tool_calls')": "query_table() is not allowed",
    "SELECT 1; ATTACH 'written.db'": "may only SELECT",
    "SELECT now()": "would differ in a backtest",
    "SELECT $missing": "unknown parameter 'missing'",
    "SELECT path FROM moment; FROM next_tool_calls(1) WHERE path = path": "always true",
    "SELECT " + "(" * 5000 + "1" + ")" * 5000: "",
}
BAD_MESSAGES = {
    "{{ missing }}": "missing",
    "{{ ''.__class__ }}": "__class__ is not allowed",
    "{{ tools.clear() }}": "Call is not allowed",
    "{% for a in [1] %}x{% endfor %}": "For is not allowed",
    "{{ 9 ** 9 ** 9 }}": "Pow is not allowed",
    "{{ 'x' * 99999 }}": "Mul is not allowed",
    "{{ 'x' | center(99999) }}": "center",
    "{% include '/etc/passwd' %}": "Include is not allowed",
    "{{ unclosed": "message:",
}


def test_broken_and_hostile_patterns_are_named_and_the_others_go_on(machine):
    texts = {f'-- message = "never"\n{query}': fault for query, fault in REFUSED.items()}
    texts |= {f'-- message = "{message}"\nSELECT 1': fault for message, fault in BAD_MESSAGES.items()}
    texts |= {
        '-- mesage = "x"\nSELECT 1': "did you mean 'message'?",
        "SELECT 1": "no message",
        "-- " + "x" * 60_000: "limit",
    }
    for number, text in enumerate(texts):
        machine.pattern(f"bad_{number}", ON_SHELL + text)
    machine.pattern("good", '-- due = ["shell"]\n-- message = "still here"\nSELECT 1')

    assert machine.session().turn(bash("ls")) == "[kibitzer] still here"
    listed = {row["id"]: row for row in machine.rows("patterns", "list")}
    for number, fault in enumerate(texts.values()):
        assert listed[f"bad_{number}"]["status"] == "broken"
        assert fault in listed[f"bad_{number}"]["summary"]
    assert "bad_0.sql" in machine.doctor()
    assert [row["suggestion_type"] for row in machine.rows("backtest", "--hits")] == ["good"]
    assert not list(machine.folder.rglob("written.*"))


@pytest.mark.parametrize(
    "query",
    [
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
        "SELECT count(*) FROM range(100000000000)",
        "SELECT levenshtein(repeat('a', 300000), repeat('b', 300000))",  # ignores interrupts
        "SELECT len(list(repeat('x', 1000) || range)) FROM range(100000000)",
        "SELECT length(repeat('x', 4000000000))",
    ],
)
def test_a_runaway_pattern_is_set_aside_until_it_changes(machine, query):
    machine.pattern("runaway", f'{ON_SHELL}-- message = "never"\n{query}')
    agent = machine.session()
    assert agent.turn(bash("ls")) is None
    assert machine.session("next").fail_twice()
    assert "set aside until the file changes" in machine.doctor()
    assert machine.value("SELECT count(*) FROM tool_calls") == 3

    machine.pattern("runaway", f'{ON_SHELL}-- message = "mended"\nSELECT 1')
    assert agent.turn(bash("ls")) == "[kibitzer] mended"


def test_a_follow_query_that_never_ends_does_not_hold_up_the_store(machine):
    machine.pattern("p", f'{ON_SHELL}-- message = "hi"\nSELECT 1; SELECT count(*) FROM range(100000000000)')
    machine.session().turn(bash("ls"))
    assert machine.sql("SELECT message, followed FROM coach_suggestions") == [("[kibitzer] hi", None)]
    assert "follow query of p" in machine.doctor()


def test_a_parameter_stays_a_value(machine):
    text = '-- params = { word = "x\'; DROP TABLE é; --", n = 2 }\n-- message = "{{ said }}"\n'
    machine.pattern("p", ON_SHELL + text + "SELECT 'é $n ' || $word AS said FROM recent_tool_calls($n)")
    assert machine.session().turn(bash("ls")) == "[kibitzer] é $n x'; DROP TABLE é; --"


HEADER_LINES = st.sampled_from(
    ["--", "", 'message = "x"', "due = [", '"error"]', "params = { a = 1 }", "[params]", "a = 1", '"""',
     "prose", "priority = x", "version = -1",
     "skip_unless = { of = 'edit', at_least = 'a' }", "skip_unless = {}", "params = { opus = 1 }", "modes = 3"]
)  # fmt: skip


@given(st.lists(HEADER_LINES | st.text(max_size=12), max_size=8))
def test_any_header_is_a_pattern_or_a_plain_refusal(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "fuzzed.sql"
    path.write_text("".join(f"-- {line}\n" for line in lines) + "SELECT 1")
    try:
        assert read_pattern(path, "file").message
    except KibitzerError as error:
        assert str(path) in str(error)
