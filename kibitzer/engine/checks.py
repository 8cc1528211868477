"""Everything that can be found wrong with patterns and memories without running them on data."""

from collections import defaultdict
from collections.abc import Iterable

import duckdb

from kibitzer import tables
from kibitzer.bundle import vocabulary
from kibitzer.engine import relations
from kibitzer.engine.memory import LEARNT_TYPES, RECALLING_TYPES
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.message import check_template
from kibitzer.engine.sandbox import Sandbox, after_hit, at_moment, recalled_ctes, recalled_table
from kibitzer.engine.setup import Rule, Setup
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError

_SECONDS = 10


def broken_patterns(setup: Setup) -> dict[str, str]:
    """A memory is listed as memory/NAME. Built-in files are checked only where the user has changed what they use."""
    broken = dict(setup.broken)
    memories = [each for each in setup.memories.values() if each.layer != "built-in"]
    patterns = [
        each for name, each in setup.patterns.items() if each.layer != "built-in" or name in setup.settings["patterns"]
    ]
    if not memories and not patterns:
        return broken
    with Sandbox(tables.connect()) as sandbox:
        for memory in memories:
            try:
                _check_memory(sandbox, memory)
            except KibitzerError as error:
                broken[f"memory/{memory.id}"] = f"{memory.path}: {str(error).removeprefix(f'{memory.path}: ')}"
        for pattern in patterns:
            try:
                for model in vocabulary("models"):
                    _check_rule(sandbox, setup.rule(pattern, model))
            except KibitzerError as error:
                broken[pattern.id] = f"{pattern.path}: {error}"
    return broken


def _check_memory(sandbox: Sandbox, memory: Memory) -> None:
    compiled = sandbox.compile_memory(memory)
    recalled = compiled.recall_sql(tables.no_rows(LEARNT_TYPES), tables.no_rows(RECALLING_TYPES))
    with sandbox.guarded(_SECONDS, exit_with) as connection:
        tables.column_types(connection, f"({compiled.learn_sql('memory.tool_calls')})")
        tables.create(connection, recalled_table(memory), tables.column_types(connection, f"({recalled})"))


def _check_rule(sandbox: Sandbox, rule: Rule) -> None:
    compiled = sandbox.compile(rule)
    for memory in compiled.memories:
        _check_memory(sandbox, memory)
    given = [
        f"all_moments AS ({tables.no_rows(relations.MOMENT_TYPES)})",
        f"_here AS (SELECT {relations.ANCHOR_COLUMNS} FROM all_moments)",
        *recalled_ctes(compiled.memories),
    ]
    anchor = relations.anchor("FROM _here")
    with sandbox.guarded(_SECONDS, exit_with) as connection:

        def columns_of(query: str) -> dict[str, str]:
            return tables.column_types(connection, f"(WITH {', '.join(given)} FROM ({query}))")

        columns = columns_of(at_moment(compiled.find, anchor))
        hit = f"SELECT NULL::{tables.struct_type(columns_of(compiled.first_row('FROM _here')))} AS hit"
        for later in filter(None, (compiled.follow, compiled.saves)):
            with_hit = (
                f"SELECT saved.* FROM (SELECT *, ({hit}) AS hit FROM _here) AS _here, ({after_hit(later)}) AS saved"
            )
            if not {"sequence_number", "saving"} <= columns_of(with_hit).keys() and later is compiled.saves:
                raise KibitzerError("a saves query gives the columns sequence_number and saving")
    for template in filter(None, (rule.pattern.message, rule.pattern.plain_message)):
        check_template(template, {*columns, *rule.params})


def patterns_without_memory(setups: Iterable[Setup]) -> set[str]:
    """Those that cannot have quoted an earlier session under any of these setups."""
    recalls: dict[str, bool] = defaultdict(bool)
    with Sandbox(tables.connect()) as sandbox:
        for pattern in {pattern for setup in setups for pattern in setup.patterns.values()}:
            try:
                recalls[pattern.id] |= bool(sandbox.compiler.memories_in(pattern.text))
            except (KibitzerError, duckdb.Error):
                recalls[pattern.id] = True  # it may have, before it broke
    return {name for name, does in recalls.items() if not does}
