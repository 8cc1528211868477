"""A hit as one line of advice."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from kibitzer.engine.setup import Rule
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.sources.outgoing import masked

PREFIX = "[kibitzer] "
MAX_MESSAGE_CHARS = 240
_VALUE_LIMITS = (90, 60, 40, 20)
# No loops, calls, assignments or operators that make long strings: a message cannot run away.
_NODES = (
    nodes.Output, nodes.TemplateData, nodes.If, nodes.CondExpr, nodes.Name, nodes.Const, nodes.List, nodes.Tuple,
    nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not,
    nodes.Add, nodes.Sub, nodes.Neg, nodes.Div, nodes.FloorDiv, nodes.Concat, nodes.Filter, nodes.Test, nodes.Keyword,
)  # fmt: skip
_FILTERS = ("abs", "capitalize", "default", "first", "int", "join", "last", "length", "lower", "round", "trim",
            "truncate", "upper")  # fmt: skip
_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_TAG = re.compile(r"<(?=[/!A-Za-z])")

_ENVIRONMENT = ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined,
    optimized=False,
    finalize=lambda value: ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else value,
)
_ENVIRONMENT.globals.clear()
_ENVIRONMENT.filters = {name: _ENVIRONMENT.filters[name] for name in _FILTERS}


@lru_cache(maxsize=200)
def _compiled(template: str) -> tuple[jinja2.Template, set[str]]:
    try:
        tree = _ENVIRONMENT.parse(template)
        for node in tree.find_all(nodes.Node):
            if not isinstance(node, _NODES):
                raise KibitzerError(f"message: {type(node).__name__} is not allowed; compute the value in the query")
            if isinstance(node, nodes.Getattr) and node.attr.startswith("_"):
                raise KibitzerError(f"message: the attribute {node.attr} is not allowed")
            if isinstance(node, nodes.Const) and isinstance(node.value, int) and node.value > 100_000:
                raise KibitzerError("message: numbers above 100,000 belong in the query")
            if _is_join(node) and any(map(_is_join, node.find_all(nodes.Filter))):
                raise KibitzerError("message: a join within a join is not allowed")
        return _ENVIRONMENT.from_string(template), meta.find_undeclared_variables(tree)
    except (jinja2.TemplateError, RecursionError) as error:
        raise KibitzerError(f"message: {error}") from None


def _is_join(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Filter) and node.name == "join"


def check_template(template: str, names: set[str]) -> None:
    if unknown := _compiled(template)[1] - names - {"tools"}:
        raise KibitzerError(f"message: {unknown_name('column', min(unknown), names)}")


def render(rule: Rule, hit: str, offers: Mapping[str, str]) -> str:
    """`hit` is the pattern's row, as JSON. A pattern with several `lines` has a row for each."""
    values = json.loads(hit)
    return "\n".join(_line(rule, row, offers) for row in (values["lines"] if rule.pattern.lines > 1 else [values]))


def _line(rule: Rule, values: dict[str, Any], offers: Mapping[str, str]) -> str:
    """Values from the session are shortened until the whole fits."""
    values = {name: value for name, value in values.items() if name in _compiled(rule.template)[1]}
    tools: dict[str, str | None] = defaultdict(lambda: None, offers)
    for limit in _VALUE_LIMITS:
        shortened = {name: _plain(value, limit) for name, value in values.items()}
        try:
            text = _compiled(rule.template)[0].render({**rule.params, "tools": tools, **shortened})
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError, AssertionError) as error:
            raise KibitzerError(f"message: {error}") from None
        text = PREFIX + " ".join(text[:2000].split()).removeprefix(PREFIX)
        if len(text) <= MAX_MESSAGE_CHARS:
            return text
    return text[: MAX_MESSAGE_CHARS - 1] + "…"


def _plain(value: Any, limit: int) -> Any:
    """Text that stays text: its first line, with no secret, printable, and unable to close a host's tags."""
    if isinstance(value, list):
        return [_plain(item, limit) for item in value[:10]]
    if isinstance(value, dict):
        return {name: _plain(item, limit) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    first, *rest = _LINE_BREAK.split(value.strip()[:2000], maxsplit=1)
    first = masked(first)
    if not first.isprintable():
        first = "".join(char if char.isprintable() else " " for char in first)
    text = _TAG.sub("\u2039", first) + "…" * len(rest)
    if len(text) <= limit:
        return text
    is_path = "/" in text and " " not in text
    return "…" + text[1 - limit :] if is_path else text[: limit - 1] + "…"
