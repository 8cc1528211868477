"""A pattern's SQL, checked on its syntax tree and with its parameters filled in.

The statement's type proves nothing: `WITH x AS (DELETE ...) SELECT 1` is a SELECT.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import duckdb

from kibitzer.derive.classifier import known_actions
from kibitzer.derive.state import MAX_WINDOW
from kibitzer.engine.calls import call_types
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.tables import Connection, fetch_column, literal

HISTORY_MACROS = {"usual_checks": "recalled_checks", "earlier_fixes": "recalled_fixes"}
_ROW_MAKERS = ("unnest", "range", "generate_series", "json_each")
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
# The macros are built on these, so a CTE of the same name would change what they mean.
_RESERVED = ("tool_calls", "window_calls", "anchor", "moment", "hit", *HISTORY_MACROS.values())
# These would differ between a live run and a backtest, or wait without working.
_IMPURE = re.compile(
    r"random|setseed|uuid\w*|gen_random_uuid|now|today|(?:get_)?current_\w+|transaction_timestamp|sleep\w*"
    r"|getvariable|getenv|nextval|write_log|json_serialize_plan"
)
_ALWAYS_NEEDED = ("thread", "sequence_number", "turn_number", "prompt_number")
# What macros/history.sql reads.
_NEEDED_BY_HISTORY = ("session_id", "project", "error_signature")
_WINDOW_OF_HISTORY = 8
_COLUMNS_OF_WINDOWS = ("calls_ago", "turns_ago", "prompts_ago", "calls_later", "turns_later")

Node = dict[str, Any]


@dataclass(frozen=True)
class Query:
    text: str
    back: int  # how many calls it looks back, and ahead
    ahead: int
    columns: tuple[str, ...]  # of tool_calls; passing only these is most of the speed
    history: tuple[str, ...]


def split(connection: Connection, text: str) -> list[str]:
    """The pattern and its follow query, ready to be put inside brackets."""
    try:
        statements = [statement.query for statement in connection.extract_statements(text)]
    except duckdb.Error as error:
        raise KibitzerError(brief(error)) from None
    if not 1 <= len(statements) <= 2:
        raise KibitzerError(f"expected a SELECT and at most one follow query, found {len(statements)} statements")
    return [_bare(statement) for statement in statements]


def _bare(statement: str) -> str:
    """Without comments, whose words would be taken for columns, and without semicolons."""
    source = statement.encode()
    tokens = duckdb.tokenize(statement)
    ends = [start for start, _ in tokens[1:]] + [len(source)]
    return b"".join(
        b" " if kind == duckdb.token_type.comment or source[start] == ord(";") else source[start:end]
        for (start, kind), end in zip(tokens, ends, strict=True)
    ).decode()


def compile_query(
    connection: Connection, text: str, params: Mapping[str, Any], is_follow: bool, mentioned_in: str = ""
) -> Query:
    try:
        tree = json.loads(fetch_column(connection, "SELECT json_serialize_sql(?::VARCHAR)", [text])[0])
        if tree["error"] or len(tree["statements"]) != 1:
            raise KibitzerError("a pattern may only SELECT")
        nodes = list(_walk(tree, frozenset({"moment", "hit"} if is_follow else {"moment"})))
    except (RecursionError, duckdb.Error):
        raise KibitzerError("the query is nested too deeply; simplify it") from None

    reach = {"recent_tool_calls": 1, **({"next_tool_calls": 0} if is_follow else {})}
    history = set()
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"]["function_name"].lower()
            if name in reach:
                reach[name] = max(reach[name], _call_count(node["function"], params))
            elif name in HISTORY_MACROS and not is_follow:
                history.add(HISTORY_MACROS[name])
                reach["recent_tool_calls"] = max(reach["recent_tool_calls"], _WINDOW_OF_HISTORY)
            elif name not in _ROW_MAKERS:
                allowed = ", ".join([*reach, *(() if is_follow else HISTORY_MACROS), *_ROW_MAKERS])
                raise KibitzerError(f"{name}() is not allowed here; this query may read moment, {allowed}")

    columns = columns_named_in(
        " ".join([text, mentioned_in, *_ALWAYS_NEEDED, *(_NEEDED_BY_HISTORY if history else ())])
    )
    filled = _with_params(text, [node for node in nodes if node.get("class") == "PARAMETER"], params)
    return Query(filled, reach["recent_tool_calls"], reach.get("next_tool_calls", 0), columns, tuple(sorted(history)))


def columns_named_in(text: str) -> tuple[str, ...]:
    words = set(re.findall(r"\w+", text.lower()))
    return tuple(name for name in call_types() if name in words or "columns" in words)


def brief(error: Exception) -> str:
    """DuckDB's message on one line, without its excerpt of our wrapping."""
    # Its own candidates are only the columns that the query was given.
    if missing := re.search(r'Referenced column "(\w+)"', str(error)):
        nearest = get_close_matches(missing[1].lower(), [*call_types(), *_COLUMNS_OF_WINDOWS], n=1)
        if nearest and nearest != [missing[1].lower()]:
            return unknown_name("column", missing[1], nearest)
    return " ".join(str(error).partition("\n\nLINE ")[0].split())[:400]


def _walk(tree: Any, visible: frozenset[str]) -> Iterator[Node]:
    """Every node, checked. `visible` holds the relations that may be named there."""
    if isinstance(tree, list):
        for item in tree:
            yield from _walk(item, visible)
    elif isinstance(tree, dict):
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            visible |= {tree["cte_name"].lower()}
        for cte in tree.get("cte_map", {}).get("map", []):
            if cte["key"].lower() in _RESERVED:
                raise KibitzerError(f"the name {cte['key']} is taken; call the CTE something else")
            yield from _walk(cte["value"], visible)
            visible |= {cte["key"].lower()}
        _check(tree, visible)
        yield tree
        yield from _walk([value for key, value in tree.items() if key != "cte_map"], visible)


def _check(node: Node, visible: frozenset[str]) -> None:
    kind = str(node.get("type"))
    if (kind.endswith("_NODE") and kind not in _QUERY_NODES) or kind == "SHOW_REF":
        raise KibitzerError(f"a pattern may only SELECT, not {kind.partition('_')[0]}")
    if kind == "BASE_TABLE" and (node["table_name"].lower() not in visible or node["schema_name"]):
        raise KibitzerError(
            f"a pattern may not read the table {node['table_name']}, since a backtest would see the future in it; "
            "read recent_tool_calls(n) or moment"
        )
    if node.get("class") == "FUNCTION" and _IMPURE.fullmatch(node["function_name"].lower()):
        raise KibitzerError(f"{node['function_name']}() would differ in a backtest; the time is moment.called_at")
    if node.get("function_name") == "did" and len(node["arguments"]) == 2:
        listed, wanted = (argument["expression"] for argument in node["arguments"])
        action = wanted.get("literal", {}).get("text")
        if listed.get("column_names", [])[-1:] == ["actions"] and action and action not in known_actions():
            raise KibitzerError(f"did(): {unknown_name('action', action, known_actions())}")
    names = node["left"].get("column_names") if kind == "COMPARE_EQUAL" else None
    if names and names == node["right"].get("column_names"):
        name = ".".join(names)
        raise KibitzerError(f"`{name} = {name}` is always true; the hit's column is hit.{names[-1]}")


def _call_count(function: Node, params: Mapping[str, Any]) -> int:
    given = [argument["expression"] for argument in function["arguments"]]
    count: object = None
    if len(given) == 1 and given[0]["class"] == "PARAMETER":
        count = _param(given[0], params)
    elif len(given) == 1 and given[0]["class"] == "CONSTANT" and given[0]["literal"].get("text", "").isdecimal():
        count = int(given[0]["literal"]["text"])
    if not isinstance(count, int) or not 1 <= count <= MAX_WINDOW:
        raise KibitzerError(f"{function['function_name']}(n) takes a number or a $parameter from 1 to {MAX_WINDOW}")
    return count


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
