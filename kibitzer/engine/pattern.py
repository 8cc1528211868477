"""A pattern file: DuckDB SQL under a TOML header in `--` lines."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.config.schema import Count, Line, Schema, Share, checked
from kibitzer.derive.classifier import known_actions
from kibitzer.derive.rows import Kind, Listener
from kibitzer.engine.header import MAX_SQL_BYTES, read_header
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import digest

KINDS = get_args(Kind)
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
    on: list[str] = field(default_factory=lambda: ["after_turn"])
    to: Listener | None = None
    once_per: str = "thread"
    again_after_tokens: int | None = None
    fresh_for: int | None = None
    holdout: float | None = None
    lines: int = 1
    due: list[str] = field(default_factory=list)
    modes: list[str] = field(default_factory=list)
    advice: str = "action"
    requires: list[str] = field(default_factory=list)
    trial: bool = False
    skip_unless: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def triggers(self) -> frozenset[str]:
        """It runs at a moment that has one of these."""
        after_turn = self.due if "after_turn" in self.on else []
        return frozenset({*self.on} - {"after_turn"} | {*after_turn})

    @cached_property
    def behaviour(self) -> str:
        """A digest of the header, without what is only for people to read."""
        unread = ("path", "layer", "text", "digest", "summary", "instruction")
        return digest(*(getattr(self, each.name) for each in fields(self) if each.name not in unread))

    def listener_at(self, kind: str) -> Listener:
        return self.to or ("person" if kind == "stop" else "agent")

    def params_for(self, family: str) -> dict[str, Any]:
        return for_family(self.params, family)

    @property
    def config_schema(self) -> Schema:
        """What `[patterns.ID]` may set."""
        kinds = {name: _kind(value) for name, value in self.params_for("").items()}
        return {
            "enabled": bool,
            "trial": bool,
            "holdout": Share,
            "go_quiet": bool,
            **kinds,
            **dict.fromkeys(vocabulary("models"), kinds),
        }


def for_family(table: dict[str, Any], family: str) -> dict[str, Any]:
    shared = {name: value for name, value in table.items() if not isinstance(value, dict)}
    return shared | dict(table.get(family, {}))


def pattern_id(path: Path) -> str:
    return path.stem.lower()


def read_pattern(path: Path, layer: str) -> Pattern:
    text = files.read_text(path, MAX_SQL_BYTES)
    faults: list[str] = []
    header = checked(read_header(text, path), _header_schema(), faults)
    for key in header.keys() & {"on", "due", "modes", "requires"}:
        header[key] = [word.strip().lower() for word in header[key]]
    if faults := faults or list(_faults_in(header)):
        raise KibitzerError(f"{path}: {'; '.join(faults)}")
    # A rule for every hit cannot wait for the cadence.
    header.setdefault("due", ["after_turn" if header.get("once_per") == "hit" else "cadence"])
    return Pattern(pattern_id(path), path, layer, text, digest(text), **header)


def known_tags() -> set[str]:
    outcomes = {"ok", *(entry.get("outcome", "error") for entry in vocabulary("outcomes")["class"])}
    facts = {"failed", "file_tool", "rename", "repeat", "stale_import", "compacted"}
    return outcomes | facts | known_actions()


def _header_schema() -> Schema:
    return {
        **dict.fromkeys(["message", "plain_message", "instruction", "summary"], Line),
        **dict.fromkeys(["on", "due", "modes", "requires"], list[Line]),
        "to": Listener,
        "once_per": Literal["thread", "context", "prompt", "hit"],
        "again_after_tokens": Count,
        "fresh_for": Annotated[int, msgspec.Meta(ge=0)],
        "holdout": Share,
        "lines": Annotated[int, msgspec.Meta(ge=1, le=10)],
        "version": Count,
        "priority": int,
        "trial": bool,
        "params": {"*": _Value, **{family: {"*": _Value} for family in vocabulary("models")}},
        "skip_unless": {"at_least": Count | str, "of": list[Line], "since": list[Line], "none_of": list[Line]},
        "advice": Literal["action", "insight"],
    }


def _faults_in(header: dict[str, Any]) -> Iterator[str]:
    triggers = {"cadence", "after_turn", *known_tags()}
    yield from (f"on: {unknown_name('moment', word, KINDS)}" for word in header.get("on", []) if word not in KINDS)
    yield from (f"due: {unknown_name('trigger', w, triggers)}" for w in header.get("due", []) if w not in triggers)
    if (gate := header.get("skip_unless")) is not None:
        least = gate.get("at_least")
        if "of" not in gate or not isinstance(header.get("params", {}).get(least, least), int | float):
            yield "skip_unless: needs `of`, and `at_least` as a number or the name of a parameter"
    if "message" not in header:
        yield 'no message; start the file with a line such as -- message = "..."'


def _kind(value: object) -> Any:
    if isinstance(value, bool | str):
        return type(value)
    return list[str] if isinstance(value, list) else int | float
