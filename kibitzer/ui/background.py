"""Backtests, and audits of a large history. They run in other processes, so that pages never wait for them."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import msgspec

from kibitzer import files
from kibitzer.analysis.audit import Audit
from kibitzer.analysis.baseline import is_stale
from kibitzer.analysis.queries import QueryRunner

# A running session changes the store with each call.
_REST_SECONDS = 60
_KEPT_AUDITS = 20


class _Job:
    def __init__(self, *arguments: str) -> None:
        self.started_at = time.monotonic()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed by finish()
        command = [sys.executable, "-P", "-m", "kibitzer.ui.jobs", *arguments]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self._output, start_new_session=True)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def finish(self) -> bytes | None:
        """Its output, unless it failed or had to be stopped."""
        self._process.terminate()
        with self._output:
            self._output.seek(0)
            return None if self._process.wait() else self._output.read()


@dataclass
class _KeptAudit:
    stamp: files.Stamp
    started_at: float
    audit: Audit


class Background:
    def __init__(self) -> None:
        self._backtest: _Job | None = None
        self._backtest_rests_until = 0.0
        self._auditing: tuple[_Job, str, files.Stamp] | None = None
        self._audits: dict[str, _KeptAudit] = {}

    @property
    def is_backtesting(self) -> bool:
        return bool(self._backtest and self._backtest.is_running)

    @property
    def is_auditing(self) -> bool:
        return bool(self._auditing and self._auditing[0].is_running)

    @property
    def progress(self) -> list[tuple[float, bool]]:
        """Changes whenever a job starts or ends."""
        return [(job.started_at, job.is_running) for job in self._jobs()]

    def backtest_if_stale(self, runner: QueryRunner) -> None:
        if self.is_backtesting or time.monotonic() < self._backtest_rests_until:
            return
        if is_stale(runner.home, runner.connection):
            self._backtest_rests_until = time.monotonic() + _REST_SECONDS
            if self._backtest:
                self._backtest.finish()
            self._backtest = _Job("backtest")

    def end_rest(self) -> None:
        self._backtest_rests_until = 0

    def audit(self, runner: QueryRunner) -> Audit | None:
        """The latest one under the runner's filters. If there is none, or it is old, the next is started."""
        self._keep_finished_audit()
        filters = msgspec.json.encode([runner.variables["projects"], runner.variables["since"]]).decode()
        stamp = files.stamp(runner.home.database)
        kept = self._audits.get(filters)
        if kept and _inode(kept.stamp) != _inode(stamp):  # `forget` replaced the file
            kept = None
        is_due = not kept or (kept.stamp != stamp and time.monotonic() > kept.started_at + _REST_SECONDS)
        if is_due and not self._auditing:
            self._auditing = _Job("audit", filters), filters, stamp
        return kept.audit if kept else None

    def _keep_finished_audit(self) -> None:
        if self._auditing and not self.is_auditing:
            (job, filters, stamp), self._auditing = self._auditing, None
            failed = Audit([], broken={"audit": "the audit; the terminal that runs `kibitzer ui` says why"})
            audit = msgspec.json.decode(output, type=Audit) if (output := job.finish()) else failed
            self._audits = dict([*self._audits.items()][-_KEPT_AUDITS:])
            self._audits[filters] = _KeptAudit(stamp, job.started_at, audit)

    def stop(self) -> None:
        for job in self._jobs():
            job.finish()

    def _jobs(self) -> list[_Job]:
        return [*filter(None, (self._backtest, self._auditing[0] if self._auditing else None))]


def _inode(stamp: files.Stamp) -> int | None:
    return stamp[2] if stamp else None
