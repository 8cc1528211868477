"""An import that is too large for one transaction."""

import duckdb
from machine import bash, edit
from transcripts import Transcript

from kibitzer.store import importer, loader

TABLES = ("hook_events", "tool_calls", "moments", "model_turns", "sessions", "memories")


def imported(machine, folder):
    summary = importer.import_transcripts(machine.home, [folder], lambda *_: None, print)
    with duckdb.connect(machine.home.database, read_only=True) as store:
        assert store.execute("SELECT DISTINCT project FROM tool_calls").fetchall() == [("/work/app",)]
        assert store.execute("SELECT count(*) = count(dollars) FROM model_turns").fetchone() == (True,)
        return summary, [store.execute(f"FROM {table} ORDER BY ALL").fetchall() for table in TABLES]


def test_several_batches_store_what_one_does(make_machine, monkeypatch):
    at_once, in_batches = make_machine(), make_machine()
    for day, folder in enumerate(["/work/app", "/work/app/src", "/work/app/docs"], start=1):
        transcript = Transcript(f"s{day}", folder, day, gitBranch="main")
        transcript.prompt("Fix it").turn(edit("a.py")).turn(bash("pytest")).save(at_once)
    expected = imported(at_once, at_once.user)

    batches, load = [], loader.load
    monkeypatch.setattr(importer, "_MAX_TASK_BYTES", 1)
    monkeypatch.setattr(importer, "_MAX_STAGED_BYTES", 1)
    monkeypatch.setattr(loader, "load", lambda *arguments: batches.append(arguments) or load(*arguments))
    assert imported(in_batches, at_once.user) == expected
    assert len(batches) == 3
