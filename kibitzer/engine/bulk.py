"""A pattern at many moments at once. A CTE shadows `anchor` inside a lateral join, and DuckDB makes one query of it."""

from collections.abc import Mapping

import msgspec

from kibitzer import tables
from kibitzer.engine import query
from kibitzer.engine.calls import call_types
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Hit, Sandbox, first_row
from kibitzer.engine.watchdog import OnStuck
from kibitzer.tables import Connection

# Moments times window size. It bounds memory, whatever the length of a session.
ROWS_PER_QUERY = 500_000

# The outer columns have odd names, so that no pattern reaches one by mistake.
_AT_THE_MOMENT = """
    anchor AS NOT MATERIALIZED (
        SELECT m._thread AS thread, m._call AS sequence_number, m._turn AS turn_number, m._prompt AS prompt_number
    ),
    moment AS NOT MATERIALIZED (FROM recent_tool_calls(1))"""
MOMENT_COLUMNS = "thread AS _thread, sequence_number AS _call, turn_number AS _turn, prompt_number AS _prompt"

Place = tuple[int, int]  # thread and sequence number


def bulk_connection() -> Connection:
    return tables.connect(memory_limit="700MB", preserve_insertion_order="false")


class BulkSandbox(Sandbox):
    """Its `tool_calls` holds whole threads, and perhaps only some columns."""

    def __init__(self, on_stuck: OnStuck, connection: Connection | None = None, seconds: float = 10) -> None:
        super().__init__(connection or bulk_connection(), ["windows"])
        self._on_stuck = on_stuck
        self._seconds = seconds

    def find(self, pattern: Query, moments: str, per_thread: int) -> dict[Place, Hit]:
        """The first hits of each thread, at the moments that a query selects with `MOMENT_COLUMNS`."""
        self.connection.execute(f"CREATE OR REPLACE TABLE due AS {moments}")
        [count] = tables.fetch_column(self.connection, "SELECT count(*) FROM due")
        step = max(ROWS_PER_QUERY // pattern.back, 1)
        hits: dict[Place, Hit] = {}
        for start in range(0, count, step):
            with self.guarded(self._seconds, self._on_stuck) as connection:
                found = connection.execute(f"""
                    WITH {_narrowed(pattern)}
                    SELECT m._thread, m._call, to_json(hit), typeof(hit)
                    FROM (FROM due WHERE rowid >= {start} AND rowid < {start + step}) AS m,
                        LATERAL (WITH {_AT_THE_MOMENT} {first_row(pattern)}) AS hit
                    QUALIFY row_number() OVER (PARTITION BY m._thread ORDER BY m._call) <= {per_thread}
                """).fetchall()
            hits |= {(thread, call): Hit(*hit) for thread, call, *hit in found}
        return hits

    def followed(self, follow: Query, hits: Mapping[Place, Hit]) -> dict[Place, bool | None]:
        """True if the follow query finds a row, false once it has seen all that it looks at, else unknown."""
        given = [{"thread": thread, "sequence_number": call, "hit": hit.json} for (thread, call), hit in hits.items()]
        types = {"thread": "BIGINT", "sequence_number": "BIGINT", "hit": "VARCHAR"}
        hit_type = next(iter(hits.values())).type
        with self.guarded(self._seconds, self._on_stuck) as connection:
            verdicts = connection.execute(
                f"""
                WITH {_narrowed(follow)},
                m AS (
                    SELECT {MOMENT_COLUMNS}, hit::JSON::{hit_type} AS hit
                    FROM ({tables.from_json("$1", types)}) JOIN tool_calls USING (thread, sequence_number)
                )
                SELECT _thread, _call, CASE
                    WHEN EXISTS (
                        WITH {_AT_THE_MOMENT}, hit AS NOT MATERIALIZED (SELECT unnest(m.hit)) FROM (\n{follow.text}\n)
                    ) THEN true
                    WHEN (_thread, _call + {follow.ahead}) IN (SELECT thread, sequence_number FROM tool_calls)
                        THEN false
                END
                FROM m
                """,
                [msgspec.json.encode(given).decode()],
            ).fetchall()
        return {(thread, call): verdict for thread, call, verdict in verdicts}

    def compile_follow(self, text: str) -> Query:
        return query.compile_query(self.connection, text, {}, is_follow=True)

    def hit_columns(self, pattern: Query) -> dict[str, str]:
        tables.create(self.connection, "tool_calls", call_types())
        with self.guarded(self._seconds, self._on_stuck) as connection:
            given = f"{_narrowed(pattern)}, moment AS (FROM recent_tool_calls(1))"
            return tables.column_types(connection, f"(WITH {given} {first_row(pattern)})")


def _narrowed(pattern: Query) -> str:
    return f"tool_calls AS NOT MATERIALIZED (SELECT {', '.join(pattern.columns)} FROM memory.tool_calls)"
