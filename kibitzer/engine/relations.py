"""The relations that a query is given at a moment, as SQL. Live, in bulk and ad hoc, they are built here."""

from collections.abc import Collection

from kibitzer import tables
from kibitzer.derive.rows import Moment, ToolCall
from kibitzer.engine.prices import Price

CALL_TYPES = tables.types_of(ToolCall)
# These two are not stored. They are looked up when a pattern runs, so only a pattern's first query has them.
LOOKED_UP_TYPES = {"price": tables.struct_type(tables.types_of(Price)), "instructions": "VARCHAR"}
MOMENT_TYPES = tables.types_of(Moment) | LOOKED_UP_TYPES | {"recaller": "UBIGINT"}
_DISTANCES = ("calls_ago", "turns_ago", "prompts_ago", "contexts_ago")
ALL_COLUMNS = frozenset({*CALL_TYPES, *MOMENT_TYPES, *_DISTANCES, "calls_later", "turns_later"} - {"recaller"})

_POSITION = ("thread", "sequence_number", "turn_number", "prompt_number", "context_number")
# Where a moment is. The names are odd, so that no pattern reaches one by mistake.
ANCHOR_COLUMNS = """
    thread AS _thread, moment_number AS _moment, sequence_number AS _call, turn_number AS _turn,
    prompt_number AS _prompt, context_number AS _context, recaller AS _recaller, new_calls AS _new_calls"""


def call_columns(named: Collection[str]) -> list[str]:
    return [name for name in CALL_TYPES if name in named or name in (*_POSITION, "tags")]


def moment_columns(named: Collection[str]) -> list[str]:
    always = (*_POSITION, "moment_number", "new_calls", "recaller", "happened_at")
    return [name for name in MOMENT_TYPES if name in named or name in always]


def anchor(source: str, only_new_calls: bool = False) -> str:
    """`source` is `FROM _here`, or nothing in a lateral join to `_here`, which has the `ANCHOR_COLUMNS`."""
    first_call = "_here._call - _here._new_calls + 1" if only_new_calls else "1"
    columns = ", ".join(
        f"_here.{name}" for name in ("_thread", "_moment", "_call", "_turn", "_prompt", "_context", "_recaller")
    )
    return f"SELECT {columns}, {first_call} AS _first_call {source}"


def moment(named: Collection[str], moments: str = "all_moments") -> str:
    """The moment's own columns, and those of its last call, which are NULL if there has been none."""
    values = {name: f"last_call.{name}" for name in CALL_TYPES if name in named}
    values |= {name: f"own.{name}" for name in moment_columns(named) if name != "recaller"}
    values |= {"called_at": "own.happened_at", **dict.fromkeys(_DISTANCES, "0")}
    if "prompt" in named:
        values["prompt"] = "coalesce(own.prompt, last_call.prompt)"
    columns = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
    last_call = "LEFT JOIN tool_calls AS last_call USING (thread, sequence_number)" if "last_call." in columns else ""
    return f"""
        SELECT {columns} FROM anchor, {moments} AS own {last_call}
        WHERE own.thread = anchor._thread AND own.moment_number = anchor._moment"""
