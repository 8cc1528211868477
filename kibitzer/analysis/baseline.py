"""Base rates: a backtest of the uncoached sessions, kept in the store and renewed only where it is stale."""

from collections.abc import Callable

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine.setup import frozen_setups
from kibitzer.home import Home
from kibitzer.store import database
from kibitzer.store.database import StoreLocked
from kibitzer.store.sync import Notify, current_store


def renew_baseline(home: Home, progress: Callable[[int, int], None], notify: Notify) -> None:
    setup_for = frozen_setups(home)
    with current_store(home, notify) as store:
        stale = [
            {"session_id": session_id, "setup": current, "calls": calls}
            for project, root, stored, sessions in store.execute(sql("store/uncoached_sessions")).fetchall()
            if stored != (current := setup_for(project, root).digest)
            for session_id, calls in sessions
        ]
    if not stale:
        return
    from kibitzer.analysis.backtest import Backtest  # most reports find nothing stale, and need no templates

    with Backtest(
        home, f"session_id IN (SELECT unnest({tables.literal([row['session_id'] for row in stale])}))"
    ) as backtest:
        findings = [finding for finding in backtest.run(setup_for, progress) if not finding["trial"]]
        for fault in backtest.faults.values():
            notify(f"Skipped {fault}")
    try:
        with database.writing(home) as store:
            store.execute("CREATE TEMP TABLE renewed (session_id VARCHAR, setup VARCHAR, calls BIGINT)")
            store.execute("CREATE TEMP TABLE found AS FROM baseline_findings LIMIT 0")
            tables.insert(store, "renewed", stale)
            tables.insert(store, "found", findings)
            versions = {
                (pattern.id, pattern.version)
                for project, root in store.execute("SELECT DISTINCT project, root FROM sessions").fetchall()
                for pattern in setup_for(project, root).patterns.values()
            }
            store.execute("CREATE TEMP TABLE versions (suggestion_type VARCHAR, pattern_version BIGINT)")
            tables.insert(
                store,
                "versions",
                [{"suggestion_type": name, "pattern_version": number} for name, number in versions],
            )
            store.execute(sql("store/replace_baseline"))
    except StoreLocked as error:
        notify(f"Base rates leave out {len(stale):,} sessions for now: {error}")
