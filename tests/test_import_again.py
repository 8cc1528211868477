"""Importing a session that is stored already: from another copy, or with other readers."""

import copy

import duckdb
import pytest
from machine import bash, edit, read
from transcripts import Transcript

EVERYTHING = ("hook_events", "tool_calls", "model_turns", "sessions", "prompts")


def stored(machine):
    with duckdb.connect(machine.home.database, read_only=True) as store:
        return [store.execute(f"FROM {table} ORDER BY ALL").fetchall() for table in EVERYTHING]


def session():
    failure = bash("pytest", "Exit code 1\nImportError: x")
    return Transcript().prompt("Fix it").turn(failure, read("a.py")).turn(edit("a.py")).prompt("Again").turn(failure)


@pytest.mark.parametrize("has_times", [True, False])
def test_no_shorter_copy_changes_what_is_stored(machine, has_times):
    whole = session()
    whole.lines = [line if has_times else line | {"timestamp": None} for line in whole.lines]
    whole.save(machine)
    machine.run("import")
    before = stored(machine)
    for length in (2, 3, 4, 6, 9):
        machine.write("backup/s1.jsonl", "".join(whole.text.splitlines(True)[:length]))
        machine.run("import", "backup")
        assert stored(machine) == before, length


def test_a_longer_copy_finishes_a_turn_that_was_stored_half_done(make_machine):
    growing, at_once = make_machine(), make_machine()
    whole = session()
    for length in (2, 4, len(whole.lines)):
        part = copy.copy(whole)
        part.lines = whole.lines[:length]
        part.save(growing)
        growing.run("import")
    whole.save(at_once)
    at_once.run("import")
    assert stored(growing) == stored(at_once)


def test_new_readers_read_unchanged_files_again_and_replace_what_the_old_ones_stored(machine):
    session().save(machine)
    machine.run("import")
    right = stored(machine)
    with duckdb.connect(machine.home.database) as store:
        store.execute("""
            UPDATE imported_files SET reader = NULL;
            DELETE FROM imported_sessions;
            UPDATE hook_events SET payload = json_merge_patch(payload, '{"context_tokens": null}');
            UPDATE tool_calls SET context_tokens = NULL;
            UPDATE model_turns SET output_tokens = 999;
            INSERT INTO hook_events
            SELECT * REPLACE ('misread' AS event_id) FROM hook_events WHERE event_name = 'UserPromptSubmit' LIMIT 1;
        """)
    assert machine.rows("import")[0]["files"] == 1
    assert stored(machine) == right
    assert machine.rows("import")[0]["files"] == 0
