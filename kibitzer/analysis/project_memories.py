"""`project_stumbles` and `project_habits`: what those memories would tell the next session of each project."""

from kibitzer.bundle import SQL
from kibitzer.engine.memory import LEARNT_TYPES, compile_memory
from kibitzer.engine.memory_file import read_memory
from kibitzer.engine.query import Compiler
from kibitzer.tables import Connection

_NEXT_SESSIONS = "SELECT DISTINCT hash(project) AS recaller, project, TIMESTAMP '9999-01-01' AS started_at FROM learnt"


def provide_project_memories(connection: Connection, query: str) -> None:
    """Make the views that a query names. They hold the history that is in scope."""
    for name in [name for name in ("stumbles", "habits") if f"project_{name}" in query.lower()]:
        file = read_memory(SQL / "memory" / f"{name}.sql", "built-in")
        learnt = f"""
            SELECT {", ".join(LEARNT_TYPES)} FROM memories
            WHERE digest = '{file.digest}' AND in_scope(project, learned_at)"""
        recalled = compile_memory(connection, Compiler(connection), file).recall_sql(learnt, _NEXT_SESSIONS)
        connection.execute(f"""
            CREATE TEMP VIEW IF NOT EXISTS project_{name} AS
            SELECT project, recalled.* EXCLUDE (_recaller)
            FROM ({recalled}) AS recalled
            JOIN (SELECT DISTINCT project FROM memories) ON _recaller = hash(project)""")
