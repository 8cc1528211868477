"""The reports as one page. It has no script and loads nothing, so it works offline and session text cannot run."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2

from kibitzer.analysis.context import calls_around
from kibitzer.analysis.queries import QueryRunner
from kibitzer.analysis.reports import built_in
from kibitzer.bundle import sql

_REPORTS = (
    "overview",
    "follow_rates",
    "weeks",
    "errors",
    "suggestions",
    "habits",
    "knowledge_map",
    "lessons",
)
_CALLS_EITHER_SIDE = 5
_MAX_WEEKS = 78
SIGNATURE = b"<title>Kibitzer"


def render_page(runner: QueryRunner, about: str) -> str:
    queries = {name: built_in(name).text for name in _REPORTS}
    data = {name: list(runner.run(query).rows) for name, query in queries.items()}
    queries["follow_rates"] += "\n" + sql("macros/reports")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= {
        "count": lambda number: f"{number or 0:,}",
        "percent": lambda share: f"{100 * share:.0f}%",
        "points": lambda share: f"{100 * share:+.0f}".replace("-", "\u2212"),
        "folder_name": lambda path: (path or "unknown").rpartition("/")[2],
    }
    around = calls_around(runner.connection, data["suggestions"], _CALLS_EITHER_SIDE)
    data["weeks"] = _without_gaps(data["weeks"])
    return environment.get_template("report.html").render(**data, around=around, queries=queries, about=about)


def _without_gaps(weeks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A quiet week keeps its place on the axis."""
    known = {row["week"]: row for row in weeks}
    span = min((weeks[-1]["week"] - weeks[0]["week"]).days // 7 + 1, _MAX_WEEKS) if weeks else 0
    days = [weeks[-1]["week"] - timedelta(weeks=back) for back in reversed(range(span))]
    return [known.get(day) or dict.fromkeys(weeks[0], 0) | {"week": day} for day in days]
