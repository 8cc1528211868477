"""Keeping the table `prices`, and each response's `dollars`, up to date."""

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.engine.prices import Prices
from kibitzer.tables import Connection

# A live call may be known without its response, so the findings' models need prices too.
_UNLISTED = """
    SELECT model FROM model_turns WHERE model IS NOT NULL
    UNION SELECT model FROM findings WHERE model IS NOT NULL AND (follow_up ->> 'saves') IS NOT NULL
    EXCEPT SELECT model FROM prices"""


def is_outdated(store: Connection, prices: Prices) -> bool:
    return bool(store.execute("FROM prices WHERE source <> ? LIMIT 1", [prices.source]).fetchall())


def price_turns(store: Connection, prices: Prices) -> None:
    if is_outdated(store, prices):
        # What is at stake is in dollars too, so the findings are judged again.
        store.execute("""
            DELETE FROM prices; DELETE FROM baseline_sessions;
            UPDATE model_turns SET dollars = NULL; UPDATE sessions SET memories = NULL;
        """)
    tables.insert(store, "prices", list(prices.rows(tables.fetch_column(store, _UNLISTED))))
    store.execute(sql("store/price_turns"))
