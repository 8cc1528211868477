"""Keeps the site's backtest fresh, in another process, so that pages never wait for it."""

import subprocess
import sys
import time

from kibitzer.analysis.baseline import is_stale
from kibitzer.analysis.queries import QueryRunner

# A running session is stale again with each call.
_REST_SECONDS = 60


class Backtester:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._rests_until = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start_if_stale(self, runner: QueryRunner) -> None:
        if self.is_running or time.monotonic() < self._rests_until:
            return
        self._rests_until = time.monotonic() + _REST_SECONDS
        if is_stale(runner.home, runner.connection):
            command = [sys.executable, "-P", "-m", "kibitzer", "report", "--format", "csv"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def end_rest(self) -> None:
        self._rests_until = 0

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
