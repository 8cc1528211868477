"""Reading a file of cases."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kibitzer import files
from kibitzer.bundle import PATTERN_CASES
from kibitzer.config.schema import parse_toml
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home

MAX_CASE_FILE_BYTES = 10_000_000
MAX_CALLS = 10_000


class CaseStep(Struct, omit_defaults=True):
    # What happens: one of these.
    read: str | None = None
    edit: str | None = None
    run: str | None = None
    search: str | None = None
    tool: str | None = None
    prompt: str | None = None
    mode: str | None = None
    start: str | None = None  # startup, resume, compact or clear
    stop: str | None = None  # the agent's reply
    on_disk: dict[str, str] = {}
    # How.
    input: dict[str, Any] = {}
    output: str = ""
    error: str | None = None
    seconds: Annotated[float, Meta(ge=0, le=1_000_000)] | None = None
    parallel: bool = False
    repeat: Annotated[int, Meta(ge=1, le=MAX_CALLS)] = 1
    folder: str | None = None
    context_tokens: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    branch: str | None = None
    background_jobs: int | None = None
    facts: dict[str, Any] = {}
    # What is expected.
    fires: str | bool = False
    followed: bool | None = None
    turns_at_stake: int | None = None


class Case(Struct, omit_defaults=True):
    name: str
    calls: list[CaseStep]
    model: str | None = "claude-sonnet"
    host: str = "claude"
    agent_type: str | None = None
    permission_mode: str | None = None
    frequency: Annotated[int, Meta(ge=1)] = 1
    params: dict[str, Any] = {}
    workspace: dict[str, Any] = {}
    earlier: list[list[CaseStep]] = []
    history: dict[str, list[dict[str, Any]]] = {}


def case_files(home: Home, setup: Setup, pattern: Pattern) -> list[Path]:
    folders = [
        PATTERN_CASES,
        home.config / "cases",
        *([setup.folder / "cases"] if setup.folder else []),
    ]
    wanted = [*(folder / f"{pattern.id}.toml" for folder in folders), own_case_file(home, pattern)]
    # In any letter case, like the pattern's own file.
    return [
        path
        for each in dict.fromkeys(wanted)
        for path in sorted(each.parent.glob("*"))
        if path.name.lower() == each.name.lower()
    ]


def own_case_file(home: Home, pattern: Pattern) -> Path:
    """Where new cases go: beside the pattern, unless it is built in."""
    if pattern.layer == "file":
        return pattern.path.with_suffix(".toml")
    return (home.config if pattern.layer == "built-in" else pattern.path.parent.parent) / "cases" / f"{pattern.id}.toml"


def read_cases(path: Path) -> list[Case]:
    document = {
        key.lower(): value for key, value in parse_toml(files.read_text(path, MAX_CASE_FILE_BYTES), path).items()
    }
    if stray := document.keys() - {"case"}:
        raise KibitzerError(f"{path}: {unknown_name('key', min(stray), ['case'])}")
    try:
        cases = msgspec.convert(_with_known_keys(document.get("case", []), Case), list[Case], strict=False)
    except msgspec.ValidationError as error:
        raise KibitzerError(f"{path}: {error}") from None
    for case in cases:
        if sum(step.repeat for steps in (case.calls, *case.earlier) for step in steps) > MAX_CALLS:
            raise KibitzerError(f"{path}: {case.name!r} has more than {MAX_CALLS:,} calls; shorten it")
    return cases


def _with_known_keys(given: Any, kind: type[Struct]) -> Any:
    if isinstance(given, list):
        return [_with_known_keys(item, kind) for item in given]
    if not isinstance(given, dict):
        return given
    table = {key.lower(): value for key, value in given.items()}
    if stray := table.keys() - set(kind.__struct_fields__):
        raise msgspec.ValidationError(unknown_name("key", min(stray), kind.__struct_fields__))
    return table | {key: _with_known_keys(table[key], CaseStep) for key in table.keys() & {"calls", "earlier"}}
