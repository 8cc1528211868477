"""TOML that a person wrote, checked key by key so that one typo costs one key."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from kibitzer.errors import KibitzerError, unknown_name

# A table's keys and their types. The key "*" stands for any name.
Schema = Mapping[str, Any]
Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Line = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


def parse_toml(text: str, source: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise KibitzerError(f"{source}: not valid TOML: {error}{_look_alike_at(text, error)}") from None
    except RecursionError:
        raise KibitzerError(f"{source}: nested too deeply; flatten it") from None


def _look_alike_at(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Pasted text brings no-break spaces and curly quotes, which look right in an editor."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f". That is a {unicodedata.name(found, ascii(found)).lower()}; retype it"


def checked(table: Mapping[str, Any], schema: Schema, faults: list[str], where: str = "") -> dict[str, Any]:
    """The valid entries of a table, under lower-case keys. The others are described in `faults`."""
    valid = {}
    for given, value in table.items():
        key = given.strip().lower()
        expected = schema.get(key, schema.get("*"))
        if expected is None:
            faults.append(f"{where}{given}: {unknown_name('key', given, schema)}")
        elif not isinstance(expected, Mapping):
            try:
                valid[key] = _converted(value, expected)
            except msgspec.ValidationError as error:
                faults.append(f"{where}{given}: {error}")
        elif isinstance(value, dict):
            valid[key] = checked(value, expected, faults, f"{where}{given}.")
        else:
            faults.append(f"{where}{given}: expected a table such as {{ key = value }}, got {value!r}")
    return valid


def _converted(value: Any, expected: Any) -> Any:
    if get_origin(expected) is Literal and isinstance(value, str):
        if value.strip().lower() not in get_args(expected):
            raise msgspec.ValidationError(unknown_name("value", value, get_args(expected)))
        return value.strip().lower()
    if get_origin(expected) is list and isinstance(value, str):
        value = [value]
    return msgspec.convert(value, expected, strict=False)
