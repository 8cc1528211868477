"""A file's query at many moments. A CTE shadows `anchor` inside a lateral join, and DuckDB makes one query of it."""

from itertools import pairwise
from typing import Any

from kibitzer import tables
from kibitzer.engine import relations
from kibitzer.engine.memory import LEARNT_TYPES, RECALLING_TYPES, CompiledMemory
from kibitzer.engine.query import Query
from kibitzer.engine.sandbox import Compiled, after_hit, recalled_ctes, recalled_table
from kibitzer.engine.workers import Worker

# Moments times window size. It bounds memory, whatever the length of a session.
ROWS_PER_QUERY = 250_000
_ROUNDS = (0, 6, 16, 48, 10**9)


def learning_sql(memory: CompiledMemory, session_ids: str) -> str:
    """A memory's rows for some stored sessions."""
    rows = f"SELECT rowid FROM store.tool_calls WHERE session_id IN ({session_ids})"
    return memory.learn_sql(f"(FROM store.tool_calls WHERE rowid IN ({rows}))")


def recall(memory: CompiledMemory, worker: Worker) -> None:
    """Fill in what each session of the chunk could recall."""
    in_projects = "project IN (SELECT project FROM sessions_recalling)"
    worker.connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE sessions_recalling AS
        SELECT {", ".join(RECALLING_TYPES)}
        FROM (SELECT DISTINCT session_id, project, recaller FROM moments)
        JOIN (SELECT session_id, started_at FROM store.sessions) USING (session_id);

        CREATE OR REPLACE TEMP TABLE gathered AS
        SELECT {", ".join(LEARNT_TYPES)} FROM store.memories WHERE digest = '{memory.file.digest}' AND {in_projects}
    """)
    # A memory can be tried on projects that do not have its file.
    unread = f"""
        SELECT session_id FROM store.sessions
        WHERE calls > 0 AND {in_projects} AND session_id NOT IN (SELECT session_id FROM gathered)"""
    if worker.connection.execute(f"{unread} LIMIT 1").fetchall():
        with worker.limited() as connection:
            connection.execute(f"INSERT INTO gathered {learning_sql(memory, unread)}")
    recalled = memory.recall_sql("FROM gathered", "FROM sessions_recalling")
    with worker.limited() as connection:
        connection.execute(f"CREATE OR REPLACE TABLE {recalled_table(memory.file)} AS {recalled}")


def find(pattern: Compiled, due: str, part: str, occasion: str, most: int | None, worker: Worker) -> None:
    """Add to `hits` those at the chunk's moments that meet a condition: the first `most` of each occasion.

    Where only the first is wanted, the later moments of an occasion are tried only if the earlier ones had none.
    """
    rows_each = f"least(_call, {pattern.find.back})"
    moments = f"""
        SELECT {relations.ANCHOR_COLUMNS}, session_id AS _session, hash(thread, {occasion}) AS _occasion
        FROM moments WHERE {due}"""
    batches = _batches(worker, moments, rows_each)
    if not batches:
        return
    worker.connection.execute(
        "CREATE OR REPLACE TEMP TABLE found AS SELECT *, 0::UBIGINT AS occasion FROM hits LIMIT 0"
    )
    if most != 1 or len(batches) == 1:
        _try(pattern, part, most, batches, worker)
    else:
        worker.connection.execute("""
            CREATE OR REPLACE TEMP TABLE ranked AS
            SELECT * EXCLUDE (_batch), row_number() OVER (PARTITION BY _occasion ORDER BY _moment) AS _rank FROM due
        """)
        for first, last in pairwise(_ROUNDS):
            untried = f"""
                FROM ranked ANTI JOIN found ON _occasion = occasion WHERE _rank > {first} AND _rank <= {last}"""
            _try(pattern, part, most, _batches(worker, untried, rows_each), worker)
    worker.connection.execute("INSERT INTO hits SELECT * EXCLUDE (occasion) FROM found")


def _try(pattern: Compiled, part: str, most: int | None, batches: list[str], worker: Worker) -> None:
    given = [*_narrowed(pattern.find), *recalled_ctes(pattern.memories)]
    limit = f"QUALIFY row_number() OVER (PARTITION BY _occasion ORDER BY _moment) <= {most}" if most else ""
    for batch in batches:
        with worker.limited() as connection:
            connection.execute(f"""
                INSERT INTO found
                WITH {", ".join(given)}
                SELECT _session, '{part}', _thread, _moment, hit.*, _occasion
                FROM ({batch}) AS _here, LATERAL ({pattern.hit_sql("")}) AS hit
                {limit}
            """)


def followed(follow: Query, findings: str, hit_type: str, worker: Worker) -> list[tuple[int, bool | None]]:
    """True if the follow query finds a row, false once it has seen all that it looks at, else unknown."""
    verdict = f"""
        SELECT _id, CASE
            WHEN EXISTS ({after_hit(follow)}) THEN true
            WHEN (_thread, _call + {follow.ahead}) IN (SELECT thread, sequence_number FROM tool_calls) THEN false
        END"""
    return _at_findings(follow, findings, hit_type, verdict, "", worker)


def savings(saves: Query, findings: str, hit_type: str, worker: Worker) -> list[tuple[int, int, str]]:
    columns = "SELECT _id, saved.sequence_number::BIGINT, lower(saved.saving::VARCHAR)"
    return _at_findings(saves, findings, hit_type, columns, f", LATERAL ({after_hit(saves)}) AS saved", worker)


def _at_findings(asked: Query, findings: str, hit_type: str, select: str, join: str, worker: Worker) -> list[Any]:
    """`findings` is a query with an id, thread, moment_number and hit for each."""
    moments = f"""
        SELECT {relations.ANCHOR_COLUMNS}, id AS _id, hit
        FROM moments JOIN (SELECT id, thread, moment_number, hit FROM ({findings})) USING (thread, moment_number)"""
    rows = []
    for batch in _batches(worker, moments, f"least(_call, {asked.back}) + {min(asked.ahead, 300)}"):
        with worker.limited() as connection:
            rows += connection.execute(f"""
                WITH {", ".join(_narrowed(asked))}
                {select} FROM (SELECT * REPLACE (hit::JSON::{hit_type} AS hit) FROM ({batch})) AS _here {join}
            """).fetchall()
    return rows


def _batches(worker: Worker, moments: str, rows_each: str) -> list[str]:
    """Puts some moments in `due`, and gives a query for each part of them."""
    numbers = tables.fetch_column(
        worker.connection,
        f"""
        CREATE OR REPLACE TEMP TABLE due AS
        SELECT *, sum({rows_each} + 1) OVER (ROWS UNBOUNDED PRECEDING) // {ROWS_PER_QUERY} AS _batch FROM ({moments});
        SELECT DISTINCT _batch FROM due ORDER BY ALL""",
    )
    return [f"FROM due WHERE _batch = {number}" for number in numbers]


def _narrowed(asked: Query) -> list[str]:
    looked_up = "LEFT JOIN memory.situations USING (situation)" if asked.columns & {*relations.LOOKED_UP_TYPES} else ""
    columns = ", ".join(relations.call_columns(asked.columns))
    return [
        f"tool_calls AS NOT MATERIALIZED (SELECT {columns} FROM memory.tool_calls)",
        f"all_moments AS NOT MATERIALIZED (FROM memory.moments {looked_up})",
    ]
