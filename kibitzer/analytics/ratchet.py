"""What has earned a place in an agent's instructions, and keeping those in one marked block."""

import codecs
import difflib
from pathlib import Path
from typing import Any

from kibitzer import files
from kibitzer.analytics.reports import built_in
from kibitzer.analytics.workbench import Workbench
from kibitzer.errors import KibitzerError

BEGIN = "<!-- kibitzer:begin -->"
END = "<!-- kibitzer:end -->"
COLUMNS = ["kind", "subject", "verdict", "evidence", "instruction"]
DETAILS = ["project", "model", "pattern_version", "suggested", "follow_rate", "base_rate", "lift", "lift_low",
           "lift_high", "control", "frequency", "suggested_frequency", "sessions_offered", "sessions_used"]  # fmt: skip

Row = dict[str, Any]


def feed(bench: Workbench) -> list[Row]:
    def rows(report: str) -> list[Row]:
        return list(bench.run(built_in(report).text).rows)

    return [
        *({"kind": "pattern", **row} for row in rows("verdicts")),
        *rows("habits"),
        *({"kind": "underused_tool", "subject": row["tool"], **row} for row in rows("unused_tools") if row["verdict"]),
        *({"kind": "cadence", "subject": row["model"], **row} for row in rows("cadence")),
    ]


def instructions_file(root: Path) -> Path:
    existing = (root / name for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md") if (root / name).exists())
    return next(existing, root / "CLAUDE.md")


def apply(path: Path, rows: list[Row], project: str, write: bool) -> str:
    """Returns the diff. Every byte outside the block stays as it is."""
    promoted = [row for row in rows if row["verdict"] == "promote" and row.get("project") in (None, project)]
    instructions = dict.fromkeys(" ".join(row["instruction"].split()) for row in promoted if row["instruction"])
    before = files.read_text(path, newline="") if path.exists() else ""
    newline = "\r\n" if "\r\n" in before else "\n"
    lines = [
        BEGIN,
        "## Learnt from earlier sessions",
        "",
        *(f"- {line.replace('<!--', '')}" for line in instructions),
        END,
    ]
    after = _with_block(path, before, newline.join(lines) if instructions else "", newline)
    if write and after != before:
        mark = codecs.BOM_UTF8 if path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8) else b""
        path.touch()
        files.replace(path, mark + after.encode())
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), lineterm="")
    return "\n".join(diff)


def _with_block(path: Path, text: str, block: str, newline: str) -> str:
    if BEGIN not in text and END not in text:
        gap = newline * (2 - text.endswith("\n")) if text else ""
        return text + gap + block + newline if block else text
    if text.count(BEGIN) != 1 or text.count(END) != 1 or text.index(END) < text.index(BEGIN):
        raise KibitzerError(f"{path} should hold {BEGIN} and then {END}, once each; mend the markers and try again")
    head, rest = text.split(BEGIN)
    tail = rest.split(END)[1]
    return head + block + tail if block else head.removesuffix(newline) + tail.removeprefix(newline)
