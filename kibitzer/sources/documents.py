"""The hosts' own settings files, for reading."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kibitzer import files
from kibitzer.config.schema import parse_toml
from kibitzer.errors import KibitzerError

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_SETTINGS_BYTES = 50_000_000


def read_document(path: Path, allow_comments: bool = True) -> dict[str, Any]:
    """A JSON or TOML file; empty if there is none."""
    content = files.read_text(path, MAX_SETTINGS_BYTES) if files.stamp(path) else ""
    if path.suffix == ".toml":
        return parse_toml(content, path)
    try:
        document = parse_json(content, allow_comments)
    except json.JSONDecodeError as error:
        cause = "the agent does not allow comments here" if _is_at_comment(error) else error.msg
        raise KibitzerError(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {cause}. Fix it and try again"
        ) from None
    except RecursionError:
        raise KibitzerError(f"{path}: nested too deeply; flatten it") from None
    if not isinstance(document, dict):
        raise KibitzerError(f"{path}: expected a JSON object at line 1; fix it and try again")
    return document


def parse_json(content: str, allow_comments: bool = True) -> object:
    try:
        return json.loads(content) if content.strip() else {}
    except json.JSONDecodeError as error:
        if not (allow_comments and _is_at_comment(error)):
            raise
    source = bytearray(content.encode())
    for comment in list(_comments(syntax_tree(bytes(source)))):
        span = slice(comment.start_byte, comment.end_byte)
        source[span] = re.sub(rb"[^\n]", b" ", source[span])  # so that an error keeps its line
    return parse_json(source.decode(), allow_comments=False)


def syntax_tree(source: bytes) -> "Node":
    # Imported late: few files have comments, and the runner reads settings at a session's start.
    import tree_sitter_json
    from tree_sitter import Language, Parser

    same_length = re.sub(rb"(?<=\d[eE])\+", b"-", source)  # the grammar knows no "+" in an exponent
    return Parser(Language(tree_sitter_json.language())).parse(same_length).root_node


def _comments(node: "Node") -> "Iterator[Node]":
    if node.type == "comment":
        yield node
    for child in node.named_children:
        yield from _comments(child)


def _is_at_comment(error: json.JSONDecodeError) -> bool:
    return error.doc.startswith(("//", "/*"), error.pos)
