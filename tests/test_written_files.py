"""Files as people save, paste and pipe them."""

import subprocess
import sys
from pathlib import Path

import pytest

from kibitzer.analysis.experiment import find_pattern
from kibitzer.analysis.ratchet.block import BEGIN, END, Block
from kibitzer.engine.header import read_header
from kibitzer.engine.setup import Setup
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.install.edits import Edits


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('summary\u00a0= "x"', r"line 2, column 8\). That is a no-break space"),
        ("summary = \u201cx\u201d", "left double quotation mark"),
        ('summary = "caf\u00e9" x', r"column 18\)$"),
        ("summary = [", r"end of document\)$"),
    ],
)
def test_a_pasted_character_that_looks_right_is_named(line, cause):
    with pytest.raises(KibitzerError, match=cause):
        read_header(f"-- Mine.\r\n-- {line}\r\nSELECT 1", Path("mine.sql"))


def test_a_piped_query_in_another_encoding_is_refused_and_not_altered(machine):
    command = [sys.executable, "-m", "kibitzer", "sql"]
    done = subprocess.run(command, input="SELECT 'café'".encode("cp1252"), env=machine.env, capture_output=True)
    assert (done.returncode, b"standard input: not UTF-8" in done.stderr) == (1, True)


def test_recalling_a_broken_memory_gives_its_fault(machine):
    machine.write(machine.state / "memory/mine.sql", "-- sesions = 5\nSELECT 1 AS n")
    assert "did you mean 'sessions'" in machine.run("sql", "FROM recall('mine')", code=1).stderr


@pytest.mark.parametrize("original", [b'model = "x"\n', b"\xef\xbb\xbf[a]\r\nb = 1\r\n"])
def test_a_table_that_is_added_and_taken_out_leaves_every_byte(tmp_path, original):
    (path := tmp_path / "config.toml").write_bytes(original)
    (edits := Edits()).table(path, "servers")["ours"] = {"command": "c"}
    edits.commit(private=tmp_path)
    assert b"ours" in path.read_bytes()
    del (edits := Edits()).table(path, "servers")["ours"]
    edits.commit(private=tmp_path)
    assert path.read_bytes() == original


def test_a_file_with_carriage_returns_alone_is_refused_by_name(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(b"# Mine\ra = 1\r")
    with pytest.raises(KibitzerError, match=r"config\.toml: not valid TOML"):
        Edits().table(path)


@pytest.mark.parametrize(("opening", "closing"), [("  \n", "\n"), ("\n\n", "\n\n")])
def test_the_ratchet_adds_its_line_and_leaves_the_spacing_of_its_block(tmp_path, opening, closing):
    (path := tmp_path / "CLAUDE.md").write_text(f"{BEGIN}{opening}- Mine.{closing}{END}\n")
    block = Block(path)
    assert block.file_with([*block.lines, "- New."]) == f"{BEGIN}{opening}- Mine.\n- New.{closing}{END}\n"


@pytest.mark.parametrize("original", ["One\r\nTwo\n", "One\nTwo\r\n"])
def test_a_block_that_is_added_and_emptied_leaves_mixed_line_ends_as_they_were(tmp_path, original):
    (path := tmp_path / "AGENTS.md").write_bytes(original.encode())
    path.write_bytes(Block(path).file_with(["- New."]).encode())
    assert Block(path).file_with([]) == original


def test_a_pattern_can_be_named_as_a_report_prints_it(tmp_path):
    assert find_pattern(Setup(Home(tmp_path, tmp_path), None), "Stuck-Loop@1").id == "stuck_loop"
