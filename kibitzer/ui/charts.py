"""Axes for the bar charts."""

import math
from datetime import timedelta
from typing import Any

_MAX_WEEKS = 78


def ticks(largest: float, whole: bool = False) -> list[float]:
    """Round values from zero to at least `largest`, three to five of them."""
    rough = max((largest or 1) / 4, 1 if whole else 0)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
    return [round(step * number, 10) for number in range(max(math.ceil(largest / step), 2) + 1)]


def every_week(weeks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The latest weeks. A quiet one keeps its place on the axis."""
    known = {row["week"]: row for row in weeks}
    span = min((weeks[-1]["week"] - weeks[0]["week"]).days // 7 + 1, _MAX_WEEKS) if weeks else 0
    days = [weeks[-1]["week"] - timedelta(weeks=back) for back in reversed(range(span))]
    return [known.get(day) or dict.fromkeys(weeks[0], 0) | {"week": day} for day in days]
