"""A pattern file: DuckDB SQL under a TOML header in `--` lines."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.config.schema import Count, Line, Schema, checked, parse_toml
from kibitzer.derive.classifier import known_actions
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import digest

MAX_PATTERN_BYTES = 50_000
_KEY = re.compile(r"""["']?[A-Za-z_][\w.]*["']?\s*=|\[[\w.]+\]\s*$""")
_Value = bool | int | float | str | list[str]


@dataclass(frozen=True, eq=False)
class Pattern:
    id: str
    path: Path
    layer: str
    text: str
    digest: str
    message: str
    plain_message: str | None = None
    instruction: str | None = None
    summary: str = ""
    version: int = 1
    priority: int = 100
    due: list[str] = field(default_factory=lambda: ["cadence"])
    modes: list[str] = field(default_factory=list)
    advice: str = "action"
    requires: list[str] = field(default_factory=list)
    trial: bool = False
    skip_unless: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)

    def params_for(self, family: str) -> dict[str, Any]:
        return for_family(self.params, family)

    @property
    def config_schema(self) -> Schema:
        """What `[patterns.ID]` may set."""
        kinds = {name: _kind(value) for name, value in self.params_for("").items()}
        return {"enabled": bool, "trial": bool, **kinds, **dict.fromkeys(vocabulary("models"), kinds)}


def for_family(table: dict[str, Any], family: str) -> dict[str, Any]:
    shared = {name: value for name, value in table.items() if not isinstance(value, dict)}
    return shared | dict(table.get(family, {}))


def pattern_id(path: Path) -> str:
    return path.stem.lower()


def read_pattern(path: Path, layer: str) -> Pattern:
    text = files.read_text(path, MAX_PATTERN_BYTES)
    faults: list[str] = []
    params = {"*": _Value, **{family: {"*": _Value} for family in vocabulary("models")}}
    schema = {
        **dict.fromkeys(["message", "plain_message", "instruction", "summary"], Line),
        **dict.fromkeys(["due", "modes", "requires"], list[Line]),
        "version": Count,
        "priority": int,
        "trial": bool,
        "params": params,
        "skip_unless": {"at_least": Count | str, "of": list[Line], "since": list[Line]},
        "advice": Literal["action", "insight"],
    }
    header = checked(read_header(text, path), schema, faults)
    for key in header.keys() & {"due", "modes", "requires"}:
        header[key] = [word.strip().lower() for word in header[key]]
    faults += [
        f"due: {unknown_name('trigger', word, _triggers())}"
        for word in header.get("due", [])
        if word not in _triggers()
    ]
    if (gate := header.get("skip_unless")) is not None and not faults:
        least = gate.get("at_least")
        if "of" not in gate or not isinstance(header.get("params", {}).get(least, least), int | float):
            faults.append("skip_unless: needs `of`, and `at_least` as a number or the name of a parameter")
    if "message" not in header and not faults:
        faults.append('no message; start the file with a line such as -- message = "..."')
    if faults:
        raise KibitzerError(f"{path}: {'; '.join(faults)}")
    return Pattern(pattern_id(path), path, layer, text, digest(text), **header)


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


def _triggers() -> set[str]:
    outcomes = {"ok", "error", "denied", "cancelled"}
    facts = {"failed", "file_tool", "rename", "repeat", "stale_import", "compacted"}
    return {"cadence"} | outcomes | facts | known_actions()


def _kind(value: object) -> Any:
    if isinstance(value, bool | str):
        return type(value)
    return list[str] if isinstance(value, list) else int | float
