"""The tool calls in a script, read from its text. Nothing is run: only literals and constants are followed."""

import re
from typing import Any

import tree_sitter_javascript
from msgspec import Struct
from tree_sitter import Language, Node, Parser

_PARSER = Parser(Language(tree_sitter_javascript.language()))
_MAX_DEPTH = 60
_MAX_NODES = 50_000
_MAX_VALUE_CHARS = 5_000_000  # of all the strings that one script builds
_ESCAPE = re.compile(r"(?s)\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_BRANCHES = frozenset({
    "if_statement", "ternary_expression", "while_statement", "for_statement", "switch_statement", "catch_clause",
    "function_declaration", "arrow_function", "function_expression",
})  # fmt: skip


class ScriptCall(Struct, gc=False):
    tool: str
    argument: Any  # None wherever a value is not known
    is_certain: bool  # it is in no branch, so it runs once unless an error comes first


def tool_calls(script: str) -> list[ScriptCall]:
    walker = _Walker()
    walker.value(_PARSER.parse(script.encode(errors="replace")).root_node)
    return walker.calls


class _Walker:
    def __init__(self) -> None:
        self.calls: list[ScriptCall] = []
        self._names: dict[str, Any] = {}
        self._depth = self._branches = self._nodes = self._chars = 0

    def value(self, node: Node | None) -> Any:
        if node is None or not self._has_room(self._depth):
            return None
        is_branch = node.type in _BRANCHES
        self._nodes, self._depth, self._branches = self._nodes + 1, self._depth + 1, self._branches + is_branch
        found = getattr(self, f"_on_{node.type}", self._on_other)(node)
        self._depth, self._branches = self._depth - 1, self._branches - is_branch
        self._chars += len(found) if isinstance(found, str) else 0
        return found

    def _field(self, node: Node, name: str) -> Any:
        return self.value(node.child_by_field_name(name))

    def _on_other(self, node: Node) -> Any:
        values = self._on_array(node)
        return values[0] if node.type == "parenthesized_expression" and values else None

    def _on_array(self, node: Node) -> list[Any]:
        return [self.value(child) for child in node.named_children if child.type != "comment"]

    def _on_string(self, node: Node) -> str:
        return _unescaped(_text(node)[1:-1])

    def _on_number(self, node: Node) -> int | None:
        return int(digits) if re.fullmatch(r"[0-9]{1,18}", digits := _text(node)) else None

    def _on_identifier(self, node: Node) -> Any:
        value = self._names.get(_text(node))
        return value if self._fits(value) else None

    def _fits(self, value: Any, depth: int = 0) -> bool:
        """Each use of a name is charged in full, since `a = [a, a]` doubles it."""
        self._nodes += 1
        self._chars += len(value) if isinstance(value, str) else 0
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return self._has_room(depth) and all(self._fits(part, depth + 1) for part in parts)

    def _has_room(self, depth: int) -> bool:
        return depth <= _MAX_DEPTH and self._nodes <= _MAX_NODES and self._chars <= _MAX_VALUE_CHARS

    def _on_template_string(self, node: Node, is_raw: bool = False) -> str:
        parts = []
        for child in node.named_children:
            value = self.value(child.named_child(0)) if child.type == "template_substitution" else None
            written = _text(child) if is_raw else _unescaped(_text(child))
            parts.append(str(value) if isinstance(value, str | int) else written)
        return "".join(parts)

    def _on_object(self, node: Node) -> dict[str, Any]:
        table = {}
        for child in node.named_children:
            if child.type == "pair":
                table[_text(child.child_by_field_name("key")).strip("\"'")] = self._field(child, "value")
            elif child.type == "shorthand_property_identifier":
                table[_text(child)] = self._on_identifier(child)
            elif child.type == "spread_element" and isinstance(spread := self.value(child.named_child(0)), dict):
                table |= spread
        return {key: value for key, value in table.items() if value is not None}

    def _on_binary_expression(self, node: Node) -> str | None:
        left, right = self._field(node, "left"), self._field(node, "right")
        is_joined = _text(node.child_by_field_name("operator")) == "+"
        return left + right if is_joined and isinstance(left, str) and isinstance(right, str) else None

    def _on_member_expression(self, node: Node) -> Any:
        table = self._field(node, "object")
        return table.get(_text(node.child_by_field_name("property"))) if isinstance(table, dict) else None

    def _on_variable_declarator(self, node: Node) -> None:
        self._bind(node.child_by_field_name("name"), self._field(node, "value"))

    def _on_assignment_expression(self, node: Node) -> None:
        self._bind(node.child_by_field_name("left"), self._field(node, "right"))

    def _on_augmented_assignment_expression(self, node: Node) -> None:
        self._field(node, "right")
        self._bind(node.child_by_field_name("left"), None)

    def _on_for_in_statement(self, node: Node) -> None:
        self._repeat(node.child_by_field_name("left"), self._field(node, "right"), node.child_by_field_name("body"))

    def _on_call_expression(self, node: Node) -> str | None:
        function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if function is None or arguments is None or function.type != "member_expression":
            self._on_other(node)
            return None
        owner, method = function.child_by_field_name("object"), _text(function.child_by_field_name("property"))
        if arguments.type == "template_string":
            return self._on_template_string(arguments, is_raw=method == "raw")
        items, first = self.value(owner), next(iter(arguments.named_children), None)
        if method in ("map", "forEach") and first and first.type == "arrow_function":
            parameters = first.child_by_field_name("parameters")
            parameter = next(iter(parameters.named_children), None) if parameters else first.named_child(0)
            self._repeat(parameter, items, first.child_by_field_name("body"))
            return None
        argument = next(iter(self._on_array(arguments)), None)
        if owner and owner.type == "identifier" and _text(owner) == "tools":
            self.calls.append(ScriptCall(method, argument, not self._branches))
        return _joined(items, argument) if method == "join" else None

    def _repeat(self, variable: Node | None, items: Any, body: Node | None) -> None:
        is_unknown = not isinstance(items, list)
        self._branches += is_unknown
        for item in [None] if is_unknown else items:
            self._bind(variable, item)
            self.value(body)
        self._branches -= is_unknown

    def _bind(self, target: Node | None, value: Any) -> None:
        kind = target.type if target else None
        if kind == "identifier":
            self._names[_text(target)] = value
        elif target and kind in ("array_pattern", "object_pattern"):
            for place, name in enumerate(map(_text, target.named_children)):
                by_name = dict(enumerate(value)) if isinstance(value, list) else value
                key = place if kind == "array_pattern" else name
                self._names[name] = by_name.get(key) if isinstance(by_name, dict) else None


def _joined(items: Any, separator: Any) -> str | None:
    if not isinstance(items, list) or not all(isinstance(part, str) for part in [*items, separator]):
        return None
    size = sum(len(item) + len(separator) for item in items)
    return str(separator.join(items)) if size < _MAX_VALUE_CHARS else None


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return _ESCAPED.get(escape[4], escape[4]) if escape[4] else chr(int(escape[1] or escape[2] or escape[3], 16))

    # The round trip joins the halves of a surrogate pair.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
