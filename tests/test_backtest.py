"""`backtest`, and its agreement with the live coach."""

import random
import re

import pytest
from machine import FIXTURES, bash, edit, failed_edit, read
from transcripts import Transcript

from kibitzer.analysis.backtest import open_backtest
from kibitzer.bundle import SQL
from kibitzer.engine import bulk, bulk_queries
from kibitzer.engine.setup import frozen_setups

MISSING = bash("npm test", "Exit code 127\nsh: jest: command not found")


def random_call(rng):
    name = rng.choice(["a.py", "b.py", "c.py", "d.go", "notes.md"])
    return rng.choice([
        read(name), read(name, offset=5), edit(name), edit(name, old="load(x)", new="fetch(x)"), failed_edit(name),
        bash(f"cat {name}"), bash("grep -rn needle ."), bash("pytest", "3 passed in 40s"), bash("make lint"), MISSING,
        bash("npm ci"), bash("npm test"), bash("git commit -am done"), bash("nope", "Exit code 127"),
        bash("rm x", "The user doesn't want to proceed"),
        bash("") | {"tool_name": "ChangeToolMode", "tool_input": {"mode": rng.choice(["free", "explore"])}},
    ])  # fmt: skip


def random_history(machine, seed, sessions=24):
    """Bursts of like calls, since patterns look for runs."""
    rng = random.Random(seed)
    for day in range(1, sessions + 1):
        model = rng.choice(["claude-haiku-5", "claude-sonnet-5", "claude-opus-5"])
        transcript = Transcript(f"s{day:02}", rng.choice(["/work/app", "/work/lib"]), day, model)
        if day <= 2:
            transcript.turns(MISSING, bash("npm ci"), bash("npm test"))
        for _ in range(rng.randrange(1, 12)):
            if rng.random() < 0.2:
                stop(transcript, rng.choice(["Done.", "Tests pass.", "Shall I?"]), rng.randrange(50_000, 400_000))
                transcript.prompt(rng.choice(["Fix it", "Why?"]))
            if rng.random() < 0.1:
                transcript.line("system", None, subtype="compact_boundary")
            favourites = [random_call(rng) for _ in range(rng.randrange(1, 4))]
            for _ in range(rng.randrange(1, 9)):
                transcript.turn(*rng.choices(favourites, k=rng.choice([1, 1, 1, 3])))
        transcript.save(machine)
        if rng.random() < 0.3:
            subagent = Transcript(f"s{day:02}", transcript.fields["cwd"], day, model, agentId="a", isSidechain=True)
            subagent.prompt("Look").turns(*(random_call(rng) for _ in range(8)))
            subagent.save(machine, f"s{day:02}/subagents/agent-a.jsonl")
    machine.run("import")


def stop(transcript, reply, tokens):
    message = {"id": f"msg_{transcript.session_id}_{len(transcript.lines):012}", "model": transcript.model}
    message |= {"content": [{"type": "text", "text": reply}], "usage": {"cache_read_input_tokens": tokens}}
    transcript.line("assistant", message | {"stop_reason": "end_turn"})


# One for each kind of moment, listener and repetition. They compete, so findings have to wait.
RULES = {
    "start": """-- on = "session_start"
        -- once_per = "context"
        SELECT count(*) AS n FROM recall('failures')""",
    "asked": """-- on = ["prompt", "stop"]
        -- once_per = "prompt"
        SELECT count(*) AS n FROM calls_since(['test', 'commit']) HAVING n > 2""",
    "sent_back": """-- on = "stop"
        -- to = "agent"
        -- once_per = "hit"
        SELECT (SELECT count(*) FROM thread_calls()) AS n FROM moment WHERE contains(last_reply, 'pass')""",
    "every_npm": """-- once_per = "hit"
        SELECT command AS n FROM recent_tool_calls(4) WHERE command LIKE 'npm%' """,
    "every_error": """-- once_per = "hit"
        -- due = "error"
        SELECT count(*) AS n FROM recent_tool_calls(6) WHERE failed HAVING n > 1""",
    "seen": """-- to = "person"
        -- once_per = "prompt"
        -- due = "edit"
        -- fresh_for = 1
        SELECT file AS n FROM moment; FROM next_tool_calls(3) WHERE file = hit.n;
        SELECT sequence_number, 'gone' AS saving FROM later_calls() WHERE file = hit.n""",
}


@pytest.mark.parametrize("seed", range(4))
def test_replay_and_backtest_give_the_same_suggestions(machine, seed):
    machine.configure(
        [
            "",
            "[coach]\nfrequency = 1",
            "[coach]\nfrequency = 2",
            "[patterns.edit_without_test]\nmin_edits = 2",
        ][seed]
    )
    machine.write(machine.state / "memory/failures.sql", "SELECT tool_name FROM tool_calls WHERE failed")
    for name, text in RULES.items() if seed % 2 else ():
        machine.pattern(name, '-- message = "{{ n }}"\n' + text)
    random_history(machine, seed, sessions=12 if seed % 2 else 24)
    rows = machine.rows("backtest", "--hits", "--trials")
    spoke = {row["suggestion_type"] for row in rows}
    assert len(spoke) >= 7
    if seed % 2:
        assert spoke >= RULES.keys()
        assert len({(row["moment"], row["listener"]) for row in rows}) >= 6
    assert machine.rows("replay", machine.user / ".claude", "--trials", "--no-history") == rows
    last = rows[-1]["session_id"]
    alone = machine.rows("replay", machine.user / f".claude/projects/app/{last}.jsonl", "--trials")
    assert alone == [row for row in rows if row["session_id"] == last]
    assert machine.value("SELECT count(*) FROM findings") == 0


def test_how_history_is_cut_up_changes_no_suggestion(machine, monkeypatch):
    """Only a large history takes several chunks, batches and rounds."""
    machine.write(machine.state / "memory/failures.sql", "SELECT tool_name FROM tool_calls WHERE failed")
    for name, text in RULES.items():
        machine.pattern(name, '-- message = "{{ n }}"\n' + text)
    random_history(machine, seed=1, sessions=8)

    def findings():
        chunks = []
        with open_backtest(machine.home) as backtest:
            return backtest.run(frozen_setups(machine.home), lambda done, _: chunks.append(done)), chunks

    whole, one_chunk = findings()
    monkeypatch.setattr(bulk, "_BYTES_PER_CHUNK", 300_000)
    monkeypatch.setattr(bulk_queries, "ROWS_PER_QUERY", 400)
    in_parts, chunks = findings()
    assert len(chunks) > len(one_chunk)
    assert {row["suggestion_type"] for row in whole} > RULES.keys()
    assert in_parts == whole


def test_skip_unless_changes_no_built_in_cases_result(machine):
    """The cases make every pattern fire, and hold its near misses."""
    gated = [path for path in (SQL / "patterns").glob("*.sql") if "-- skip_unless" in path.read_text()]
    for path in gated:
        machine.pattern(path.stem, re.sub(r"(?m)^-- skip_unless = .*\n", "", path.read_text()))
    rows = machine.rows("patterns", "test", *(path.stem for path in gated))
    assert {row["pattern"] for row in rows if row["passed"]} == {path.stem for path in gated}


def test_base_rates_run_only_the_pattern_that_changed(machine):
    random_history(machine, seed=5, sessions=6)
    path = machine.pattern("mine", '-- due = "test"\n-- message = "tested"\nFROM moment')
    as_backtested = "SELECT suggestion_type, session_id, sequence_number, message, followed FROM baseline_findings"

    def parts():
        machine.run("report", "follow_rates")
        columns = ("suggestion_type", "session_id", "sequence_number", "message", "followed")
        expected = [tuple(row[name] for name in columns) for row in machine.rows("backtest", "--hits")]
        assert sorted(machine.sql(as_backtested), key=str) == sorted(expected, key=str)
        return set(
            machine.value("SELECT list(DISTINCT part) FROM (SELECT unnest(parts) AS part FROM baseline_sessions)")
        )

    before = parts()
    path.write_text(path.read_text() + " -- a comment")
    assert parts() == before
    path.write_text('-- due = "edit"\n-- priority = 1\n-- message = "edited"\nFROM moment')
    assert len(parts() ^ before) == 2


@pytest.mark.quick
def test_replay_takes_hook_events_and_leaves_no_store(machine):
    rows = machine.rows("replay", FIXTURES / "payloads/tool_failures.jsonl")
    assert (rows[0]["suggestion_type"], rows[0]["tool_use_id"], rows[0]["followed"]) == (
        "repeated_edit_failure",
        "toolu_0008",
        False,
    )
    assert {path.name for path in machine.state.glob("*")} <= {"cache"}
    assert "found no events" in machine.run("replay", machine.write("x.jsonl", "nonsense\n"), code=1).stderr


@pytest.mark.quick
def test_history_is_recalled_only_from_the_past_of_the_same_project(machine):
    Transcript("before", day=1).turn(MISSING).save(machine)
    Transcript("learns", day=2).turns(MISSING, bash("npm ci"), bash("npm test")).save(machine)
    Transcript("elsewhere", "/work/lib", day=3).turn(MISSING).save(machine)
    Transcript("after", day=4).turn(MISSING).save(machine)
    machine.run("import")
    assert [row["session_id"] for row in machine.rows("backtest", "known_fix", "--hits")] == ["after"]
    assert "`npm ci`" in machine.session("live", cwd="/work/app").turn(MISSING)


@pytest.fixture
def history(machine):
    for day, (edits, project, model) in enumerate(
        [(5, "app", "sonnet"), (10, "app", "haiku"), (15, "lib", "sonnet")], start=1
    ):
        transcript = Transcript(f"s{day}", f"/work/{project}", day, f"claude-{model}-5").prompt("Change it")
        transcript.turns(*(edit(f"m{number}.py") for number in range(edits)), bash("pytest")).save(machine)
    machine.run("import")
    return machine


def test_the_summary_gives_the_base_rate_and_compares_thresholds(history):
    rows = history.rows("backtest", "edit_without_test", "--set", "min_edits=5,8,12")
    assert [(row["min_edits"], row["sessions"], row["per_100_calls"], row["base_rate"]) for row in rows] == [
        (5, 3, 9.091, 0.67), (8, 2, 6.061, 0.5), (12, 1, 3.03, 1.0),
    ]  # fmt: skip
    rows = history.rows("backtest", "edit_without_test", "--set", "min_edits=99", "--set", "haiku.min_edits=5,99")
    assert [(row["haiku.min_edits"], row["sessions"]) for row in rows] == [(5, 1), (99, 0)]
    assert "did you mean 'min_edits'" in history.run("backtest", "--set", "min_edit=5", code=1).stderr
    assert "did you mean 'known_fix'" in history.run("backtest", "known_fixes", code=1).stderr


@pytest.mark.parametrize(
    ("options", "sessions"),
    [
        (["--project", "lib"], ["s3"]),
        (["--project", "/work/app", "--model", "Haiku"], ["s2"]),
        (["--since", "2026-03-02", "--until", "2026/3/2"], ["s2"]),
        (["--since", "30d"], []),
    ],
)
def test_filters(history, options, sessions):
    assert [row["session_id"] for row in history.rows("backtest", "edit_without_test", "--hits", *options)] == sessions


def test_an_ambiguous_date_is_refused(machine):
    assert "give the year first" in machine.run("backtest", "--since", "01/02/2026", code=2).stderr


def test_a_file_can_be_tried_and_shown_in_context(history):
    history.write("mine.sql", '-- due = ["test"]\n-- message = "tested"\nFROM moment')
    shown = history.run("backtest", "mine.sql", "--context", "1", "--session", "s1").stdout
    assert [line.strip() for line in shown.splitlines()[1:5]] == [
        "> Change it",
        "5 Edit m4.py",
        "6 Bash pytest",
        "[kibitzer] tested",
    ]


def test_a_wrong_suggestion_becomes_a_case_that_fails_until_the_pattern_is_fixed(machine):
    for day in (1, 2):
        Transcript(f"earlier{day}", day=day).turns(edit("a.py"), bash("make lint")).save(machine)
    generated = [edit(f"/work/app/gen/{name}.py") for name in "abc"]
    Transcript("wrong", day=3).prompt('Say "hi"\nin ü').turn(*generated, read("b.py")).turn(
        bash("git commit -am x")
    ).save(machine)
    machine.run("import")
    for _ in range(2):
        machine.run("patterns", "wrong", "skipped_project_check", "wro")
    assert (machine.state / "cases/skipped_project_check.toml").read_text().count("[[case]]") == 1
    failed = machine.run("patterns", "test", "skipped_project_check", code=1).stdout
    assert "should stay silent, but fired at call 5" in failed

    machine.run("patterns", "new", "skipped_project_check")
    path = machine.project / ".kibitzer/patterns/skipped_project_check.sql"
    path.write_text(
        path.read_text().replace("(is_new AND is_code_edit", "(file NOT LIKE 'gen/%' AND is_new AND is_code_edit")
    )
    assert "0 failed" in machine.run("patterns", "test", "skipped_project_check").stdout
