"""`kibitzer sql` and the output formats."""

import csv
import io
import os
import pty
import subprocess
import sys

import pytest
from history import worked
from machine import bash, notebook, read

from kibitzer.cli.output import print_rows


def call(name, **arguments):
    return {"tool_name": name, "tool_input": arguments, "tool_response": ""}


@pytest.mark.quick
def test_queries_over_recent_calls_and_suggestions(machine):
    machine.session("first").fail_twice()
    machine.session("first").turn(read("a.py"))
    machine.session("second").turns(call("run_tests"), call("file_edit"), *[call("file_search", pattern="x")] * 3)

    repeats = "SELECT arguments->>'pattern' AS term, count(*) FROM recent_tool_calls(3) GROUP BY ALL"
    assert machine.sql(repeats) == [("x", 3)]
    assert machine.value("SELECT max(sequence_number) FROM recent_tool_calls(20) WHERE tool_name = 'run_tests'") == 1
    assert machine.rows("sql", "SELECT tool_name FROM moment", "--session", "fir") == [{"tool_name": "Read"}]
    assert machine.sql(
        "SELECT suggestion_type, avg(followed::INTEGER) FROM coach_suggestions WHERE followed GROUP BY ALL"
    ) == [("repeated_edit_failure", 1)]
    assert machine.sql("FROM usual_checks()") == []


def test_a_query_may_be_an_argument_a_file_or_standard_input(machine):
    machine.write("my query.sql", "\ufeff-- mine\r\nSELECT 7 AS n;\r\n")
    for arguments in (["-- A comment first\nSELECT 7 AS n"], ["my query.sql"], ["-f", "my query.sql"], ["-"], []):
        assert machine.rows("sql", *arguments, input="SELECT 7 AS n") == [{"n": 7}]
    assert "the query is empty" in machine.run("sql", input="-- nothing", code=1).stderr


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM tool_calls",
        "WITH x AS (DELETE FROM tool_calls RETURNING *) SELECT 1",
        "COPY (SELECT 1) TO '{database}' (FORMAT csv)",
        "WITH x AS (COPY (SELECT 1) TO '{database}' (FORMAT csv, USE_TMP_FILE false)) FROM x",
        "USE memory; DETACH store; ATTACH '{database}' AS again; DELETE FROM again.tool_calls",
        "SET enable_external_access = true",
        "INSTALL httpfs",
    ],
)
def test_it_is_read_only(machine, query):
    machine.session().turn(read("a.py"))
    machine.run("runner", "stop")
    machine.run("sql", "SELECT 1")  # any command first learns from what is new
    before = hash(machine.home.database.read_bytes())
    machine.run("sql", query.format(database=machine.home.database), code=1)
    assert hash(machine.home.database.read_bytes()) == before


def test_text_stays_text_in_every_format(machine):
    commands = ["=HYPERLINK(1)", "+1", "@a", " -2", "a | <b>*c*</b>\n\x1b[2J[red]"]
    machine.session().turn(*map(bash, commands))
    query = "SELECT command, -1 AS n FROM tool_calls ORDER BY sequence_number"

    def printed(output_format):
        return machine.run("sql", query, "--format", output_format).stdout

    assert list(csv.reader(io.StringIO(printed("csv"))))[1:] == [
        *(["'" + each, "-1"] for each in commands[:4]),
        [commands[4], "-1"],
    ]
    assert [row[0] for row in machine.sql(query)] == commands
    assert printed("markdown").splitlines()[-1] == r"| a \| \<b\>\*c\*\</b\>  \[2J\[red\] | -1 |"
    assert "a | <b>*c*</b>  [2J[red]" in printed("table")


def test_json_holds_every_type(machine):
    query = (
        """SELECT 1.5 AS a, 'nan'::DOUBLE AS a, DATE '2027-01-02' AS c, '{"x": 1}'::JSON AS d, INTERVAL 1 DAY AS e"""
    )
    assert machine.rows("sql", query) == [{"a": 1.5, "a_2": None, "c": "2027-01-02", "d": {"x": 1}, "e": "P1D"}]


@pytest.mark.parametrize("output_format", ["table", "json", "csv", "markdown"])
def test_any_text_is_printed_in_any_locale(machine, output_format):
    ascii_only = {"LANG": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "é" in machine.run("sql", "--format", output_format, input="SELECT 'é' AS a", env=ascii_only).stdout


def test_the_prompt_lists_tables_survives_errors_and_keeps_history(machine):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "kibitzer", "sql"]
    with subprocess.Popen(
        command,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=machine.env | {"TERM": "dumb"},
        cwd=machine.project,
    ) as process:
        os.close(theirs)
        shown = b""
        for line in (b".tables", b".schema sessions", b"SELECT oops;", b"SELECT 6 *\n7 AS answer;", b".quit"):
            seen = len(shown)
            while b"kibitzer> " not in shown[seen:]:
                shown += os.read(ours, 65536)
            os.write(ours, line + b"\n")
        assert process.wait(20) == 0
    os.close(ours)
    assert all(text in shown for text in (b"coach_suggestions", b"seen_live", b"Binder Error", b" 42"))
    assert "answer" in machine.home.sql_history.read_text()


@pytest.mark.parametrize("output_format", ["table", "json", "csv", "markdown"])
def test_no_format_sends_control_characters_to_a_terminal(machine, output_format):
    ours, theirs = pty.openpty()
    query = "SELECT 'a' || chr(27) || ']0;b' || chr(155) || 'c' AS text, [chr(155)] AS list"
    command = [sys.executable, "-m", "kibitzer", "sql", query, "--format", output_format]
    subprocess.run(command, stdout=theirs, env=machine.env | {"TERM": "dumb"}, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "]0;b" in shown
    assert not {"\x1b", "\x9b"} & set(shown)


@pytest.mark.parametrize(
    "arguments", [["--help"], ["sql", "SELECT 1"], ["sql", "FROM range(100000)", "--format", "csv"]], ids=str
)
def test_a_closed_pipe_ends_a_command_quietly(machine, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "kibitzer", *arguments]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=machine.env).stderr == b""
    os.close(writer)


def test_listing_lessons_does_not_load_duckdb(machine):
    imported = machine.run("lessons", "list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "kibitzer.store.lesson_log" in imported
    assert "duckdb" not in imported


def test_with_a_notebook_open_commands_answer_from_what_is_stored_and_say_what_waits(machine):
    agent = machine.session()
    agent.turn(read("a.py"))
    machine.run("runner", "stop")
    machine.run("report")
    with notebook(machine.home.database, read_only=True):
        agent.turn(read("b.py"))
        for command in (["report"], ["export", "out"], ["sql", "SELECT count(*) FROM tool_calls", "--format", "csv"]):
            done = machine.run(*command)
            assert "1 event that is waiting" in done.stderr
        assert done.stdout.split()[-1] == "1"
        assert "is locked by" in machine.run("forget", "--all", "--yes", code=1).stderr
    assert machine.value("SELECT count(*) FROM tool_calls") == 2


@pytest.mark.parametrize("content", [b"\xff\xfe", b'{"format": 99}', b'{"format": 1, "lessons": [{}]}'])
def test_a_damaged_lessons_log_stops_only_the_lessons(machine, content):
    worked(machine, "kept", machine.project)
    worked(machine, "gone", machine.project)
    log = machine.write(machine.home.lessons / "log.json", content)
    for command in (["import"], ["report"], ["export", "out"], ["forget", "--session", "gone", "--yes"], ["init"]):
        machine.run(*command)
    assert "log.json" in machine.run("lessons", "list", code=1).stderr
    assert log.read_bytes() == content


@pytest.mark.parametrize(("width", "lines"), [(100, 3), (80, 5), (40, 8)])
def test_a_table_stacks_its_headings_before_it_gives_up_its_rows(monkeypatch, capsys, width, lines):
    columns = ["suggestion_type", "sessions", "suggestions", "turns_at_stake", "dollars_at_stake", "base_rate", "trial"]
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_rows([dict.fromkeys(columns, 1) | {"suggestion_type": "repeated_edit_failure"}], columns, "table")
    shown = capsys.readouterr().out
    assert (len(shown.splitlines()), "repeated_edit_failure" in shown) == (lines, True)
