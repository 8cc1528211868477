"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import generate
import pytest
from machine import CHECKOUT, Machine, bash, read
from transcripts import Transcript

from kibitzer.config.settings import Settings
from kibitzer.lessons import records

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|sql|toml|python)\n(.*?)^```", re.M | re.S)
FILE_NAME = re.compile(r"(?:--|#) (\.kibitzer/\S+)\n")


@pytest.fixture(scope="module")
def used_state(tmp_path_factory):
    """The demo's history, and one lesson."""
    maker = Machine(tmp_path_factory.mktemp("docs"))
    subprocess.run([sys.executable, CHECKOUT / "demo" / "simulate.py"], env=maker.env, check=True)
    maker.configure("")  # without the demo's holdout
    card = records.Card("python", "mid", "Generators", "They yield one item at a time.")
    records.save(maker.home, Settings(), card, "demo-001", "/work/shop", datetime.now(UTC))
    return maker.state


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_run_in_order(machine, used_state, page):
    shutil.copytree(used_state, machine.state)
    Transcript().turns(bash("pytest"), read("/work/app/a.py")).save(machine)
    if page.name == "queries.md":
        machine.run("import")
    for language, text in EXAMPLE.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            machine.write(named[1], text)
            machine.run("patterns", "trust")
        elif language == "sql":
            assert machine.rows("sql", text), text
        elif language == "toml":
            machine.configure(text)
            checks = machine.rows("doctor", code=None)
            assert {row["status"] for row in checks if row["check"] == "config"} - {"note"} == {"ok"}, text
        else:
            command = ["sh", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(
                command, cwd=machine.project, env=machine.env, capture_output=True, text=True, input=""
            )
            assert done.returncode == 0, text + done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", generate.PAGES)
def test_generated_pages_are_current(name):
    assert (CHECKOUT / "docs" / name).read_text() == generate.PAGES[name](), "run `make docs`"
