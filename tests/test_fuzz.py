"""Properties of the smaller parsers, on text made of the pieces that each one looks for."""

import json
import re
from contextlib import suppress

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kibitzer import tables
from kibitzer.analysis.ratchet.block import Block, as_line
from kibitzer.engine.live_memory import MemorySandbox
from kibitzer.engine.memory_file import read_memory
from kibitzer.errors import KibitzerError
from kibitzer.sources.changes import MAX_CHANGE_CHARS, change_of
from kibitzer.sources.patches import as_edit, is_sure_to_fail
from kibitzer.sources.redact import excerpt
from kibitzer.sources.secrets.words import MARK
from kibitzer.sources.transcripts.codex.javascript import tool_calls
from kibitzer.sources.workspace import mismatch


def text_of(*pieces, most=30):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=most).map("".join)


SCRIPTS = text_of(
    "tools.exec_command(", "await ", "const a = ", "a", "{cmd: ", "{", "}", "[", "]", "(", ")", "'ls'", "`${", "`",
    ", ", ";", "+", ".map(", ".join(", "x => ", "for (const a of ", "...", "String.raw", '"\\u{', '"\\ud83d"', "\\",
    "if (", "=",
)  # fmt: skip
VALUES = st.recursive(
    st.text() | st.integers(0, 10**9), lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner)
)
CODE = text_of("def load(path):", "return total + 1", "\n", "\r\n", "\t", "    ", " ", "# note", "value: ", "x = 1")


@given(SCRIPTS)
def test_any_script_gives_calls_that_can_be_stored(script):
    calls = tool_calls(script)
    assert len(msgspec.json.decode(msgspec.json.encode(calls))) == len(calls)
    assert "tools" in script or not calls


@given(VALUES, st.booleans())
def test_a_scripts_literal_argument_is_read_as_it_was_written(value, is_ascii):
    [call] = tool_calls(f"const given = {json.dumps(value, ensure_ascii=is_ascii)}; await tools.run(given)")
    assert (call.tool, call.argument, call.is_certain) == ("run", value, True)


@given(text_of("*** Update File: ", "*** Add File: ", "a.py", "\n", "\n-", "\n+", "\n ", "kept", "/", "n" * 300, "\0"))
@example(patch="*** Update File: " + "n" * 300)
def test_a_patch_is_sure_to_fail_only_if_it_updates_a_file_that_is_there(tmp_path_factory, patch):
    folder = tmp_path_factory.getbasetemp()
    (folder / "a.py").write_text("kept\n")
    assert not is_sure_to_fail(patch, str(folder)) or any("a.py" in name for name in as_edit(patch)["files"])


@given(CODE, CODE, CODE)
def test_a_mismatch_names_only_lines_that_the_file_has(content, old, new):
    said = mismatch.describe(content, old, new) or ""
    numbers = re.findall(r"lines? (\d+)", said.partition("`")[0])
    assert all(1 <= int(number) <= content.count("\n") + 1 for number in numbers)
    assert not said or old.replace("\r\n", "\n") not in content.replace("\r\n", "\n")


@given(CODE, CODE)
def test_any_edit_is_a_bounded_change(old, new):
    change = change_of({"old_string": old * 20, "new_string": new * 20})
    assert max(len(change.added or ""), len(change.removed or "")) <= MAX_CHANGE_CHARS + len("…")
    assert change.lines <= 20 * max(old.count("\n"), new.count("\n")) + 1


@given(
    text_of(
        "PASSWORD=", "https://u:", "@h/", "-H 'Authorization: ", "mysql -p", "'", '"', " ", "\n", "<<EOF", "\ud800"
    ),
    st.integers(20, 200),
)
def test_any_text_has_an_excerpt_that_can_be_stored(text, limit):
    kept = excerpt(text, limit).encode().decode()
    assert len(kept.replace(MARK, "")) <= limit + len("…")


@given(text_of("# Notes", "\n", "\r\n", "- a rule", "<!-- note -->"), st.text(min_size=1))
@example(text="\r\n\n", instruction="Wait")
def test_an_instruction_file_is_as_it_was_once_its_block_is_emptied(tmp_path_factory, text, instruction):
    path = tmp_path_factory.getbasetemp() / "CLAUDE.md"
    text, line = text.replace("\ufeff", "").replace("\0", ""), as_line(instruction.replace("\0", ""))
    path.write_bytes(text.encode())
    path.write_bytes(Block(path).file_with([line]).encode())
    assert Block(path).lines[-1] == line
    assert Block(path).file_with([]) == text


@pytest.fixture(scope="module")
def sandbox():
    with MemorySandbox() as opened:
        yield opened


@given(
    text_of(
        "SELECT ", "FROM ", "tool_calls ", "remembered ", "* ", "command ", "count(*) ", "AS ", "(", ")", ";", ", ",
        "$x ", "WITH a AS ", "-- sessions = ", "\n", "'", "recall('a') ", "read_csv('a') ", "DELETE ", "/*", most=10,
    )
)  # fmt: skip
def test_any_memory_file_compiles_or_is_refused_and_changes_nothing(tmp_path_factory, sandbox, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed_memory.sql"
    path.write_text(f"SELECT {text}", encoding="utf-8")
    with suppress(KibitzerError):
        assert sandbox.compile_memory(read_memory(path, "user")).row_types
    assert tables.fetch_column(sandbox.connection, "SELECT table_name FROM duckdb_tables()") == ["tool_calls"]
