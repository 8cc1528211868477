"""Changing a value in JSON text, and keeping the comments and layout of the rest."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tree_sitter import Node

from kibitzer.sources.documents import syntax_tree

Route = tuple[str | int, ...]


def rewritten(text: str, before: Any, after: Any) -> str:
    """`text` holds `before`, and has line feeds alone for line ends."""
    if not _members(syntax_tree(text.encode())):
        text += "\n{}\n" if text.strip() else "{}\n"
    unit = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    source = text.encode()
    for action, route, value in _differences(before, after, ()):
        node = _members(syntax_tree(source))[0]
        for key in route[:-1]:
            node = _value_of(_member(node, key))
        if action == "add":
            source = _added(source, node, route[-1], value, unit)
        elif action == "remove":
            source = _removed(source, node, _member(node, route[-1]))
        else:
            old = _value_of(_member(node, route[-1]))
            source = source[: old.start_byte] + _laid_out(value, unit, _margin(source, old)) + source[old.end_byte :]
    return source.decode()


def _differences(before: Any, after: Any, route: Route) -> Iterator[tuple[str, Route, Any]]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in after.items():
            if key in before:
                yield from _differences(before[key], value, (*route, key))
            else:
                yield "add", (*route, key), value
        yield from (("remove", (*route, key), None) for key in before if key not in after)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_differences(before, after, route)
    else:
        yield "replace", route, after


def _list_differences(before: list[Any], after: list[Any], route: Route) -> Iterator[tuple[str, Route, Any]]:
    """An item that is not wanted at all is changed in place, so that the comments in it stay."""
    place = 0
    for number, item in enumerate(before):
        if place < len(after) and (item == after[place] or after[place] not in before[number:]):
            yield from _differences(item, after[place], (*route, place))
            place += 1
        else:
            yield "remove", (*route, place), None
    yield from (("add", (*route, place), item) for item in after[place:])


def _members(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _member(container: Node, key: str | int) -> Node:
    """Of a key that is given twice, the last counts."""
    members = _members(container)
    if isinstance(key, int):
        return members[key]
    return [pair for pair in members if json.loads(pair.children[0].text or b"") == key][-1]


def _value_of(member: Node) -> Node:
    return member.child_by_field_name("value") or member


def _margin(source: bytes, node: Node) -> bytes:
    line = source[source.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
    return line[: len(line) - len(line.lstrip())]


def _laid_out(value: Any, unit: str, margin: bytes) -> bytes:
    return json.dumps(value, indent=unit, ensure_ascii=False).encode().replace(b"\n", b"\n" + margin)


def _added(source: bytes, container: Node, key: str | int, value: Any, unit: str) -> bytes:
    """After the last member, and after any comment that follows it."""
    outer = _margin(source, container)
    margin = outer + unit.encode()
    label = json.dumps(key).encode() + b": " if isinstance(key, str) else b""
    new = b"\n" + margin + label + _laid_out(value, unit, margin)
    end = container.children[-2].end_byte
    if members := _members(container):
        comma = members[-1].end_byte
        return source[:comma] + b"," + source[comma:end] + new + source[end:]
    closes_on_this_line = b"\n" not in source[end : container.end_byte]
    return source[:end] + new + (b"\n" + outer) * closes_on_this_line + source[end:]


def _removed(source: bytes, container: Node, member: Node) -> bytes:
    """With one comma, and the space before it."""
    siblings = container.children
    place = siblings.index(member)
    previous = siblings[place - 1]
    if len(siblings) == 3:
        return source[: previous.end_byte] + source[siblings[-1].start_byte :]
    after = [each for each in siblings[place:] if each.type == ","]
    commas = after[:1] or [each for each in siblings if each.type == ","][-1:]
    # A line comment needs its line end.
    keeps_line_end = previous.type == "comment" and not re.match(rb",?[ \t]*\n", source[member.end_byte :][:200])
    spans = [(member.start_byte if keeps_line_end else previous.end_byte, member.end_byte)]
    for start, end in sorted(spans + [comma.byte_range for comma in commas], reverse=True):
        source = source[:start] + source[end:]
    return source
