"""`report`, `ratchet` and the page."""

import os
import random
import shutil
from datetime import datetime

import pytest
from conftest import missing
from machine import bash, failed_edit, read
from transcripts import Transcript

from kibitzer import tables
from kibitzer.engine.setup import Setup
from kibitzer.store import database

MISSING = bash("npm test", "Exit code 127\nsh: jest: command not found")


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


VERDICTS = {
    "edit_without_test": (200, 0.3, 0.8),
    "sequential_reads": (400, 0.8, 0.8),
    "stuck_loop": (200, 0.1, 0.1, "trouble"),
    "known_fix": (5, 0.0, 1.0),
}


def test_the_four_verdicts(machine):
    simulate(machine, VERDICTS)
    rows = {row["subject"]: row for row in machine.rows("ratchet")}
    assert [rows[name]["verdict"] for name in VERDICTS] == ["promote", "retire", "escalate", "wait"]
    assert "too few to tell" in rows["known_fix"]["evidence"]
    assert rows["edit_without_test"]["instruction"].startswith("Run the project's tests")
    assert "helps" in machine.run("report").stdout


@pytest.mark.parametrize(("follow", "frequency"), [(0.9, 3), (0.5, 5), (0.1, 10)])
def test_the_suggested_cadence_follows_how_advice_is_taken(machine, follow, frequency):
    simulate(machine, {"any": (100, 0.1, follow, "trouble")})
    assert [row["suggested_frequency"] for row in machine.rows("ratchet") if row["kind"] == "cadence"] == [frequency]


def test_apply_keeps_one_block_and_nothing_else_changes(machine):
    simulate(machine, VERDICTS)
    original = "\ufeff# Rules\r\n\r\nBe kind.\r\n".encode()
    path = machine.write("AGENTS.md", original)
    assert "+- Run the project's tests" in machine.run("ratchet", "--apply", "--dry-run").stdout
    assert path.read_bytes() == original

    machine.run("ratchet", "--apply")
    applied = path.read_bytes()
    assert applied.startswith(original)
    assert applied.count(b"\n") == applied.count(b"\r\n")
    assert "Nothing to change" in machine.run("ratchet", "--apply").stdout
    assert "Nothing to change" in machine.run("ratchet", "--apply", "--since", "1d").stdout

    path.write_text("<!-- kibitzer:begin -->\nMy own words\n")
    assert "mend the markers" in machine.run("ratchet", "--apply", code=1).stderr


def test_apply_takes_out_only_what_is_retired(machine):
    simulate(machine, VERDICTS)
    retired = machine.value(f"SELECT instruction FROM patterns WHERE suggestion_type = '{list(VERDICTS)[1]}'")
    path = machine.write("CLAUDE.md", f"<!-- kibitzer:begin -->\n- Mine.\n- {retired}\n<!-- kibitzer:end -->\nAfter\n")
    machine.run("ratchet", "--apply")
    assert [line[:10] for line in path.read_text().splitlines()] == [
        "<!-- kibit", "- Mine.", "- Run the ", "<!-- kibit", "After",
    ]  # fmt: skip


def test_the_page_replaces_only_a_page(machine):
    notes = machine.write("notes.md", "Mine")
    assert "holds something else" in machine.run("report", "--html", notes, code=1).stderr
    assert notes.read_text() == "Mine"
    for _ in range(2):
        machine.run("report", "--html", "page.html")


def test_recurring_fixes_and_checks_become_instructions_for_their_own_project_only(machine):
    error = bash("npm test", "Exit code 1\nerror: `x` <!-- kibitzer:end --> not found")
    for day in range(1, 4):
        Transcript(f"s{day}", machine.project, day).turns(error, bash("npm ci"), bash("npm test")).save(machine)
        Transcript(f"other{day}", "/work/lib", day).turn(bash("cargo test")).save(machine)
    machine.run("import")
    for _ in range(2):
        machine.run("ratchet", "--apply")
    text = (machine.project / "CLAUDE.md").read_text()
    assert "the fix is `npm ci`." in text
    assert "Run `npm test` before committing" in text
    assert "cargo" not in text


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
        "suggestion_type": "repeated_edit_failure", "pattern_version": 1, "suggested": 3, "followed": 1, "ignored": 1,
        "unknown": 1, "follow_rate": 0.5, "follow_low": 0.095, "follow_high": 0.905, "control": "observational",
        "base_known": 2, "base_rate": 0.5, "base_low": 0.095, "base_high": 0.905, "lift": 0.0, "lift_low": -0.573,
        "lift_high": 0.573, "reading": "too few to tell", "compared_known": 2, "compared_rate": 0.5,
        "compared_low": 0.095, "compared_high": 0.905, "withheld": 0, "would_have_suggested": 2, "wrong": 0,
        "dollars_at_stake": None,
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
        ("edit not found", 10, 5, 52)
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


@pytest.fixture
def open_page(machine):
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        missing("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, env=dict(os.environ), args=["--disable-background-networking"]
        )

        def load(**options):
            machine.run("report", "--html", "page.html")
            page = browser.new_page(**options)
            page.seen = []
            for kind in ("request", "dialog", "pageerror"):
                page.on(kind, lambda thing: page.seen.append(thing))
            page.goto((machine.project / "page.html").as_uri())
            return page

        yield load
        browser.close()


@pytest.mark.slow
def test_the_page_shows_markup_as_text_loads_nothing_and_fits_a_phone(machine, open_page):
    assert "Nothing here yet" in open_page().inner_text("main")

    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    failing = bash(f"echo '{markup}' {'x' * 150}", f"Exit code 1\nerror: {markup}")
    machine.session(model=markup).turns(failing, failing, failed_edit(markup), failed_edit(markup))
    backgrounds = set()
    for width, scheme in ((360, "dark"), (1280, "light")):
        page = open_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.click("#suggestions .item summary")
        page.click("#errors .sql summary")
        assert markup in page.inner_text("#suggestions .calls")
        assert "FROM tool_calls" in page.inner_text("#errors pre")
        assert page.locator("img, script").count() == 0
        assert len(page.seen) == 1  # the page itself
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
