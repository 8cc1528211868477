"""History leaving the machine on purpose."""

import json
import shutil
import subprocess
from datetime import timedelta

import pytest
from conftest import REAL_ENVIRONMENT, missing
from history import MARKER, checkout, everything_in, work, worked
from machine import CHECKOUT, FIXTURES, bash, failed_edit, read
from rollouts import Rollout, exited
from transcripts import Transcript

RATE = ("suggested", "followed", "base_known")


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
    assert not reader.home.database.exists()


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


def commands_in(machine, *folders):
    sources = [word for folder in folders for word in ("--from", folder)]
    return [row["command"] for row in machine.rows("sql", "SELECT command FROM tool_calls ORDER BY ALL", *sources)]


def test_an_export_adds_to_an_earlier_one_and_deletes_nothing(machine):
    for name, day in (("march-1", 1), ("march-9", 9), ("april", 40)):
        worked(machine, name, "/work/app", f"echo {name}", day)
    machine.run("import")
    machine.run("export", "out", "--with-text", "--until", "2026-03-05")
    machine.run("forget", "--before", "2026-03-05", "--yes")
    assert "1 session kept" in machine.run("export", "out", "--with-text").stderr
    machine.run("export", "out", "--with-text", "--since", "2026-04-01")
    assert commands_in(machine, "out") == ["echo april", "echo march-1", "echo march-9"]
    assert len(list(machine.project.glob("out/tool_calls/*/*"))) == 2

    assert "with their text" in machine.run("export", "out", code=1).stderr
    worked(machine, "lib", "/work/lib", day=20)
    machine.run("import")
    assert "other projects" in machine.run("export", "out", "--with-text", "--project", "lib", code=1).stderr
    assert len(commands_in(machine, "out")) == 3


def test_the_export_of_one_project_holds_no_text_of_another(machine):
    other = checkout(machine.user / MARKER)
    visitor = Transcript("visitor", machine.project).prompt("Start here").turn(bash("echo first"))
    visitor.fields["cwd"] = str(other)
    visitor.prompt(f"Now {MARKER}").turn(bash(f"echo {MARKER}"))
    visitor.fields["cwd"] = str(machine.project)
    visitor.turn(bash("echo back")).prompt(f"Look at {MARKER}")
    visitor.turns(read(f"{other}/a.py"), bash(f"cat ../home/{MARKER}/notes", "private")).save(machine)
    machine.run("import")
    machine.run("export", "out", "--with-text", "--project", ".")
    exported = everything_in(machine.project / "out")
    assert MARKER not in exported
    assert "private" not in exported
    assert "Start here" in exported
    assert commands_in(machine, "out") == ["echo back", "echo first", None, None]


def test_another_project_is_recognised_however_a_call_spells_it(machine):
    for number, folder in enumerate((r"C:\Code\lib", "C:/Code/ann's notes")):
        Transcript(f"other-{number}", folder).prompt("Hello").save(machine)
    visitor = Rollout(cwd=r"C:\Code\app").prompt("Go").run("echo here", exited(0))
    for path in (r"C:\Code\lib", "/c/code/lib", r"..\lib", '"${HOME}"/lib', r"%USERPROFILE%\lib", r"../ann\'s\ notes"):
        visitor.run(f"grep {MARKER} {path}", exited(0))
    visitor.run(f"grep {MARKER} notes", exited(2, MARKER), workdir=r"C:\Code\lib").save(machine)
    machine.run("import")
    machine.run("export", "out", "--with-text", "--project", r"c:\code\APP")
    assert MARKER not in everything_in(machine.project / "out")
    assert commands_in(machine, "out") == ["echo here", *[None] * 7]


def test_no_call_of_an_exported_session_is_lost_by_exporting_it_again(make_machine):
    laptop, restored = make_machine(), make_machine()
    out = laptop.folder / "team/ann/laptop"
    session = Transcript().prompt("Go").turn(bash("echo march"))
    session.save(restored)
    session.at += timedelta(days=40)
    session.fields["cwd"] = str(laptop.project)
    session.turn(bash("echo april")).save(laptop)
    for machine in (laptop, restored):
        machine.run("import")
        machine.run("export", out, "--with-text")
    assert "other projects" in laptop.run("export", out, "--with-text", "--project", "app", code=1).stderr
    assert commands_in(laptop, laptop.folder / "team") == ["echo april", "echo march"]


@pytest.mark.parametrize("texts", [([], []), (["--with-text"], []), (["--with-text"], ["--with-text"])])
def test_in_exports_a_repository_is_one_project_and_folders_of_one_name_are_not(make_machine, texts):
    ann, bo = make_machine(), make_machine()
    worked(ann, "a1", checkout(ann.user / "shop", "git@example.com:us/shop.git"))
    worked(bo, "b1", checkout(bo.user / "store", "https://bo@example.com/Us/shop"))
    worked(ann, "a2", checkout(ann.user / "cli", "git@example.com:ann/cli.git"))
    worked(bo, "b2", checkout(bo.user / "cli", "git@example.com:bo/cli.git"))
    worked(bo, "b3", checkout(bo.user / "old/cli"))
    team = ann.folder / "team"
    for machine, name, text in zip((ann, bo), ("Ann", "Bo"), texts, strict=True):
        machine.run("import")
        machine.run("export", team / name, "--label", name, *text)
    query = "SELECT list_sort(list(label || ' ' || session_id)) AS found FROM sessions GROUP BY project ORDER BY ALL"
    groups = [row["found"] for row in ann.rows("sql", query, "--from", team)]
    assert groups == [["Ann a1", "Bo b1"], ["Ann a2"], ["Bo b2"], ["Bo b3"]]
    for name in ("shop", bo.user / "store"):
        query = ann.write("count.sql", "SELECT count(*) AS n FROM sessions WHERE in_scope(project, started_at)")
        assert ann.rows("report", query, "--from", team, "--project", name) == [{"n": 2}]


def test_an_export_that_lacks_a_file_is_not_read_as_whole(machine):
    work(machine, "s1")
    machine.run("export", "out")
    next(machine.project.glob("out/tool_calls/*/*")).unlink()
    assert "lacks tool_calls/" in machine.run("report", "--from", "out", code=1).stderr


@pytest.mark.quick
def test_an_export_without_text_has_what_costs_are_counted_from(machine):
    worked(machine, "s1", "/work/app", model="claude-sonnet-4-5")
    machine.run("import")
    machine.run("export", "out")
    for query in (
        "SELECT dollars, context_tokens, input_price FROM priced_turns",
        "SELECT moment, context_tokens FROM moments ORDER BY moment_number",
        "SELECT prompt_number, prompted_at FROM prompts",
    ):
        assert machine.rows("sql", query, "--from", "out") == machine.rows("sql", query) != []


def test_an_export_of_0_1_0_is_read_and_added_to(machine):
    shutil.unpack_archive(FIXTURES / "exports/0.1.0.tar.xz", machine.project / "out")
    query = "SELECT fix, (SELECT list(DISTINCT moment) FROM findings) AS moments FROM session_fixes"
    assert machine.rows("sql", query, "--from", "out") == [{"fix": "pip install pyyaml", "moments": ["after_turn"]}]
    before = commands_in(machine, "out")
    worked(machine, "new", "/work/lib", "a new one")
    machine.run("import")
    machine.run("export", "out", "--with-text")
    assert commands_in(machine, "out") == ["a new one", *before]
    assert machine.rows("sql", query, "--from", "out") == [{"fix": "pip install pyyaml", "moments": ["after_turn"]}]


def test_a_query_on_an_export_opens_no_other_file_and_cannot_change_it(machine):
    Transcript().turn(bash("ls")).save(machine)
    machine.run("import")
    machine.run("export", "out")
    before = {path: path.read_bytes() for path in (machine.project / "out").rglob("*.parquet")}
    other, exported = machine.write("notes.txt", "private"), min(before)
    for query in (f"FROM read_text('{other}')", f"COPY (SELECT 1) TO '{exported}' (USE_TMP_FILE false)"):
        assert "open no files" in machine.run("sql", "--from", "out", query, code=1).stderr
    readable = "SELECT unnest(current_setting('allowed_paths')) AS path"
    assert all(row["path"].startswith(machine.env["TMPDIR"]) for row in machine.rows("sql", "--from", "out", readable))
    assert {path: path.read_bytes() for path in before} == before
    assert not list((machine.folder / "tmp").iterdir())
