"""The sandbox for stored history, which it holds one chunk of sessions at a time."""

from collections.abc import Iterator, Sequence

from kibitzer import tables
from kibitzer.bundle import sql_with
from kibitzer.engine import relations
from kibitzer.engine.due import as_bits
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Sandbox
from kibitzer.engine.workers import CORES, Workers
from kibitzer.tables import Connection

# Every query is planned again for each chunk, so chunks are as large as memory allows: this leaves room for calls
# of twice the usual size.
_BYTES_PER_CHUNK = 180_000_000
_LONG_COLUMNS = ("arguments", "steps", "command", "bare_command", "output", "added_text", "removed_text", "prompt")


def bulk_connection() -> Connection:
    return tables.connect(
        memory_limit="450MB",
        threads=str(CORES),
        allocator_bulk_deallocation_flush_threshold="16MB",
        preserve_insertion_order="false",
    )


def calls_per_chunk(queries: Sequence[Query]) -> int:
    """From what a real call and its moment take in memory, with the columns that these queries name."""
    named = {name for each in queries for name in each.columns}
    return _BYTES_PER_CHUNK // (400 + sum(120 if name in _LONG_COLUMNS else 15 for name in named))


class BulkSandbox(Sandbox):
    """Its connection has the store attached as `store`. Its own `tool_calls` and `moments` hold one chunk."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.workers = Workers(connection)
        connection.execute(sql_with("engine/situations", price=relations.LOOKED_UP_TYPES["price"]))

    def close(self) -> None:
        self.workers.close()
        super().close()

    def chunks(self, session_ids: str, calls: int) -> Iterator[tuple[int, int]]:
        """Puts about so many calls' worth of a query's sessions in `chunk`, and yields how far that is, of how many."""
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE chunked AS
            SELECT session_id, (sum(calls) OVER (ORDER BY rowid) - calls) // {calls} AS number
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
