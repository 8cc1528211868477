"""Queries over stored history. A CTE shadows `anchor` inside a lateral join, and DuckDB makes one query of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from kibitzer import tables
from kibitzer.bundle import sql_with
from kibitzer.engine import relations
from kibitzer.engine.due import as_bits
from kibitzer.engine.memory import LEARNT_TYPES, RECALLING_TYPES
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Compiled, Sandbox, after_hit, recalled_ctes, recalled_table
from kibitzer.engine.watchdog import OnStuck, exit_with
from kibitzer.tables import Connection

TIME_LIMIT_SECONDS = 10
# Moments times window size. It bounds memory, whatever the length of a session.
ROWS_PER_QUERY = 250_000
_ROUNDS = (0, 6, 16, 48, 10**9)
# A real call takes about 2 kB here, so this leaves room for calls three times that size.
_CALLS_PER_CHUNK = 60_000


def bulk_connection() -> Connection:
    return tables.connect(
        memory_limit="450MB", allocator_bulk_deallocation_flush_threshold="16MB", preserve_insertion_order="false"
    )


class BulkSandbox(Sandbox):
    """Its connection has the store attached as `store`. Its own `tool_calls` and `moments` hold one chunk."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.on_stuck: OnStuck = exit_with
        self._recalled: set[Memory] = set()
        connection.execute(sql_with("engine/situations", price=relations.LOOKED_UP_TYPES["price"]))

    @contextmanager
    def limited(self) -> Iterator[Connection]:
        with self.guarded(TIME_LIMIT_SECONDS, self.on_stuck) as connection:
            yield connection

    def chunks(self, session_ids: str) -> Iterator[tuple[int, int]]:
        """Puts a bounded part of a query's sessions in `chunk`, and yields how far that is, of how many."""
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE chunked AS
            SELECT session_id, (sum(calls) OVER (ORDER BY rowid) - calls) // {_CALLS_PER_CHUNK} AS number
            FROM store.sessions WHERE session_id IN ({session_ids})
        """)
        numbers = tables.fetch_column(self.connection, "SELECT DISTINCT number FROM chunked ORDER BY ALL")
        for done, number in enumerate(numbers, start=1):
            self.connection.execute(f"CREATE OR REPLACE TABLE chunk AS FROM chunked WHERE number = {number}")
            yield done, len(numbers)
            # Or two chunks would be in memory at once.
            self.connection.execute("CREATE OR REPLACE TABLE tool_calls AS FROM tool_calls LIMIT 0")
            self.connection.execute("DROP TABLE IF EXISTS memory.moments")

    def load_for_finding(self, queries: Sequence[Query]) -> None:
        self._recalled.clear()
        for_moments = ["session_id", "project", "crosses_a_mark", f"{as_bits('triggers')} AS trigger_bits"]
        self._load_chunk(queries, [f"{as_bits('tags')} AS tag_bits"], for_moments, "true")

    def load_for_judging(self, queries: Sequence[Query]) -> None:
        self._load_chunk(queries, [], [], "(thread, moment_number) IN (SELECT thread, moment_number FROM judged)")

    def _load_chunk(self, queries: Sequence[Query], for_calls: list[str], for_moments: list[str], moments: str) -> None:
        of_calls = {name for each in queries for name in each.columns}
        of_moments = {name for each in queries if each.reads_moment for name in each.columns}
        stored = relations.moment_columns(of_moments - {*relations.LOOKED_UP_TYPES})
        self.connection.execute(
            sql_with(
                "engine/chunk",
                call_columns=", ".join([*relations.call_columns(of_calls), *for_calls]),
                moment_columns=", ".join(dict.fromkeys([*stored, "situation", *for_moments])),
                moments=moments,
            )
        )

    def learn(self, memory: Memory, session_ids: str) -> list[dict[str, object]]:
        """A memory's rows for some sessions, with `content` as JSON text."""
        with self.limited() as connection:
            return tables.fetch(connection, self._learning(memory, session_ids))

    def recall(self, memories: Iterable[Memory]) -> None:
        """Fill in what each session of the chunk could recall."""
        for memory in memories:
            if memory in self._recalled:
                continue
            table = f"learnt_{memory.digest}"
            self.connection.execute(f"""
                CREATE OR REPLACE TABLE sessions_recalling AS
                SELECT {", ".join(RECALLING_TYPES)}
                FROM (SELECT DISTINCT session_id, project, recaller FROM moments)
                JOIN (SELECT session_id, started_at FROM store.sessions) USING (session_id)
            """)
            self._gather(memory, table)
            recalled = self.compile_memory(memory).recall_sql(f"FROM {table}", "FROM sessions_recalling")
            with self.limited() as connection:
                connection.execute(f"CREATE OR REPLACE TABLE {recalled_table(memory)} AS {recalled}")
            self._recalled.add(memory)

    def _gather(self, memory: Memory, table: str) -> None:
        """What is stored, and what is not: a memory can be tried on projects that do not have its file."""
        in_projects = "project IN (SELECT project FROM sessions_recalling)"
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE {table} AS
            SELECT {", ".join(LEARNT_TYPES)} FROM store.memories WHERE digest = '{memory.digest}' AND {in_projects}
        """)
        unread = f"""
            SELECT session_id FROM store.sessions
            WHERE calls > 0 AND {in_projects} AND session_id NOT IN (SELECT session_id FROM {table})"""
        if self.connection.execute(f"{unread} LIMIT 1").fetchall():
            with self.limited() as connection:
                connection.execute(f"INSERT INTO {table} {self._learning(memory, unread)}")

    def _learning(self, memory: Memory, session_ids: str) -> str:
        return self.compile_memory(memory).learn_sql(f"(FROM store.tool_calls WHERE session_id IN ({session_ids}))")

    def find(self, pattern: Compiled, due: str, part: str, occasion: str, most: int | None) -> None:
        """Add to `hits` those at the chunk's moments that meet a condition: the first `most` of each occasion.

        Where only the first is wanted, the later moments of an occasion are tried only if the earlier ones had none.
        """
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE candidates AS
            SELECT *, row_number() OVER (PARTITION BY _occasion ORDER BY _moment) AS _rank
            FROM (
                SELECT {relations.ANCHOR_COLUMNS}, session_id AS _session, hash(thread, {occasion}) AS _occasion
                FROM moments WHERE {due}
            )
        """)
        given = [*_narrowed(pattern.find), *recalled_ctes(pattern.memories)]
        limit = f"QUALIFY row_number() OVER (PARTITION BY _occasion ORDER BY _moment) <= {most}" if most else ""
        [rows] = tables.fetch_column(self.connection, f"SELECT sum(least(_call, {pattern.find.back})) FROM candidates")
        is_in_rounds = most == 1 and (rows or 0) > ROWS_PER_QUERY
        for first, last in pairwise(_ROUNDS if is_in_rounds else (0, _ROUNDS[-1])):
            moments = f"""
                FROM candidates WHERE _rank > {first} AND _rank <= {last} AND _occasion NOT IN (
                    SELECT _occasion FROM candidates
                    SEMI JOIN hits ON part = '{part}' AND thread = _thread AND moment_number = _moment
                )"""
            for batch in self._batches(moments, f"least(_call, {pattern.find.back})"):
                with self.limited() as connection:
                    connection.execute(f"""
                        INSERT INTO hits
                        WITH {", ".join(given)}
                        SELECT _session, '{part}', _thread, _moment, hit.*
                        FROM ({batch}) AS _here, LATERAL ({pattern.hit_sql("")}) AS hit
                        {limit}
                    """)

    def followed(self, follow: Query, findings: str, hit_type: str) -> list[tuple[int, bool | None]]:
        """True if the follow query finds a row, false once it has seen all that it looks at, else unknown."""
        verdict = f"""
            SELECT _id, CASE
                WHEN EXISTS ({after_hit(follow)}) THEN true
                WHEN (_thread, _call + {follow.ahead}) IN (SELECT thread, sequence_number FROM tool_calls) THEN false
            END"""
        return self._at_findings(follow, findings, hit_type, verdict, "")

    def savings(self, saves: Query, findings: str, hit_type: str) -> list[tuple[int, int, str]]:
        columns = "SELECT _id, saved.sequence_number::BIGINT, lower(saved.saving::VARCHAR)"
        return self._at_findings(saves, findings, hit_type, columns, f", LATERAL ({after_hit(saves)}) AS saved")

    def _at_findings(self, asked: Query, findings: str, hit_type: str, select: str, join: str) -> list[Any]:
        """`findings` is a query with an id, thread, moment_number and hit for each."""
        moments = f"""
            SELECT {relations.ANCHOR_COLUMNS}, id AS _id, hit
            FROM moments JOIN (SELECT id, thread, moment_number, hit FROM ({findings})) USING (thread, moment_number)"""
        rows = []
        for batch in self._batches(moments, f"least(_call, {asked.back}) + {min(asked.ahead, 300)}"):
            with self.limited() as connection:
                rows += connection.execute(f"""
                    WITH {", ".join(_narrowed(asked))}
                    {select} FROM (SELECT * REPLACE (hit::JSON::{hit_type} AS hit) FROM ({batch})) AS _here {join}
                """).fetchall()
        return rows

    def _batches(self, moments: str, rows_each: str) -> list[str]:
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE due AS
            SELECT *, sum({rows_each} + 1) OVER (ROWS UNBOUNDED PRECEDING) // {ROWS_PER_QUERY} AS _batch
            FROM ({moments})
        """)
        numbers = tables.fetch_column(self.connection, "SELECT DISTINCT _batch FROM due ORDER BY ALL")
        return [f"FROM due WHERE _batch = {number}" for number in numbers]


def _narrowed(asked: Query) -> list[str]:
    looked_up = "LEFT JOIN memory.situations USING (situation)" if asked.columns & {*relations.LOOKED_UP_TYPES} else ""
    columns = ", ".join(relations.call_columns(asked.columns))
    return [
        f"tool_calls AS NOT MATERIALIZED (SELECT {columns} FROM memory.tool_calls)",
        f"all_moments AS NOT MATERIALIZED (FROM memory.moments {looked_up})",
    ]
