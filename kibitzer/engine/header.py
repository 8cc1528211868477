"""The TOML header of a SQL file, in the `--` lines before its query."""

import re
import tomllib
from pathlib import Path
from typing import Any

from kibitzer.config.schema import parse_toml

MAX_SQL_BYTES = 50_000
_KEY = re.compile(r"""["']?[A-Za-z_][\w.]*["']?\s*=|\[[\w.]+\]\s*$""")


def read_header(text: str, path: Path) -> dict[str, Any]:
    """The comment lines before the query that hold `key = value`. The others are prose."""
    lines: list[str] = []
    entry = ""
    for line in map(str.strip, text.split("\n")):
        if line and not line.startswith("--"):
            break
        content = line[2:].strip()
        is_toml = bool(entry or _KEY.match(content))
        lines.append(content if is_toml else "")  # kept, so that errors give the file's line numbers
        entry = f"{entry}{content}\n" if is_toml else ""
        if entry and len(entry) < 3000 and _is_whole(entry):
            entry = ""
    return parse_toml("\n".join(lines), path)


def _is_whole(entry: str) -> bool:
    try:
        tomllib.loads(entry)
    except (tomllib.TOMLDecodeError, RecursionError):
        return False
    return True
