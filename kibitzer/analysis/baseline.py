"""Base rates: a backtest of the uncoached sessions, kept in the store and renewed only where it is stale."""

from collections.abc import Callable

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine.setup import frozen_setups
from kibitzer.home import Home
from kibitzer.store import database
from kibitzer.store.database import StoreLocked
from kibitzer.store.sync import Notify, current_store
from kibitzer.tables import Connection


def is_stale(home: Home, store: Connection) -> bool:
    setup_for = frozen_setups(home)
    groups = store.execute(f"SELECT project, root, setup FROM ({sql('store/uncoached_sessions')})").fetchall()
    return any(stored != setup_for(project, root).digest for project, root, stored in groups)


def renew_baseline(home: Home, progress: Callable[[int, int], None], notify: Notify) -> None:
    setup_for = frozen_setups(home)
    with current_store(home, notify) as store:
        groups = store.execute(sql("store/uncoached_sessions")).fetchall()
    stale = {
        session_id: {"setup": current, "ended_at": ended_at}
        for project, root, stored, sessions in groups
        if stored != (current := setup_for(project, root).digest)
        for session_id, ended_at in sessions
    }
    if not stale:
        return
    from kibitzer.analysis.backtest import open_backtest  # most reports find nothing stale, and need no templates

    with open_backtest(home, f"session_id IN (SELECT unnest({tables.literal(list(stale))}))") as backtest:
        backtest.plan(setup_for)
        backtest.connection.execute(sql("engine/skip_known_hits"))
        backtest.find(progress)
        new_hits = tables.fetch(backtest.connection, "FROM hits")
        backtest.connection.execute(sql("engine/add_known_hits"))
        findings = [finding for finding in backtest.findings() if not finding["trial"]]
        renewed = [row | stale[row["session_id"]] for row in tables.fetch(backtest.connection, "FROM renewed")]
    for fault in backtest.faults.values():
        notify(f"Skipped {fault}")
    versions = {
        (each.id, each.version) for project, root, *_ in groups for each in setup_for(project, root).patterns.values()
    }
    given = {
        "renewed": renewed,
        "found": findings,
        "new_hits": new_hits,
        "versions": [{"suggestion_type": name, "pattern_version": number} for name, number in versions],
    }
    try:
        with database.writing(home) as store:
            store.execute(sql("store/baseline_inputs"))
            for table, rows in given.items():
                tables.insert(store, table, rows)
            store.execute(sql("store/replace_baseline"))
    except StoreLocked as error:
        notify(f"Base rates leave out {len(stale):,} sessions for now: {error}")
