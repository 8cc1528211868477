"""The SQL and data files that ship with the package."""

import tomllib
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel carries the checkout's top-level folders under bundled/.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SQL = _ROOT / "sql"
PATTERN_CASES = _ROOT / "fixtures" / "patterns"


@cache
def sql(name: str) -> str:
    return (SQL / f"{name}.sql").read_text(encoding="utf-8")


def sql_with(name: str, **parts: object) -> str:
    """A script with each `${part}` replaced by a piece of SQL."""
    return Template(sql(name)).substitute(parts)


@cache
def vocabulary(name: str) -> dict[str, Any]:
    return tomllib.loads((SQL / "vocabulary" / f"{name}.toml").read_text(encoding="utf-8"))
