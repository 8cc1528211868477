"""The audit: what was spent, and what the SQL files in `audit/` folders find was at stake."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import duckdb
import msgspec
from msgspec.structs import replace

from kibitzer import files, tables
from kibitzer.analysis.queries import WASTE_MACROS, QueryRunner
from kibitzer.analysis.sql_folders import files_by_name
from kibitzer.bundle import SQL, sql
from kibitzer.engine import query
from kibitzer.engine.header import MAX_SQL_BYTES
from kibitzer.engine.setup import put_aside, set_aside, sql_files
from kibitzer.engine.watchdog import Runaway, Watchdog, exit_with
from kibitzer.engine.workers import TIME_LIMIT_SECONDS
from kibitzer.errors import KibitzerError
from kibitzer.home import digest
from kibitzer.sources.hosts.facts import host_facts
from kibitzer.sources.outgoing import masked
from kibitzer.store.database import log_path

MAX_ROWS = 10_000
MAX_TEXT_CHARS = 2000
_GRACE_SECONDS = 1
_LEADING = 3
_WORTH_LEADING = 0.01
_REQUIRED = ("project", "dollars_at_stake", "fix")
_TEXTS = ("title", "example", "fix", "trade")
_AMOUNTS = ("dollars_at_stake", "tokens_at_stake", "hours_at_stake", "turns")
_MADE_ON_DEMAND = ("patterns", "project_stumbles", "project_habits")
_TABLE_MACROS = (*WASTE_MACROS, "scored_findings", "follow_rates")

Amount = Annotated[float, msgspec.Meta(ge=-1e18, le=1e18)]


class Spend(msgspec.Struct):
    """A row of sql/reports/spend.sql."""

    project: str | None
    project_name: str | None
    sessions: int
    dollars: float | None
    tokens: int
    hours: float | None
    unpriced_tokens: int
    unpriced_models: list[str]
    first_at: datetime
    last_at: datetime


class Finding(msgspec.Struct):
    """A row of an audit file, with its text masked. `finding`, `project_name`, `projects` and `share` are added."""

    finding: str
    project: str | None
    dollars_at_stake: Amount | None
    fix: str
    title: str | None = None
    project_name: str | None = None
    projects: int = 1
    host: str | None = None
    share: float | None = None
    tokens_at_stake: Amount | None = None
    hours_at_stake: Amount | None = None
    turns: Amount | None = None
    example: str | None = None
    session_id: str | None = None
    happened_at: datetime | None = None
    trade: str | None = None
    fix_is_sure: bool = True  # False if the fix may not reach the cause


@dataclass
class Audit:
    spend: list[Spend]
    rows: list[Finding] = field(default_factory=list)  # each with its share of its own project
    sql: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)

    @property
    def dollars(self) -> float:
        return sum(each.dollars or 0 for each in self.spend)

    @property
    def ranked(self) -> list[Finding]:
        """Rows with the same finding and fix as one, with the largest one's example, and its share of all spend.

        The largest come first, but the first few places are kept for those with a sure fix.
        """
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.finding, row.title, row.fix].append(row)
        added = (_added(group) for group in groups.values())
        ranked = sorted(
            (replace(each, share=_share(each, self.spend)) for each in added), key=lambda e: -(e.share or 0)
        )
        first = [each for each in ranked if each.fix_is_sure and (each.share or 0) >= _WORTH_LEADING][:_LEADING]
        return _told_apart(first + [each for each in ranked if each not in first])


def run_audit(runner: QueryRunner, only: str | None = None) -> Audit:
    """A file that fails is named in `broken`, and the others still run. An audit of the whole store is cached."""
    paths = files_by_name(runner.home, "audit")
    inputs = None if only else _inputs(runner, paths.values())
    if inputs is None:
        return _run(runner, {only: paths[only]} if only else paths)
    cache = runner.home.cache / "audit.json"
    label, _, content = (cache.read_bytes() if cache.exists() else b"").partition(b"\n")
    if label == inputs:
        with suppress(msgspec.DecodeError):  # a damaged one is made again
            return msgspec.json.decode(content, type=Audit)
    audit = _run(runner, paths)
    if not audit.broken:
        with suppress(OSError):  # a full or read-only disk must not stop a reader
            files.replace(cache, inputs + b"\n" + msgspec.json.encode(audit))
    return audit


def _inputs(runner: QueryRunner, paths: Iterable[Path]) -> bytes | None:
    """A digest of all that the audit depends on. None for exports, or with a filter."""
    home, is_store = runner.home, tables.fetch_column(runner.connection, "SELECT current_database() = 'store'")[0]
    if not is_store or any(value is not None for value in runner.variables.values()):
        return None
    read = [home.database, log_path(home), *paths, *sql_files(SQL, "macros"), SQL / "reports/spend.sql", Path(__file__)]
    return digest(runner.setup.digest, [(str(path), files.stamp(path)) for path in read]).encode()


def _run(runner: QueryRunner, paths: dict[str, Path]) -> Audit:
    audit = Audit(msgspec.convert(list(runner.run(sql("reports/spend")).rows), list[Spend]))
    spend = {each.project: each for each in audit.spend}
    chosen = runner.variables["projects"]
    for name, path in paths.items():
        try:
            text = audit.sql[name] = files.read_text(path, MAX_SQL_BYTES)
            rows = _rows(runner, text) if path.is_relative_to(SQL) else _guarded_rows(runner, text, path)
            # A file need not know of --project.
            wanted = [row for row in rows if not isinstance(chosen, list) or row["project"] in chosen]
            audit.rows += [_finding(name, text, row, spend) for row in wanted]
        except (KibitzerError, duckdb.Error, msgspec.ValidationError) as error:
            audit.broken[name] = f"{path}: {query.brief(error).removeprefix(f'{path}: ')}"
    audit.rows.sort(key=lambda row: ([-(getattr(row, name) or 0) for name in _AMOUNTS], row.project or "", row.fix))
    return audit


def _rows(runner: QueryRunner, text: str) -> list[dict[str, Any]]:
    runner.provide_for(text)
    result = runner.connection.execute(text)
    columns = [column[0].lower() for column in result.description or []]
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise KibitzerError(f"a finding needs the columns {', '.join(_REQUIRED)}; it lacks {', '.join(missing)}")
    rows = [dict(zip(columns, row, strict=True)) for row in result.fetchmany(MAX_ROWS + 1)]
    if len(rows) > MAX_ROWS:
        raise KibitzerError(f"it gave more than {MAX_ROWS:,} rows; group them by project")
    return rows


def _guarded_rows(runner: QueryRunner, text: str, path: Path) -> list[dict[str, Any]]:
    """For a file that is not ours: checked and limited as a pattern is."""
    if reason := set_aside(runner.home).get(digest(text)):
        raise KibitzerError(f"set aside until the file changes: {reason}")
    compiler = query.Compiler(runner.connection)
    [statement] = compiler.split(text, 1, "one SELECT")
    stored = tables.fetch_column(runner.connection, "SELECT name FROM (SHOW TABLES)")
    checked = compiler.compile(statement, query.Role((*stored, *_MADE_ON_DEMAND), _TABLE_MACROS), {})

    watchdog, has_ended, reasons = Watchdog(runner.connection), threading.Event(), []

    def give_up(reason: str) -> None:
        reasons.append(reason)
        runner.connection.interrupt()
        if not has_ended.wait(_GRACE_SECONDS):
            put_aside(runner.home, digest(text), reason)
            exit_with(f"{path} was set aside, since {reason}; run the command again")

    try:
        with watchdog.guarded(TIME_LIMIT_SECONDS, give_up):
            return _rows(runner, checked.text)
    except Runaway as error:
        put_aside(runner.home, digest(text), reason := next(iter(reasons), str(error)))
        raise Runaway(reason) from None
    finally:
        has_ended.set()
        watchdog.close()


def _finding(name: str, source: str, row: dict[str, Any], spend: dict[str | None, Spend]) -> Finding:
    found = msgspec.convert(row | {"finding": name, "projects": 1}, Finding)
    texts = {key: _safe(text[:MAX_TEXT_CHARS], source) for key in _TEXTS if (text := getattr(found, key))}
    of_project = spend.get(found.project)
    return replace(
        found,
        project_name=of_project.project_name if of_project else found.project,
        share=_share(found, [of_project]) if of_project else None,
        **{"title": name.replace("_", " ").capitalize()} | texts,
    )


def _safe(text: str, source: str) -> str:
    """A constant in the file is its author's own words. Anything else may hold a session's."""
    return text if tables.literal(text) in source else masked(text)


def _added(rows: list[Finding]) -> Finding:
    totals = {name: _sum(getattr(row, name) for row in rows) for name in _AMOUNTS}
    return replace(rows[0], projects=len({row.project for row in rows}), **totals)


def _told_apart(findings: list[Finding]) -> list[Finding]:
    """Hosts have fixes of their own, so a title may come twice. Then the later one names its host."""
    first_hosts = {each.title: each.host for each in reversed(findings)}
    titles = {name: facts.title for name, facts in host_facts().items()}
    return [
        replace(each, title=f"{titles.get(each.host, each.host)}: {each.title}")
        if each.host and each.host != first_hosts[each.title]
        else each
        for each in findings
    ]


def _sum(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def _share(finding: Finding, spend: list[Spend]) -> float | None:
    """Of dollars; with no price, of tokens; or of working time."""
    for unit in ("dollars", "tokens", "hours"):
        part, whole = getattr(finding, f"{unit}_at_stake"), _sum(getattr(each, unit) for each in spend)
        if part is not None and whole:
            return float(part / whole)
    return None
