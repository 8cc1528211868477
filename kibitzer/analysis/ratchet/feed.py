"""The ratchet's rows: proposals, what became of earlier changes, and verdicts on patterns, tools and cadence."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from kibitzer import tables
from kibitzer.analysis.queries import QueryRunner
from kibitzer.analysis.ratchet.checkout import COMPACT_SETTING, COMPACT_TOKENS, Checkout
from kibitzer.analysis.ratchet.log import ChangeLog
from kibitzer.analysis.reports import built_in
from kibitzer.bundle import sql, sql_with
from kibitzer.home import Home, digest
from kibitzer.sources.outgoing import is_harmless, masked
from kibitzer.sources.workspace.project import current_place, is_folder
from kibitzer.sources.workspace.projects import Projects

COLUMNS = [
    "kind", "subject", "verdict", "evidence", "instruction", "project", "model", "pattern_version", "suggested",
    "follow_rate", "base_rate", "lift", "lift_low", "lift_high", "control", "frequency", "suggested_frequency",
    "sessions_offered", "sessions_used", "turns_at_stake", "dollars_at_stake", "setting", "trade", "rate_before",
    "rate_after", "change_low", "change_high",
]  # fmt: skip

Row = dict[str, Any]


class Feed:
    def __init__(self, home: Home, runner: QueryRunner) -> None:
        self.log = ChangeLog(home)
        self._runner = runner
        self._projects = Projects(home)
        self._place = current_place()
        self.current_project = self.project_of(self._place.project)
        self._checkouts: dict[str, Checkout] = {}
        runner.run(sql_with("ratchet/troubles", tokens=COMPACT_TOKENS))

    def project_of(self, folder: str) -> str:
        return self._projects.of(folder)

    def rows(self) -> list[Row]:
        return [
            *(row for row in self._candidates if self._is_new(row, self.checkout(row["project"]))),
            *self._effects(),
            *self._verdicts,
            *(
                {"kind": "underused_tool", "subject": row["tool"], **row}
                for row in self._report("unused_tools")
                if row["verdict"]
            ),
            *({"kind": "cadence", "subject": row["model"], **row} for row in self._report("cadence")),
        ]

    def proposals(self, checkout: Checkout, wanted_again: bool = False) -> list[Row]:
        """For one project, the most at stake first. `wanted_again` includes what the person has deleted."""
        promoted = [row for row in self._verdicts if row["instruction"]]
        rows = [*(row for row in self._candidates if row["project"] == checkout.project), *promoted]
        by_topic: dict[str, Row] = {}
        for row in rows:
            if self._is_new(row, checkout, wanted_again):
                by_topic.setdefault(row["topic"], row)
        return list(by_topic.values())

    @cached_property
    def retired(self) -> list[Row]:
        """Verdicts to retire a pattern, with the instruction that it has."""
        return [
            row | {"instruction": self.pattern_instructions[row["subject"]]}
            for row in self._verdicts
            if row["verdict"] == "retire" and row["subject"] in self.pattern_instructions
        ]

    @cached_property
    def pattern_instructions(self) -> dict[str, str]:
        rows = self._runner.run("FROM patterns WHERE instruction IS NOT NULL").rows
        return {row["suggestion_type"]: row["instruction"] for row in rows}

    @cached_property
    def main_hosts(self) -> dict[str, str]:
        """For each stored project."""
        return {row["project"]: row["host"] for row in self._runner.run(sql("ratchet/main_hosts")).rows}

    def checkout(self, project: str) -> Checkout:
        """The worktree that we are in, or else a folder of the project that still exists."""
        if project not in self._checkouts:
            folders = [project, *self._projects.folders_of(project)]
            existing = (folder for folder in folders if is_folder(Path(folder)))
            root = self._place.root if project == self.current_project else next(existing, project)
            host = self.main_hosts.get(project, "claude")
            self._checkouts[project] = Checkout(project, Path(root), host, self.log.of(folders))
        return self._checkouts[project]

    def _is_new(self, row: Row, checkout: Checkout, wanted_again: bool = False) -> bool:
        change = checkout.change_about(row["topic"])
        if change and not change.is_removal and (checkout.text_of(change) or not wanted_again):
            return False
        if row["kind"] == "setting":
            return not checkout.sets_compaction()
        return not checkout.says(row["instruction"], row.get("said"))

    @cached_property
    def _verdicts(self) -> list[Row]:
        return [{"kind": "pattern", "topic": f"pattern {row['subject']}", **row} for row in self._report("verdicts")]

    @cached_property
    def _candidates(self) -> list[Row]:
        """What history suggests, whatever the projects' files say."""
        retired = {row["topic"] for row in self.retired}
        query = sql_with(
            "ratchet/proposals",
            fixes_and_checks=built_in("habits").text.rstrip(";\n"),
            main_hosts=sql("ratchet/main_hosts").rstrip(";\n"),
            setting=COMPACT_SETTING,
            tokens=COMPACT_TOKENS,
        )
        return [row for row in self._runner.run(query).rows if row["topic"] not in retired and _may_be_written(row)]

    def _effects(self) -> list[Row]:
        checkouts = [checkout for checkout in map(self.checkout, self.main_hosts) if checkout.changes]
        if not checkouts:
            return []
        known = tables.fetch_column(self._runner.connection, "SELECT DISTINCT topic FROM troubles")
        topics = {digest(topic): topic for topic in known}
        changes = [
            {"project": checkout.project, "topic": topics.get(change.topic), "made_at": change.made_at, "text": text}
            for checkout in checkouts
            for change in checkout.changes
            if (text := checkout.text_of(change))
        ]
        self._runner.run("CREATE TEMP TABLE changes (project VARCHAR, topic VARCHAR, made_at TIMESTAMP, text VARCHAR)")
        tables.insert(self._runner.connection, "changes", changes)
        return [row | {"subject": masked(row["subject"])} for row in self._runner.run(sql("ratchet/effects")).rows]

    def _report(self, name: str) -> list[Row]:
        return list(self._runner.run(built_in(name).text).rows)


def _may_be_written(row: Row) -> bool:
    """A masked command would be of no use, so a line with a word that is not plainly harmless is left out whole."""
    if row["kind"] == "setting":
        return True
    commands = re.findall(r"`([^`]*)`", row["instruction"])
    return masked(row["instruction"]) == row["instruction"] and all(map(is_harmless, [row["subject"], *commands]))
