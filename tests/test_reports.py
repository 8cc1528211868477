"""`report` in a terminal. Its page is tested with the site."""

import random
import re
from datetime import datetime

import pytest
from machine import bash, failed_edit, read
from transcripts import Transcript

from kibitzer import tables
from kibitzer.engine.setup import Setup
from kibitzer.store import database


def simulate(machine, patterns, seed=1, holdout=0.0):
    """Stores findings of agents with known probabilities: per pattern, sessions, base rate and follow rate."""
    rng = random.Random(seed)
    rows = {"findings": [], "baseline_findings": [], "sessions": {}, "tool_calls": []}
    for name, (sessions, base, follow, *trouble) in patterns.items():
        for number in range(2 * sessions):
            heard = rng.random() >= (holdout or 0.5)
            session_id = f"{'heard' if heard else 'quiet'}-{number}"
            followed = rng.random() < (follow if heard else base)
            row = {"suggestion_type": name, "pattern_version": 1, "session_id": session_id, "sequence_number": 1,
                   "followed": followed, "suggested_at": datetime(2026, 3, 2), "model": "claude-sonnet-5",
                   "status": "delivered" if heard else "withheld", "holdout": holdout}  # fmt: skip
            rows["findings" if heard or holdout else "baseline_findings"].append(row)
            if heard:
                rows["sessions"][session_id] = {"session_id": session_id, "calls": 1, "seen_live": True}
            if trouble and heard and not followed:
                rows["tool_calls"] += [row | {"sequence_number": later, "failed": True} for later in (2, 3)]
    rules = Setup(machine.home, None).classifier.digest  # or they would be derived again, from no events
    rows["sessions"] = [session | {"rules": rules} for session in rows["sessions"].values()]
    with database.writing(machine.home) as store:
        for table, content in rows.items():
            tables.insert(store, table, content)


@pytest.mark.parametrize(("base", "follow", "sessions"), [(0.4, 0.4, 60), (0.2, 0.7, 25), (0.7, 0.9, 100)])
@pytest.mark.parametrize("holdout", [0.0, 0.2])
def test_intervals_cover_the_true_lift_and_no_useless_pattern_is_promoted(machine, base, follow, sessions, holdout):
    simulate(machine, {f"p{number}": (sessions, base, follow) for number in range(500)}, holdout=holdout)
    rows = machine.rows("report")
    assert {row["control"] for row in rows} == {"randomised" if holdout else "observational"}
    assert 0.92 <= sum(row["lift_low"] <= follow - base <= row["lift_high"] for row in rows) / 500 <= 0.98
    assert 0.92 <= sum(row["follow_low"] <= follow <= row["follow_high"] for row in rows) / 500 <= 0.98
    if base == follow:
        assert sum(row["verdict"] == "promote" for row in machine.rows("ratchet")) <= 5


def test_the_page_replaces_only_a_page(machine):
    notes = machine.write("notes.md", "Mine")
    assert "holds something else" in machine.run("report", "--html", notes, code=1).stderr
    assert notes.read_text() == "Mine"
    for _ in range(2):
        machine.run("report", "--html", "page.html")


@pytest.fixture
def coached(machine):
    """One advice followed, one ignored and one unknown; in uncoached history, one of two."""
    filler = [bash(f"echo {number}") for number in range(5)]
    machine.write(".mcp.json", '{"mcpServers": {"fledgling": {}}}')
    for name, after in {"followed": [read("a.py")], "ignored": filler, "ended": []}.items():
        machine.session(name).turns(failed_edit(), failed_edit(), *after)
    Transcript("did", day=1).turns(failed_edit(), failed_edit(), read("a.py")).save(machine)
    Transcript("did not", day=9, model="claude-haiku-5").turns(failed_edit(), failed_edit(), *filler).save(machine)
    machine.run("import")
    return machine


def test_follow_rates_with_their_denominators(coached):
    [row] = coached.rows("report")
    assert row == {
        "suggestion_type": "repeated_edit_failure", "pattern_version": 2, "suggested": 3, "followed": 1, "ignored": 1,
        "unknown": 1, "follow_rate": 0.5, "follow_low": 0.095, "follow_high": 0.905, "control": "observational",
        "base_known": 2, "base_rate": 0.5, "base_low": 0.095, "base_high": 0.905, "lift": 0.0, "lift_low": -0.573,
        "lift_high": 0.573, "reading": "too few to tell", "compared_known": 2, "compared_rate": 0.5,
        "compared_low": 0.095, "compared_high": 0.905, "withheld": 0, "would_have_suggested": 2, "wrong": 0,
        "dollars_at_stake": 0,
    }  # fmt: skip
    assert [(row["model"], row["base_rate"]) for row in coached.rows("report", "--by", "model")] == [
        ("claude-sonnet-5", 1),
        ("claude-haiku-5", 0),
    ]
    assert len(coached.rows("report", "--by", "week")) == 3
    assert [row["host"] for row in coached.rows("report", "--by", "host")] == ["claude"]
    assert coached.rows("report", "--until", "2026-03-05")[0]["base_known"] == 1
    assert coached.rows("report", "--project", ".")[0]["base_known"] == 0


def test_base_rates_follow_a_change_of_threshold(coached):
    assert coached.rows("report")[0]["base_known"] == 2
    coached.configure("[patterns.repeated_edit_failure]\nmin_failures = 3")
    assert coached.rows("report")[0]["base_known"] == 0


def test_every_report_runs_and_gives_the_same_twice(coached):
    reports = {row["report"]: coached.rows("report", row["report"]) for row in coached.rows("report", "--list")}
    for name, rows in reports.items():
        assert coached.rows("report", name) == rows
    assert [(row["error"], row["times"], row["sessions"], row["tokens"]) for row in reports["errors"]] == [
        ("edit not found", 10, 5, 40)
    ]
    assert ("FindDefinitions", 3, 0) in [
        (row["tool"], row["sessions_offered"], row["sessions_used"]) for row in reports["unused_tools"]
    ]
    assert next(row for row in reports["cost"] if row["suggestions"])["tokens_added"] == 81
    assert [bool(row["advice"]) for row in coached.rows("report", "timeline", "--session", "followed")] == [
        False,
        True,
        False,
    ]
    assert "underused_tool" in {row["kind"] for row in coached.rows("ratchet")}
    assert coached.rows("sql", input=coached.run("report", "errors", "--sql").stdout)[0]["times"] == 10


def test_a_user_can_add_a_report(coached):
    coached.write(
        coached.state / "reports/mine.sql",
        "SELECT count(*) AS n FROM tool_calls WHERE in_scope(project, called_at)",
    )
    assert coached.rows("report", "mine", "--project", "app") == [{"n": 10}]


def test_report_files_are_found_as_people_name_them_and_a_bad_one_hides_no_other(machine):
    folder = machine.state / "reports"
    machine.write(folder / "Slow-Calls.SQL", '-- Summary = "Mine."\nSELECT 1 AS n')
    machine.write(folder / "._Slow-Calls.sql", b"\x00\x05\xff")  # as macOS leaves on other file systems
    machine.write(folder / "ratio.sql", "-- ratio = errors / calls\nSELECT 2 AS n")
    machine.write(".kibitzer/reports/ours.sql", "SELECT 3 AS n")
    listed = {row["report"]: row["summary"] for row in machine.rows("report", "--list")}
    assert (listed["slow-calls"], "._slow-calls" in listed) == ("Mine.", False)
    assert "ratio.sql: not valid TOML" in listed["ratio"]
    assert machine.rows("report", "slow-calls") == [{"n": 1}]
    assert "patterns trust" in machine.run("report", "ours", code=1).stderr


def store_findings(machine, *findings, table="findings"):
    shared = {"suggestion_type": "p", "pattern_version": 1, "holdout": 0, "status": "delivered", "followed": True}
    with database.writing(machine.home) as store:
        rows = [
            shared | {"suggested_at": datetime(2026, 3, 2, 0, n // 60, n % 60)} | row for n, row in enumerate(findings)
        ]
        tables.insert(store, table, rows)


def test_a_deferred_finding_is_no_suggestion_and_repeats_are_compared_once(machine):
    repeats = [{"session_id": "a", "followed": followed} for followed in (False, True, True)]
    store_findings(machine, {"session_id": "a", "status": "deferred"}, *repeats)
    [row] = machine.rows("report")
    assert (row["suggested"], row["followed"], row["compared_known"], row["compared_rate"]) == (3, 2, 1, 0)
    assert [row["status"] for row in machine.rows("report", "suggestions")] == ["delivered"] * 3
    assert "For a base rate, run `kibitzer import`" in machine.run("report").stdout


def test_withheld_advice_is_not_counted_again_as_backtest(machine):
    store_findings(machine, {"session_id": "a", "status": "withheld", "holdout": 0.5})
    store_findings(machine, {"session_id": "a"}, {"session_id": "b"}, table="baseline_findings")
    rows = machine.rows("report", "suggestions")
    assert sorted((row["session_id"], row["status"]) for row in rows) == [("a", "withheld"), ("b", "uncoached")]


def test_with_a_holdout_begun_later_the_page_draws_what_its_verdict_compares(machine):
    earlier = [{"session_id": f"early{n}"} for n in range(80)]
    drawn = [
        {"session_id": f"{status}{n}", "status": status, "holdout": 0.5, "followed": n < 4}
        for status in ("delivered", "withheld")
        for n in range(20)
    ]
    store_findings(machine, *earlier, *drawn)
    machine.run("report", "follow_rates", "--html", "page.html")
    page = (machine.project / "page.html").read_text()
    assert "No clear effect" in page
    assert re.findall(r'<circle cx="([\d.]+)%"', page) == re.findall(r'<rect x="([\d.]+)%"', page) == ["20.0"]
    assert "20% of 20 with advice, 20% of 20 without" in machine.run("report").stdout


def test_after_an_import_the_report_says_what_the_coach_would_have_said(machine):
    for name in ("/a/cli", "/b/cli"):
        Transcript(name[1], name).turns(failed_edit(), failed_edit(), read("a.py")).save(machine)
    machine.run("import")
    shown = machine.run("report", "--by", "project").stdout
    assert "too few" not in shown
    assert re.findall(r"repeated_edit_failure@\d+ +(\S+) +1 +100% of 1", shown) == ["a/cli", "b/cli"]
    assert "Nothing in the stored history matches" in machine.run("report", "--since", "1d").stderr


def test_exports_are_split_by_their_labels(make_machine):
    folders = []
    for label, calls in (("ann", 1), ("bo", 2)):
        own = make_machine()
        Transcript(label).turns(*[bash("ls")] * calls).save(own)
        own.run("import")
        own.run("export", own.folder / "out", "--label", label)
        folders += ["--from", own.folder / "out"]
    rows = own.rows("report", "tool_use", "--by", "label", *folders)
    assert [(row["label"], row["calls"]) for row in rows] == [("ann", 1), ("bo", 2)]


def test_the_timeline_has_advice_that_came_before_any_call(machine):
    machine.pattern("greet", '-- message = "Hello."\n-- on = "session_start"\nSELECT 1')
    agent = machine.session()
    agent.send("SessionStart", source="startup")
    agent.turn(bash("ls"))
    rows = machine.rows("report", "timeline")
    assert [(row["subject"], row["advice"]) for row in rows] == [("session_start", "[kibitzer] Hello."), ("ls", None)]
