"""The DuckDB instance that users' SQL runs in: no files, no network, no way to change that."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Self

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine import query, relations
from kibitzer.engine.finding import FollowUp
from kibitzer.engine.memory import CompiledMemory, compile_memory
from kibitzer.engine.memory_file import HELPER_MACROS, Memory
from kibitzer.engine.query import Compiler, Query
from kibitzer.engine.setup import Rule
from kibitzer.engine.watchdog import OnStuck, Watchdog
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.tables import Connection


class Hit(NamedTuple):
    json: str
    type: str
    is_new: bool = True  # the moment's new calls alone give this row


@dataclass(frozen=True, eq=False)
class Compiled:
    """A rule's queries, and the memories that the first one recalls."""

    find: Query
    follow: Query | None
    saves: Query | None
    memories: tuple[Memory, ...]
    lines: int
    per_hit: bool

    def follow_up(self, hit: Hit) -> FollowUp | None:
        return (
            FollowUp(self.follow.text, hit.json, hit.type, self.saves.text if self.saves else None)
            if self.follow
            else None
        )

    def hit_sql(self, anchor_source: str) -> str:
        """The row that the message is made of, as a `Hit`. See `relations.anchor` for the argument."""
        if not self.per_hit:
            return f"SELECT to_json(_row), typeof(_row), true FROM ({self.first_row(anchor_source)}) AS _row"
        return f"""
            SELECT to_json(_row), typeof(_row), to_json(_row)::VARCHAR IN (
                SELECT to_json(_new)::VARCHAR FROM ({self._rows(anchor_source, only_new_calls=True)}) AS _new
            ) AS _is_new
            FROM ({self._rows(anchor_source)}) AS _row
            ORDER BY _is_new DESC, _row
            LIMIT 1"""

    def first_row(self, anchor_source: str) -> str:
        """A lateral join drops a bare ORDER BY, so both paths choose among several rows in the same way."""
        return f"FROM ({self._rows(anchor_source)}) ORDER BY ALL LIMIT 1"

    def _rows(self, anchor_source: str, only_new_calls: bool = False) -> str:
        rows = at_moment(self.find, relations.anchor(anchor_source, only_new_calls))
        if self.lines == 1:
            return rows
        return f"SELECT list_sort(list(_line))[:{self.lines}] AS lines FROM ({rows}) AS _line HAVING count(*) > 0"


def at_moment(asked: Query, anchor: str, *more: str) -> str:
    """A query with `anchor` and `moment` in scope. `all_moments` and `tool_calls` come from outside."""
    given = [f"anchor AS NOT MATERIALIZED ({anchor})", *more]
    if asked.reads_moment:
        given.append(f"moment AS NOT MATERIALIZED ({relations.moment(asked.columns)})")
    return f"WITH {', '.join(given)} FROM (\n{asked.text}\n)"


def after_hit(asked: Query) -> str:
    """A follow or saves query, in a lateral join to `_here`, which has the pattern's row as `hit`."""
    return at_moment(asked, relations.anchor(""), "hit AS NOT MATERIALIZED (SELECT unnest(_here.hit))")


def recalled_table(memory: Memory) -> str:
    return f"memory_{memory.digest}"


def recalled_ctes(memories: tuple[Memory, ...]) -> list[str]:
    return [f'"recalled_{each.id}" AS NOT MATERIALIZED (FROM {recalled_table(each)})' for each in memories]


def add_macros(connection: Connection) -> None:
    connection.execute("\n".join(map(sql, ("engine/stand_ins", "macros/windows", *HELPER_MACROS, "macros/recall"))))


class Sandbox:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.compiler = Compiler(connection)
        self._compiled: dict[tuple[str, ...], Compiled] = {}
        self._memories: dict[str, CompiledMemory] = {}
        tables.create(connection, "tool_calls", relations.CALL_TYPES)
        add_macros(connection)
        tables.seal(connection)
        self._watchdog = Watchdog(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._watchdog.close()
        self.connection.close()

    def compile(self, rule: Rule) -> Compiled:
        key = (rule.pattern.digest, repr(rule.params), *(memory.digest for memory in rule.memories.values()))
        if key not in self._compiled:
            self._compiled[key] = self._compile(rule)
        return self._compiled[key]

    def compile_memory(self, file: Memory) -> CompiledMemory:
        if file.digest not in self._memories:
            self._memories[file.digest] = compile_memory(self.connection, self.compiler, file)
        return self._memories[file.digest]

    def _compile(self, rule: Rule) -> Compiled:
        pattern = rule.pattern
        first, *others = self.compiler.split(pattern.text, 3, "a SELECT, then at most a follow and a saves query")
        roles = (query.FOLLOW, query.SAVES)
        later = [self.compiler.compile(text, role, rule.params) for text, role in zip(others, roles, strict=False)]
        # With `SELECT *`, the message and the later queries say which columns are wanted.
        named = re.findall(
            r"\w+", " ".join(re.findall(r"(?s){[{%].*?[%}]}", f"{pattern.message}{pattern.plain_message}"))
        )
        find = self.compiler.compile(first, query.PATTERN, rule.params, set(named).union(*(q.columns for q in later)))
        if unknown := set(find.memories) - rule.memories.keys():
            raise KibitzerError(f"recall(): {unknown_name('memory', min(unknown), rule.memories)}")
        follow, saves, *_ = *later, None, None
        if saves and not re.search(r"(?i)\bsaving\b", saves.text):
            raise KibitzerError("a saves query gives the columns sequence_number and saving")
        memories = tuple(rule.memories[name] for name in find.memories)
        return Compiled(find, follow, saves, memories, pattern.lines, pattern.once_per == "hit")

    def guarded(self, seconds: float, on_stuck: OnStuck) -> AbstractContextManager[Connection]:
        return self._watchdog.guarded(seconds, on_stuck)
