"""What has earned a place in an agent's instructions, and keeping those in one marked block."""

import codecs
import difflib
from pathlib import Path
from typing import Any

from kibitzer import files
from kibitzer.analysis.queries import QueryRunner
from kibitzer.analysis.reports import built_in
from kibitzer.errors import KibitzerError

BEGIN = "<!-- kibitzer:begin -->"
END = "<!-- kibitzer:end -->"
_HEADING = "## Learnt from earlier sessions"
COLUMNS = ["kind", "subject", "verdict", "evidence", "instruction"]
DETAILS = ["project", "model", "pattern_version", "suggested", "follow_rate", "base_rate", "lift", "lift_low",
           "lift_high", "control", "frequency", "suggested_frequency", "sessions_offered", "sessions_used"]  # fmt: skip

Row = dict[str, Any]


def feed(runner: QueryRunner) -> list[Row]:
    def rows(report: str) -> list[Row]:
        return list(runner.run(built_in(report).text).rows)

    return [
        *({"kind": "pattern", **row} for row in rows("verdicts")),
        *rows("habits"),
        *({"kind": "underused_tool", "subject": row["tool"], **row} for row in rows("unused_tools") if row["verdict"]),
        *({"kind": "cadence", "subject": row["model"], **row} for row in rows("cadence")),
    ]


def instructions_file(root: Path) -> Path:
    existing = (root / name for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md") if (root / name).exists())
    return next(existing, root / "CLAUDE.md")


def retired_instructions(runner: QueryRunner, rows: list[Row]) -> list[str]:
    retired = {row["subject"] for row in rows if row["verdict"] == "retire"}
    patterns = runner.run("FROM patterns WHERE instruction IS NOT NULL").rows
    return [pattern["instruction"] for pattern in patterns if pattern["suggestion_type"] in retired]


def apply(path: Path, rows: list[Row], retired: list[str], project: str, write: bool) -> str:
    """Returns the diff. Every byte outside the block stays as it is.

    A line goes only when it is retired. A lack of evidence is no reason: the line may come from a colleague's
    history, and one that works ends the trouble that earned it.
    """
    before = files.read_text(path, newline="") if path.exists() else ""
    newline = "\r\n" if "\r\n" in before else "\n"
    head, block, tail = _split(path, before, newline)
    promoted = [row for row in rows if row["verdict"] == "promote" and row.get("project") in (None, project)]
    dropped = set(map(_as_line, retired))
    lines = [line for line in block.strip("\r\n").splitlines() if line not in dropped] or [_HEADING, ""]
    wanted = dict.fromkeys(_as_line(row["instruction"]) for row in promoted if row["instruction"])
    lines += [line for line in wanted if line not in lines]
    if set(lines) - {_HEADING, ""}:
        after = head + newline.join([BEGIN, *lines, END]) + tail
    else:
        after = head.removesuffix(newline) + tail.removeprefix(newline) if block else before
    if write and after != before:
        mark = codecs.BOM_UTF8 if path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8) else b""
        path.touch()
        files.replace(path, mark + after.encode())
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), lineterm="")
    return "\n".join(diff)


def _as_line(instruction: str) -> str:
    return "- " + " ".join(instruction.replace("<!--", "").split())


def _split(path: Path, text: str, newline: str) -> tuple[str, str, str]:
    """What stands before the block, in it and after it. A new block goes at the end."""
    if BEGIN not in text and END not in text:
        gap = newline * (2 - text.endswith("\n")) if text else ""
        return text + gap, "", newline
    if text.count(BEGIN) != 1 or text.count(END) != 1 or text.index(END) < text.index(BEGIN):
        raise KibitzerError(f"{path} should hold {BEGIN} and then {END}, once each; mend the markers and try again")
    head, rest = text.split(BEGIN)
    block, tail = rest.split(END)
    return head, block, tail
