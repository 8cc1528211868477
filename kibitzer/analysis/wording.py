"""Figures as people read them, the same in a terminal and on a page."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any


def dollars(amount: float) -> str:
    size = abs(amount)
    if 0 < size < 0.005:
        return "<$0.01"
    return "-" * (amount < 0) + (f"${size:,.2f}" if size < 100 else f"${size:,.0f}")


def percent(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def hours(number: float) -> str:
    return f"{number:,.1f} h" if number >= 1 else f"{60 * number:.0f} min"


def local(time: datetime, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone().strftime(form)


def rate_and_interval(row: Mapping[str, Any], side: str) -> str | None:
    """From the columns of follow_rates() that start with `side`."""
    rate, low, high = (row[f"{side}_{part}"] for part in ("rate", "low", "high"))
    return None if rate is None else f"{rate:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def lift(row: Mapping[str, Any]) -> str:
    return "{:+.0f} ({:+.0f} to {:+.0f})".format(*(100 * row[name] for name in ("lift", "lift_low", "lift_high")))


def saved(row: Mapping[str, Any], unit: str) -> str | None:
    """The turns or dollars of the savings report, with their interval."""
    amounts = [row[f"{unit}_saved{end}"] for end in ("", "_low", "_high")]
    shown = dollars if unit == "dollars" else lambda turns: f"{round(turns):,}"
    return None if None in amounts else "{} ({} to {})".format(*map(shown, amounts))
