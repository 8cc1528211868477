"""Makes the store in KIBITZER_HOME some times larger."""

import sys

from kibitzer import tables
from kibitzer.derive.rows import thread_key
from kibitzer.home import Home
from kibitzer.store import database
from kibitzer.store.derive import renew_history, touch

IDS = ("session_id", "event_id", "turn_id")
TIMES = ("received_at", "called_at", "started_at", "ended_at", "responded_at")


def multiply(times: int) -> None:
    home = Home.locate()
    for copy in range(1, times):
        with database.writing(home) as store:
            originals = tables.fetch_column(store, "SELECT session_id FROM sessions WHERE session_id NOT LIKE '%~%'")
            keys = [{"old": thread_key(each, None), "new": thread_key(f"{each}~{copy}", None)} for each in originals]
            store.execute("CREATE TEMP TABLE keys (old BIGINT, new BIGINT)")
            tables.insert(store, "keys", keys)
            for table in ("hook_events", "tool_calls", "sessions", "model_turns"):
                changed = {name: f"{name} || '~{copy}'" for name in IDS}
                changed |= {name: f"{name} - INTERVAL {copy * 83} HOUR" for name in TIMES}
                changed["thread"] = "(SELECT new FROM keys WHERE old = thread)"
                columns = ", ".join(changed.get(name, f'"{name}"') for name in tables.column_types(store, table))
                order = "ORDER BY rowid"
                store.execute(
                    f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE session_id NOT LIKE '%~%' {order}"
                )
            if copy == times - 1:
                touch(store, tables.fetch_column(store, "SELECT session_id FROM sessions"))
                renew_history(home, store)


if __name__ == "__main__":
    multiply(int(sys.argv[1]))
