"""Grows the store in KIBITZER_HOME to some number of calls, with copies of its sessions under new ids and dates."""

import sys

from kibitzer import tables
from kibitzer.derive.rows import thread_key
from kibitzer.home import Home
from kibitzer.store import database
from kibitzer.store.sync import bring_up_to_date

TABLES = ("hook_events", "tool_calls", "moments", "prompts", "sessions", "model_turns")
IDS = ("session_id", "event_id", "turn_id")
TIMES = ("received_at", "called_at", "happened_at", "prompted_at", "started_at", "ended_at", "responded_at")


def _copy(home: Home, number: int, wanted: int) -> int:
    """Returns how many calls the store then holds."""
    with database.writing(home) as store:
        store.execute(f"""
            CREATE TEMP TABLE originals AS
            SELECT session_id FROM sessions WHERE session_id NOT LIKE '%~%'
            QUALIFY sum(calls) OVER (ORDER BY session_id) - calls < {wanted} - (SELECT sum(calls) FROM sessions);
            CREATE TEMP TABLE keys (old BIGINT, new BIGINT)
        """)
        threads = "SELECT session_id, agent_id FROM moments UNION SELECT session_id, agent_id FROM tool_calls"
        keys = [
            {"old": thread_key(session, agent), "new": thread_key(f"{session}~{number}", agent)}
            for session, agent in store.execute(f"FROM ({threads}) SEMI JOIN originals USING (session_id)").fetchall()
        ]
        tables.insert(store, "keys", keys)
        changed = {name: f"{name} || '~{number}'" for name in IDS}
        changed |= {name: f"{name} - INTERVAL {number * 83} HOUR" for name in TIMES}
        changed |= {"thread": "(SELECT new FROM keys WHERE old = thread)", "memories": "NULL"}
        for table in TABLES:
            columns = ", ".join(changed.get(name, f'"{name}"') for name in tables.column_types(store, table))
            store.execute(f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE session_id IN (FROM originals)")
        return int(tables.fetch_column(store, "SELECT count(*) FROM tool_calls")[0])


if __name__ == "__main__":
    home, wanted, copies = Home.locate(), int(sys.argv[1]), 1
    while _copy(home, copies, wanted) < wanted:
        copies += 1
    bring_up_to_date(home)
