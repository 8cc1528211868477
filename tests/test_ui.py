"""`kibitzer ui` and the offline page, in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from conftest import missing
from machine import bash, edit, failed_edit, notebook, read, wait_until
from playwright.sync_api import expect, sync_playwright
from test_real_clients import HEADLESS, two_failed_edits_and_a_read
from transcripts import Transcript

from kibitzer.config.settings import Settings
from kibitzer.lessons import records
from kibitzer.store import database

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
# Redaction keeps this, since it does not look like a secret. What a page shows must be plainly harmless.
SECRET = "ACME=opensesame"
PATTERN = "repeated_edit_failure"

expect.set_options(timeout=60_000)


@contextmanager
def serving(machine, *options, **env):
    command = [sys.executable, "-m", "kibitzer", "ui", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=machine.project, env=machine.env | env, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def ask(url, target=None, body=None, **headers):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    connection.request("POST" if body else "GET", target or f"/?{parts.query}", body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


@pytest.fixture
def page():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        missing("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, env=dict(os.environ), args=["--disable-background-networking"]
        )
        opened = browser.new_page(viewport={"width": 360, "height": 800}, color_scheme="dark")
        opened.set_default_timeout(60_000)
        faults, hosts = [], set()
        for kind in ("dialog", "pageerror"):
            opened.on(kind, lambda fault: faults.append(fault))
        opened.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield opened
        browser.close()
    assert not faults
    assert hosts <= {"127.0.0.1", None}


@pytest.fixture
def imported(machine):
    """Two projects of one name; the first has hostile text everywhere, and a session of today."""
    today = (datetime.now(UTC) - datetime(2026, 3, 1, 13, tzinfo=UTC)).days + 1
    text = f"{SECRET} {MARKUP} {'x' * 150}"
    failing = bash(f"{SECRET} make deploy '{MARKUP}'", f"Exit code 1\nerror: {text}")
    for name, day in (("new", today), ("old", 1)):
        session = Transcript(name, "/work/it's/cli", day).prompt(f"Ship the {name} one {text}")
        session.turns(failing, failing, failed_edit(text), failed_edit(text), read(text)).reply(text).save(machine)
    edits = [edit(f"{name}.py") for name in "abcdef"]
    Transcript("other", "/work/team/cli", 1).prompt("Tidy up").turns(bash("cargo fmt"), *edits).save(machine)
    machine.run("import")
    machine.run("report")
    records.save(machine.home, Settings(), records.Card("python", "mid", MARKUP, text), "new", None, datetime.now(UTC))
    assert machine.value("SELECT count(*) FROM tool_calls WHERE contains(command, 'opensesame')") == 4
    return machine


def looked_over(page):
    """Checks what every page must hold to, and returns the SQL of each section."""
    assert "opensesame" not in page.content()
    assert page.locator("main img, main script").count() == 0
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    return {block.get_attribute("id"): block.locator("pre").text_content() for block in page.locator(".sql").all()}


def follow(page, name, within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role("link", name=name).first.press("Enter")
    return looked_over(page)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.press("Enter")


def choose(page, label, option):
    with page.expect_navigation():
        page.get_by_label(label, exact=True).select_option(label=option)


@pytest.mark.slow
def test_every_view_keeps_text_as_text_fits_a_phone_and_shows_sql_that_gives_its_numbers(imported, page):
    with serving(imported, "--no-open") as url:
        page.goto(url)
        assert page.locator("#projects td a").all_inner_texts() == ["it's/cli", "team/cli"]
        audited = looked_over(page)
        follow(page, "team/cli", "#audit")
        assert ".py" in page.inner_text("#timeline :target")
        follow(page, "Audit", "nav")
        choose(page, "Period", "Last 7 days")
        blocks = follow(page, "it's/cli", "#projects")
        assert "Tool calls\n5\n" in page.inner_text("#overview")
        assert page.locator("#sessions td a").count() == 1
        assert "team/cli" not in page.inner_text("#audit")
        blocks |= follow(page, "Recurring errors")

        for view in ("Audit", "Projects", "Lessons", "Advice", "Patterns"):
            blocks |= follow(page, view, "nav")
        blocks |= follow(page, PATTERN, "#patterns")
        assert "recent_tool_calls" in page.inner_text("#source")
        for _ in range(2):
            page.get_by_label("Split").press("ArrowDown")
        press(page, "Apply")
        assert page.inner_text("#follow-rates .slice") == "it's/cli"
        blocks |= looked_over(page)
        whole_session = follow(page, "in it's/cli", "#suggestions")
        assert "not said: backtest" in page.inner_text(".advice:target")
        assert "<img src=x" in page.inner_text("#timeline")

        follow(page, "Sessions", "nav")
        choose(page, "Project", "All projects")
        for words, found in (("NEW ONE", 1), ("cargo fmt", 0), ("it's (nowhere", 0), ("make d", 1), ("error: acme", 1)):
            page.get_by_role("searchbox").fill(words)
            press(page, "Search")
            assert page.locator("#sessions td a").count() == found
        searched = looked_over(page)["sessions-sql"]

    results = {
        sql: imported.rows("sql", sql)
        for sql in {*audited.values(), *blocks.values(), *whole_session.values(), searched}
    }
    assert results[audited["finding-1-sql"]]
    assert [row["session_id"] for row in results[searched]] == ["new"]
    assert [row["calls"] for row in results[blocks["projects-sql"]]] == [5]
    assert [(row["slice"], row["base_known"]) for row in results[blocks["follow-rates-sql"]]] == [("/work/it's/cli", 1)]
    assert [row["kind"] for row in results[whole_session["timeline-sql"]]].count("call") == 5


@pytest.mark.slow
def test_a_session_in_the_real_client_appears_by_itself_and_its_advice_can_be_marked_and_muted(machine, drive, page):
    machine.run("init")
    with serving(machine, "--no-open") as url:
        page.goto(url)
        follow(page, "Sessions", "nav")
        assert "Nothing here yet" in page.inner_text("main")
        drive("claude", HEADLESS, two_failed_edits_and_a_read(machine))
        expect(page.locator("#sessions")).to_contain_text("Fix the bug")

        follow(page, "Fix the bug")
        expect(page.locator(".call + .call + .advice")).to_contain_text("2 edits of a.py failed")
        expect(page.locator("#context .bars > div")).to_have_count(4)
        assert page.locator(".tag", has_text="running").count() == 0
        press(page, "Mark wrong")
        assert "called wrong" in page.inner_text(".advice")
        assert [row["suggestion_type"] for row in machine.rows("report", "wrong")] == [PATTERN]
        press(page, "Take back")
        assert "called wrong" not in page.inner_text(".advice")

        follow(page, PATTERN)
        assert "For a base rate, run kibitzer import" in page.inner_text("#follow-rates")
        press(page, "Mute")
        assert not machine.session().fail_twice()
        press(page, "Unmute")
        assert machine.session("later").fail_twice()
        follow(page, "Sessions", "nav")
        expect(page.locator("#sessions tr", has_text="later")).to_contain_text("running")


@pytest.mark.slow
def test_the_offline_page_follows_its_options(imported, page):
    def written(*options):
        imported.run("report", *options, "--html", "page.html")
        page.goto((imported.project / "page.html").as_uri())
        assert page.locator("script, form, a").count() == 0
        return looked_over(page)

    assert {"overview-sql", "follow-rates-sql", "errors-sql", "lessons-sql"} <= written("--by", "project").keys()
    assert "<img src=x" in page.inner_text("#suggestions")
    assert "it's/cli" in page.inner_text("#errors table")
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="light")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != dark

    assert "timeline-sql" in written("--session", "ol")
    assert page.inner_text("h1").startswith("Ship the old one")

    imported.write("mine.sql", "SELECT command, arguments, [command] AS listed FROM tool_calls")
    assert len(imported.rows("sql", written("mine.sql")["rows-sql"])) == page.locator("#rows tr").count() - 1 == 17
    assert "old_string" not in page.content()

    written("--until", "2020-01-01")
    assert "Nothing matches" in page.inner_text("main")


def test_only_its_own_pages_with_the_token_are_answered(machine):
    opener = machine.write("open.sh", '#!/bin/sh\necho "$1" > draft && mv draft opened\n')
    opener.chmod(0o700)
    with serving(machine, BROWSER=str(opener)) as url:
        parts = urlsplit(url)
        assert (parts.hostname, ask(url)[0]) == ("127.0.0.1", 200)
        for target in ("/", "/version", "/site.js", "/sessions?token=%C3%A9", "/?ticket="):
            assert ask(url, target)[0] == 403
        assert ask(url, Host=f"elsewhere.test:{parts.port}")[0] == 403
        for origin in ("http://elsewhere.test", "http://127.0.0.1:1", "null"):
            assert ask(url, body=f"action=mute&suggestion_type={PATTERN}", Origin=origin)[0] == 403
        assert not (machine.state / "config.toml").exists()

        wait_until((machine.project / "opened").exists)
        opened = (machine.project / "opened").read_text().strip()
        assert parts.query.removeprefix("token=") not in opened
        assert [ask(opened)[0] for _ in range(2)] == [303, 403]


def test_bad_requests_and_a_locked_store_get_a_reason(machine):
    machine.session().fail_twice()
    machine.run("runner", "stop")
    with serving(machine, "--no-open") as url:
        token = urlsplit(url).query
        for query in ("days=soon", "page=0", "page=99999999999999999999", "by=colour", "around=noon"):
            status, text = ask(url, f"/session?{token}&{query}")
            assert (status, query.partition("=")[0] in text) == (400, True)
        assert ask(url, body="action=wrong&suggestion_type=x")[0] == 400
        assert "No such session" in ask(url, f"/session?{token}&session=%00'")[1]
        assert "No installed pattern" in ask(url, f"/pattern?{token}&pattern=none")[1]
        assert "trial = false" in ask(url, f"/pattern?{token}&pattern=tab_mismatch")[1]
        assert "Nothing matches" in ask(url, f"/?{token}&project=/elsewhere")[1]
        assert "cannot be used" in machine.run("ui", "--port", urlsplit(url).port, code=1).stderr

        with notebook(machine.home.database, read_only=False):  # which shows that the site had let go
            status, text = ask(url)
        assert (status, "is locked by" in text) == (503, True)
        assert ask(url)[0] == 200


def test_a_large_history_is_audited_aside(machine):
    Transcript().turns(*[edit(f"{name}.py") for name in "abcdef"]).save(machine)
    Transcript("s2", "/work/lib").turn(bash("ls")).save(machine)
    machine.run("import")
    machine.run("report")
    with database.writing(machine.home) as store:
        store.execute("INSERT INTO tool_calls (session_id) SELECT 'padding' FROM range(25000)")
    [finding] = machine.rows("audit", "--no-import")
    with serving(machine, "--no-open") as url:
        assert "Going through your history" in ask(url)[1]
        wait_until(lambda: finding["title"] in ask(url)[1], 120)
        wait_until(
            lambda: "No finding has anything" in ask(url, f"/project?{urlsplit(url).query}&project=/work/lib")[1], 120
        )


def test_a_long_session_has_pages_and_a_backtest_fills_in_without_a_wait(machine):
    calls = [bash(f"echo {number}") for number in range(230)]
    Transcript().turns(*calls, failed_edit(), failed_edit()).save(machine)
    machine.run("import")
    with serving(machine, "--no-open") as url:
        token = urlsplit(url).query
        first = ask(url, f"/session?{token}&session=s1")[1]
        assert "1 to 200 of 23" in first
        assert "This page will update" in first
        wait_until(lambda: "edits of a.py failed" in ask(url, f"/session?{token}&session=s1&page=2")[1], 120)


def text_of(machine, *options):
    machine.run("report", *options, "--html", "page.html")
    body = (machine.project / "page.html").read_text().partition("<body>")[2]
    return " ".join(re.sub(r"(?s)<pre>.*?</pre>|<[^>]+>", " ", body.replace("<wbr>", "")).split())


def test_pages_agree_with_the_audit_and_say_what_they_show(machine):
    subagent = {"tool_name": "Agent", "tool_input": {"description": "Find the bug"}, "tool_response": "ok"}
    long = Transcript("long", "/work/neuralips26").prompt("Began first").turns(bash("cd a\nmake"), subagent)
    long.at += timedelta(days=2)
    long.reply("Done", usage={"input_tokens": 5_000_000, "output_tokens": 1}).save(machine)
    Transcript("chat", day=2).prompt("No calls").reply("None").save(machine)
    Transcript("warm-up").reply("Ready").save(machine)
    machine.run("import")

    assert machine.value("SELECT count(*) FROM sessions") == 3
    assert "in 2 sessions" in machine.run("audit").stdout
    assert "Sessions 2 in 2 projects" in text_of(machine, "overview")
    assert re.search(r"last at neuralips26 1 \$\d+\.\d\d ", text_of(machine, "spend"))
    assert re.search(r"app \S+ &lt;1%", text_of(machine, "projects"))
    assert re.findall(r"(\S+) 12:00 ·", text_of(machine, "sessions")) == ["2026-03-03", "2026-03-02"]
    assert re.search("Began first .* cd a ↵ make .* Agent Find the bug", text_of(machine, "context"))
    assert "tab_mismatch on trial" in text_of(machine, "patterns")
    assert "nothing to compare yet" in text_of(machine, "savings")


def test_the_rest_of_the_costliest_sessions_come_in_the_same_order(machine):
    for number in range(9):
        Transcript(f"s{number}").turn(bash("ls")).save(machine)
    machine.run("import")
    with serving(machine, "--no-open") as url:
        project = ask(url, f"/project?{urlsplit(url).query}&project=/work/app")[1]
    assert 'order=dollars">See all' in project
