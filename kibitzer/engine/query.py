"""A file's SQL, checked on its syntax tree and with its parameters filled in.

The statement's type proves nothing: `WITH x AS (DELETE ...) SELECT 1` is a SELECT.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

import duckdb

from kibitzer.bundle import sql
from kibitzer.derive.classifier import known_actions
from kibitzer.derive.state import MAX_WINDOW
from kibitzer.engine.pattern import known_tags
from kibitzer.engine.relations import ALL_COLUMNS
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.tables import Connection, fetch_column, literal

WHOLE_THREAD = 1_000_000_000
_ROW_MAKERS = ("unnest", "range", "generate_series", "json_each")
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
# The macros are built on these, so a CTE of the same name would change what they mean.
_RESERVED = re.compile(r"tool_calls|anchor|moment|hit|recalled_.*")
# These would differ between a live run and a backtest, or wait without working.
_IMPURE = re.compile(
    r"random|setseed|uuid\w*|gen_random_uuid|now|today|(?:get_)?current_\w+|transaction_timestamp|sleep\w*"
    r"|getvariable|getenv|nextval|write_log|json_serialize_plan"
)

Node = dict[str, Any]


class Role(NamedTuple):
    """What one kind of query may read."""

    tables: tuple[str, ...]
    functions: tuple[str, ...] = ()


_LOOKING_BACK = ("recent_tool_calls", "thread_calls", "calls_since")
PATTERN = Role(("moment",), (*_LOOKING_BACK, "recall"))
FOLLOW = Role(("moment", "hit"), (*_LOOKING_BACK, "next_tool_calls"))
SAVES = Role(("moment", "hit"), (*FOLLOW.functions, "later_calls"))
LEARN = Role(("tool_calls",))
SUM_UP = Role(("remembered",))


@dataclass(frozen=True)
class Query:
    text: str
    back: int  # how many calls it looks back, and ahead
    ahead: int
    columns: frozenset[str]  # of calls and moments; passing only these is most of the speed
    memories: tuple[str, ...]
    reads_moment: bool


class Compiler:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def split(self, text: str, most: int, expected: str) -> list[str]:
        """A file's statements, ready to be put inside brackets."""
        try:
            statements = [statement.query for statement in self._connection.extract_statements(text)]
        except duckdb.Error as error:
            raise KibitzerError(brief(error)) from None
        if not 1 <= len(statements) <= most:
            raise KibitzerError(f"expected {expected}, found {len(statements)} statements")
        return [_bare(statement) for statement in statements]

    def compile(self, text: str, role: Role, params: Mapping[str, Any], also_named: Iterable[str] = ()) -> Query:
        """`also_named` are columns that a `SELECT *` must pass on."""
        own = self._checked(text, role)
        nodes = list(self._with_macros(own, role))
        calls = [(_function_name(node), node["function"]) for node in nodes if node.get("type") == "TABLE_FUNCTION"]
        reach = [(name, _reach(name, call, params)) for name, call in calls]
        names = {*also_named, *(name for node in nodes for name in _names_in(node))}
        return Query(
            text=_with_params(text, [node for node in own if node.get("class") == "PARAMETER"], params),
            back=max([1, *(count for name, count in reach if name in _LOOKING_BACK)]),
            ahead=max([0, *(count for name, count in reach if name not in _LOOKING_BACK)]),
            columns=ALL_COLUMNS if any(node.get("columns") is True for node in nodes) else ALL_COLUMNS & names,
            memories=tuple(sorted({_memory_name(call) for name, call in calls if name == "recall"})),
            reads_moment=any(node.get("table_name", "").lower() == "moment" for node in nodes),
        )

    def memories_in(self, text: str) -> set[str]:
        """Those that any statements recall, which need not be fit for a pattern."""
        trees = [self._tree(statement.query) for statement in self._connection.extract_statements(text)]
        calls = [node for node in _every_node(trees) if node.get("type") == "TABLE_FUNCTION"]
        bodies = {_shorthands().get(_function_name(node)) for node in calls}
        named = {_memory_name(node["function"]) for node in calls if _function_name(node) == "recall"}
        return named.union(*(self.memories_in(body) for body in bodies if body))

    def _tree(self, text: str) -> Node:
        try:
            return dict(json.loads(fetch_column(self._connection, "SELECT json_serialize_sql(?::VARCHAR)", [text])[0]))
        except (RecursionError, duckdb.Error):
            raise KibitzerError("the query is nested too deeply; simplify it") from None

    def _checked(self, text: str, role: Role) -> list[Node]:
        tree = self._tree(text)
        if tree["error"] or len(tree["statements"]) != 1:
            raise KibitzerError("this file may only SELECT")
        nodes: list[Node] = []
        try:
            _walk(tree, frozenset(role.tables), role, nodes)
        except RecursionError:
            raise KibitzerError("the query is nested too deeply; simplify it") from None
        return nodes

    def _with_macros(self, nodes: list[Node], role: Role) -> Iterator[Node]:
        """With the nodes of shorthands such as usual_checks(), which may read only what the query itself may."""
        yield from nodes
        for name in {_function_name(node) for node in nodes if node.get("type") == "TABLE_FUNCTION"}:
            if name in role.functions or name in _ROW_MAKERS:
                continue
            if name not in _shorthands() or role is not PATTERN:
                raise KibitzerError(f"{name}() is not allowed here; this query may read {_readable(role)}")
            yield from self._with_macros(self._checked(_shorthands()[name], role), role)


@cache
def _shorthands() -> dict[str, str]:
    """The bodies of macros such as usual_checks(). Asking DuckDB would cost the runner 15 ms and megabytes."""
    return dict(re.findall(r"(?s)CREATE TEMP MACRO (\w+)\(\) AS TABLE(.*?);", sql("macros/recall")))


def _bare(statement: str) -> str:
    """Without comments, whose words would be taken for columns, and without semicolons."""
    source = statement.encode()
    tokens = duckdb.tokenize(statement)
    ends = [start for start, _ in tokens[1:]] + [len(source)]
    return b"".join(
        b" " if kind == duckdb.token_type.comment or source[start] == ord(";") else source[start:end]
        for (start, kind), end in zip(tokens, ends, strict=True)
    ).decode()


def brief(error: Exception) -> str:
    """DuckDB's message on one line, without its excerpt of our wrapping."""
    # Its own candidates are only the columns that the query was given.
    if missing := re.search(r'Referenced column "(\w+)"', str(error)):
        nearest = get_close_matches(missing[1].lower(), ALL_COLUMNS, n=1)
        if nearest and nearest != [missing[1].lower()]:
            return unknown_name("column", missing[1], nearest)
    return " ".join(str(error).partition("\n\nLINE ")[0].split())[:400]


def _every_node(tree: Any) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item


def _walk(tree: Any, visible: frozenset[str], role: Role, nodes: list[Node]) -> None:
    """Checks every node, and adds it to `nodes`. `visible` holds the relations that may be named there."""
    if isinstance(tree, dict):
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            visible |= {tree["cte_name"].lower()}
        for cte in tree.pop("cte_map")["map"] if "cte_map" in tree else ():
            if _RESERVED.fullmatch(cte["key"].lower()):
                raise KibitzerError(f"the name {cte['key']} is taken; call the CTE something else")
            _walk(cte["value"], visible, role, nodes)
            visible |= {cte["key"].lower()}
        if "type" in tree:
            _check_safe(tree, visible, role)
            _check_for_slips(tree)
        nodes.append(tree)
    for inner in tree.values() if isinstance(tree, dict) else tree:
        if inner and type(inner) in (list, dict):
            _walk(inner, visible, role, nodes)


def _check_safe(node: Node, visible: frozenset[str], role: Role) -> None:
    kind = str(node.get("type"))
    if (kind.endswith("_NODE") and kind not in _QUERY_NODES) or kind == "SHOW_REF":
        raise KibitzerError(f"this file may only SELECT, not {kind.partition('_')[0]}")
    if kind == "BASE_TABLE" and (node["table_name"].lower() not in visible or node["schema_name"]):
        raise KibitzerError(f"this query may not read the table {node['table_name']}; it may read {_readable(role)}")
    if node.get("class") == "FUNCTION" and _IMPURE.fullmatch(node["function_name"].lower()):
        raise KibitzerError(f"{node['function_name']}() would differ in a backtest; the time is moment.called_at")


def _check_for_slips(node: Node) -> None:
    """Mistakes that would make a pattern silent, or always true, without any error."""
    if node.get("function_name") == "did" and len(node["arguments"]) == 2:
        listed, wanted = (argument["expression"] for argument in node["arguments"])
        action = wanted.get("literal", {}).get("text")
        if listed.get("column_names", [])[-1:] == ["actions"] and action and action not in known_actions():
            raise KibitzerError(f"did(): {unknown_name('action', action, known_actions())}")
    if node.get("function_name") == "calls_since":
        tags = {each["text"] for each in _every_node(node["arguments"]) if each.get("kind") == "STRING"}
        if unknown := tags - known_tags():
            raise KibitzerError(f"calls_since(): {unknown_name('tag', min(unknown), known_tags())}")
    names = node["left"].get("column_names") if node.get("type") == "COMPARE_EQUAL" else None
    if names and names == node["right"].get("column_names"):
        name = ".".join(names)
        raise KibitzerError(f"`{name} = {name}` is always true; the hit's column is hit.{names[-1]}")


def _readable(role: Role) -> str:
    return ", ".join([*role.tables, *(f"{name}()" for name in role.functions)])


def _function_name(node: Node) -> str:
    return str(node["function"].get("function_name", "")).lower()


def _names_in(node: Node) -> list[str]:
    """With those of a `SELECT *` that are left out, replaced or renamed."""
    listed = node.get("column_names") or node.get("using_columns") or node.get("exclude_list") or []
    return [name.lower() for name in (*listed, node.get("key"), node.get("column")) if isinstance(name, str)]


def _only_argument(function: Node) -> Node:
    return function["arguments"][0]["expression"] if len(function["arguments"]) == 1 else {}


def _memory_name(function: Node) -> str:
    if (given := _only_argument(function).get("literal", {})).get("kind") != "STRING":
        raise KibitzerError("recall() takes the name of a memory file, in quotes")
    return str(given["text"]).lower()


def _reach(name: str, function: Node, params: Mapping[str, Any]) -> int:
    if name in ("thread_calls", "calls_since", "later_calls"):
        return WHOLE_THREAD
    if name not in ("recent_tool_calls", "next_tool_calls"):
        return 0
    given = _only_argument(function)
    count = _param(given, params) if given.get("class") == "PARAMETER" else given.get("literal", {}).get("text", "")
    if not str(count).isdecimal() or not 1 <= int(count) <= MAX_WINDOW:
        raise KibitzerError(f"{name}(n) takes a number or a $parameter from 1 to {MAX_WINDOW}")
    return int(count)


def _param(node: Node, params: Mapping[str, Any]) -> Any:
    if (name := node["identifier"].lower()) not in params:
        raise KibitzerError(f"{unknown_name('parameter', name, params)}. Parameters are set in `-- params = {{ }}`")
    return params[name]


def _with_params(text: str, uses: list[Node], params: Mapping[str, Any]) -> str:
    source = text.encode()
    for start, node in sorted({node["query_location"]: node for node in uses}.items(), reverse=True):
        source = (
            source[:start] + literal(_param(node, params)).encode() + source[start + node["query_location_length"] :]
        )
    return source.decode()
