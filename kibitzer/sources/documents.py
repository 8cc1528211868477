"""The hosts' own settings files, for reading."""

import json
from pathlib import Path
from typing import Any

from kibitzer import files
from kibitzer.config.schema import parse_toml
from kibitzer.errors import KibitzerError

MAX_SETTINGS_BYTES = 50_000_000


def read_document(path: Path) -> dict[str, Any]:
    """A JSON or TOML file; empty if there is none."""
    content = files.read_text(path, MAX_SETTINGS_BYTES) if files.stamp(path) else ""
    if path.suffix == ".toml":
        return parse_toml(content, path)
    try:
        document = json.loads(content) if content.strip() else {}
    except json.JSONDecodeError as error:
        cause = "comments are not read" if content.startswith(("//", "/*"), error.pos) else error.msg
        raise KibitzerError(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {cause}. Mend it and try again"
        ) from None
    except RecursionError:
        raise KibitzerError(f"{path}: nested too deeply; flatten it") from None
    if not isinstance(document, dict):
        raise KibitzerError(f"{path}: expected a JSON object at line 1; mend it and try again")
    return document
