"""History leaving the machine on purpose, and leaving it for good."""

import copy
import json
import shutil
import subprocess

import duckdb
import pytest
from conftest import REAL_ENVIRONMENT, missing
from machine import CHECKOUT, FIXTURES, bash, failed_edit, read
from transcripts import Transcript

MARKER = "zebrafinch"
RATE = ("suggested", "followed", "base_known")


def work(machine, name, follows=True):
    agent = machine.session(name)
    agent.send("UserPromptSubmit", prompt=f"Mend the {MARKER}")
    after = [read(f"{MARKER}.py")] if follows else [bash(f"echo {MARKER} {number}") for number in range(5)]
    agent.turns(failed_edit(f"{MARKER}.py"), failed_edit(f"{MARKER}.py"), *after)
    return agent


def everything_in(folder):
    return str(
        [duckdb.sql("FROM read_parquet(?)", params=[str(path)]).fetchall() for path in folder.rglob("*.parquet")]
    )


def test_an_export_has_no_free_text_unless_asked(make_machine):
    machine = make_machine(project=MARKER)
    work(machine, "s1")
    machine.run("export", "plain")
    machine.run("export", "full", "--with-text")
    assert list((machine.project / "plain").glob("tool_calls/month=*/*.parquet"))
    assert "repeated_edit_failure" in everything_in(machine.project / "plain")
    assert MARKER not in everything_in(machine.project / "plain")
    assert MARKER in everything_in(machine.project / "full")

    machine.run("export", "plain")
    assert machine.rows("sql", "SELECT count(file) AS n FROM tool_calls", "--from", "full", "--from", "plain") == [
        {"n": 3}
    ]
    machine.run("export", "full")
    assert MARKER not in everything_in(machine.project / "full")
    assert "holds other files" in machine.run("export", ".", code=1).stderr
    assert "is not an export" in machine.run("report", "--from", machine.user, code=1).stderr


def test_overlapping_exports_count_once(make_machine):
    ann, bo, reader = make_machine(), make_machine(), make_machine()
    team = reader.project / "team"
    growing = ann.session("growing")
    growing.fail_twice()
    ann.run("export", team / "ann-early")
    growing.turn(read("a.py"))
    ann.run("export", team / "ann-late")
    work(bo, "other", follows=False)
    Transcript().turns(failed_edit(), failed_edit(), read("a.py")).save(bo)
    bo.run("import")
    bo.run("export", team / "bo")

    sources = ["--from", team, "--from", team / "bo"]
    assert [[row[name] for name in RATE] for row in reader.rows("report", *sources)] == [[2, 1, 1]]
    assert reader.rows("sql", "SELECT count(*) AS n FROM tool_calls", *sources) == [{"n": 13}]
    assert reader.rows("report", *sources, "--project", "project")[0]["suggested"] == 2
    assert reader.rows("ratchet", *sources)[0]["verdict"] == "wait"
    reader.run("report", "--html", "team.html", *sources)
    assert not reader.state.exists()


@pytest.mark.slow
@pytest.mark.skipif(
    not REAL_ENVIRONMENT.get("KIBITZER_TEST_SPARK"),
    reason="set KIBITZER_TEST_SPARK=1: PySpark is a large download",
)
def test_pyspark_gives_the_same_follow_rates(machine, pypi):
    if not shutil.which("java"):
        missing("Spark needs Java")
    for number in range(5):
        work(machine, f"s{number}", follows=number > 1)
    machine.session("unknown").fail_twice()
    machine.run("export", "export")
    python = pypi("pyspark") / "python"
    environment = REAL_ENVIRONMENT | {"SPARK_LOCAL_IP": "127.0.0.1", "HOME": str(machine.user)}
    done = subprocess.run(
        [python, CHECKOUT / "docs/spark_follow_rates.py", "export"],
        cwd=machine.project,
        env=environment,
        capture_output=True,
        text=True,
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows, done.stderr
    assert rows == [{name: row[name] for name in rows[0]} for row in machine.rows("report")]


def test_forget_removes_the_bytes_and_an_import_does_not_bring_them_back(machine):
    work(machine, "doomed-1")
    machine.session("kept").fail_twice()
    original = Transcript("doomed-1", machine.project).prompt(MARKER).turn(bash(f"pytest {MARKER}"))
    fork = copy.deepcopy(original)
    fork.lines = [line | {"sessionId": "fork"} for line in fork.lines]
    original.save(machine)
    machine.run("import")
    machine.run("report")
    assert MARKER.encode() in machine.stored_bytes()

    assert "Would forget 1 session " in machine.run("forget", "--session", "doomed", "--dry-run").stdout
    for answer in ("", "n\n"):
        assert "--yes" in machine.run("forget", "--session", "doomed", input=answer, code=1).stderr
    assert MARKER.encode() in machine.stored_bytes()
    machine.run("forget", "--session", "doomed", input="y\n")
    fork.save(machine, "fork.jsonl")
    original.save(machine)
    machine.run("import")
    assert MARKER.encode() not in machine.stored_bytes()
    assert b"doomed-1" not in machine.stored_bytes()
    assert machine.sql("SELECT session_id, count(*) FROM tool_calls GROUP BY ALL") == [("kept", 2)]
    assert machine.sql("SELECT session_id FROM coach_suggestions") == [("kept",)]
    assert machine.value("SELECT count(*) FROM model_turns") == 0
    assert machine.home.database.stat().st_mode & 0o077 == 0
    assert machine.value("SELECT count(comment) FROM duckdb_views() WHERE view_name = 'coach_suggestions'") == 1


@pytest.mark.parametrize(
    ("option", "kept"),
    [
        (["--project", "app"], ["lib-new", "lib-old"]),
        (["--older-than", "2026-03-05"], ["app-new", "lib-new"]),
    ],
)
def test_forget_by_project_or_age_also_covers_what_was_not_imported_yet(machine, option, kept):
    def save(name, day):
        Transcript(name, f"/work/{name[:3]}", day).turn(read("a.py")).save(machine)

    for name in ("app-old", "lib-old", "app-new", "lib-new"):
        save(name, 1 if "old" in name else 9)
    machine.run("import")
    machine.run("forget", *option, "--yes")
    save("app-unseen", 2)
    assert "`forget` covers: 1" in machine.run("import").stderr
    assert machine.value("SELECT list(session_id ORDER BY session_id) FROM sessions") == kept


def test_forget_refuses_a_name_that_two_projects_share(machine):
    for owner in ("work", "play"):
        Transcript(owner, f"/{owner}/app").turn(read("a.py")).save(machine)
    machine.run("import")
    assert "/play/app or /work/app" in machine.run("forget", "--project", "app", "--yes", code=1).stderr
    machine.run("forget", "--project", "/play/app", "--yes")
    assert machine.sql("SELECT session_id FROM sessions") == [("work",)]


def test_forget_must_be_told_what(machine):
    machine.run("forget", code=2)
    assert "no stored session" in machine.run("forget", "--session", "nobody", code=1).stderr
    machine.session().turn(read("a.py"))
    for option in ("--session", "--project"):
        machine.run("forget", option, "", "--older-than", "0d", code=2)
    assert machine.value("SELECT count(*) FROM tool_calls") == 1


@pytest.mark.parametrize("archive", sorted((FIXTURES / "stores").glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_every_released_version_opens_whole(machine, archive):
    shutil.unpack_archive(archive, machine.state, filter="data")
    expected = json.loads((machine.state / "expected.json").read_text())
    for query, rows in expected.items():
        assert machine.rows("sql", query) == rows
    assert machine.rows("lessons", "list")
    assert machine.session("new").fail_twice()
    assert machine.rows("report")
