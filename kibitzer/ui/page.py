"""A page of reports. The site and the offline file share its templates, which ask for the reports that they show."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jinja2

from kibitzer.analysis import wording
from kibitzer.analysis.audit import Audit, run_audit
from kibitzer.analysis.context import calls_around
from kibitzer.analysis.queries import QueryRunner, with_variables
from kibitzer.analysis.reports import Report, built_in
from kibitzer.engine.pattern import Pattern
from kibitzer.engine.setup import Setup, frozen_setups
from kibitzer.sources.workspace.project import Place, current_place
from kibitzer.store import live_sessions
from kibitzer.tables import fetch_column
from kibitzer.ui import charts, text
from kibitzer.ui.address import Address
from kibitzer.ui.background import Background

SIGNATURE = b"<title>Kibitzer"
TEMPLATES = Path(__file__).parent / "templates"
_CALLS_EITHER_SIDE = 5
_MOST_CALLS_TO_AUDIT_AT_ONCE = 25_000
_RUNNING_SECONDS = 1800

Row = dict[str, Any]


@dataclass
class Table:
    sql: str
    columns: list[str]
    rows: list[Row]


class Page:
    def __init__(
        self, runner: QueryRunner, address: Address | None = None, background: Background | None = None
    ) -> None:
        """With no address, it is the offline file: it has no links, forms or script."""
        self.address = address
        self.variables = runner.variables | (address.variables() if address else {})
        self._runner = runner
        self._background = background

    def render(self, view: str, **context: object) -> str:
        parts = _environment().get_template("parts.html").make_module({"page": self})
        return _environment().get_template(f"views/{view}.html").render(page=self, ui=parts, **context)

    def report(self, name: str, **variables: object) -> Table:
        return self.query(built_in(name).text, **variables)

    def query(self, sql: str, **variables: object) -> Table:
        """It runs the very text that the page shows, with nothing left set by an earlier query."""
        self._runner.set_variables(self.variables | variables)
        shown = self.with_filters(sql, **variables)
        result = self._runner.run(shown)
        return Table(shown, result.columns, list(result.rows))

    def with_filters(self, sql: str, **variables: object) -> str:
        return with_variables(sql, self.variables | variables)

    @cached_property
    def audit(self) -> Audit | None:
        """None while the site's first one is being made."""
        self._runner.set_variables(self.variables)
        [calls] = fetch_column(self._runner.connection, "SELECT count(*) FROM tool_calls")
        if self._background and calls > _MOST_CALLS_TO_AUDIT_AT_ONCE:
            return self._background.audit(self._runner)
        return run_audit(self._runner)

    @property
    def is_auditing(self) -> bool:
        return bool(self._background and self._background.is_auditing)

    def calls_around(self, suggestions: list[Row]) -> list[list[Row]]:
        return calls_around(self._runner.connection, suggestions, _CALLS_EITHER_SIDE, width=None)

    @cached_property
    def project_names(self) -> dict[str, str]:
        return self._runner.project_names()

    def project_name(self, project: str | None) -> str:
        return self.project_names.get(project, project) if project else "no project"

    @cached_property
    def has_history(self) -> bool:
        return bool(self._runner.connection.execute("SELECT 1 FROM sessions LIMIT 1").fetchall())

    @cached_property
    def has_sessions(self) -> bool:
        """Under the filters."""
        return bool(self.query("SELECT 1 FROM sessions_in_scope() LIMIT 1").rows)

    def pattern(self, name: str) -> tuple[Pattern, Setup] | None:
        found = where_in_force(self._runner, name)
        return (found[1].patterns[name], found[1]) if found else None

    def is_running(self, session: Row) -> bool:
        """A client that is killed never says that it has ended."""
        idle = datetime.now(UTC) - session["ended_at"].replace(tzinfo=UTC)
        return idle.total_seconds() < _RUNNING_SECONDS and session["session_id"] in self._unended

    @cached_property
    def _unended(self) -> set[str]:
        return {entry.session_id for entry in live_sessions.entries(self._runner.home) if not entry.ended_at}


def where_in_force(runner: QueryRunner, name: str) -> tuple[Place, Setup] | None:
    """Of a pattern: here, or else in a project where it has spoken."""
    if name in runner.setup.patterns:
        return current_place(), runner.setup
    spoken = "SELECT DISTINCT project FROM (FROM findings UNION ALL BY NAME FROM baseline_findings)"
    rows = runner.connection.execute(f"{spoken} WHERE suggestion_type = ? AND project IS NOT NULL", [name]).fetchall()
    setup_for = frozen_setups(runner.home)
    places = (Place(project, project) for (project,) in sorted(rows))
    return next(((place, setup_for(*place)) for place in places if name in setup_for(*place).patterns), None)


def offline_page(runner: QueryRunner, report: Report | None, exports: int) -> str:
    """Every report, or the one that was named, or the session that was named."""
    name = report.path.stem if report else None
    is_built_in = bool(name and report == built_in(name))
    if (is_built_in and name in ("timeline", "steps", "context")) or (not report and runner.variables["session"]):
        return Page(runner).render("session", exports=exports)
    if not report:
        return Page(runner).render("everything", exports=exports)
    return Page(runner).render("report", exports=exports, report=report, section=name if is_built_in else None)


def error_page(address: Address, message: str) -> str:
    return _environment().get_template("views/error.html").render(page={"address": address}, message=message)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    filters = (
        *(wording.dollars, wording.percent, wording.lift, wording.rate_and_interval, wording.saved),
        *(text.quoted, text.advice, text.cell, text.count, text.short_count, text.duration),
        *(wording.local, wording.hours, charts.ticks, charts.every_week),
    )
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals["now"] = lambda: datetime.now(UTC)
    return environment
