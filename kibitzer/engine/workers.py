"""Several files' queries at once. Most are too small for DuckDB to spread over cores, and planning never is."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from queue import LifoQueue
from typing import NamedTuple

import duckdb

from kibitzer.engine.sandbox import add_macros
from kibitzer.engine.watchdog import OnStuck, Runaway, Watchdog, exit_with
from kibitzer.errors import KibitzerError
from kibitzer.tables import Connection

TIME_LIMIT_SECONDS = 10
# They share one memory limit.
CORES = min(os.cpu_count() or 1, 4)


class Worker:
    """One connection to a sandbox. Its temporary tables are its own."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.on_stuck: OnStuck = exit_with
        self._watchdog = Watchdog(connection)

    def limited(self) -> AbstractContextManager[Connection]:
        return self._watchdog.guarded(TIME_LIMIT_SECONDS, self.on_stuck)

    def close(self) -> None:
        self._watchdog.close()
        self.connection.close()


class Blame(NamedTuple):
    """What to do about a file whose query fails, and about one whose query cannot be stopped."""

    on_error: Callable[[KibitzerError], None]
    on_stuck: OnStuck

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except KibitzerError as error:
            self.on_error(error)


class Job(NamedTuple):
    work: Callable[[Worker], None]  # it may be run twice, so it keeps nothing until its last step
    blame: Blame


class Workers:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._all: list[Worker] = []
        self._idle: LifoQueue[Worker] = LifoQueue()

    def run(self, jobs: Sequence[Job]) -> list[Job]:
        """Returns the jobs that went through. One that fails stops only itself."""
        count = min(CORES, len(jobs))
        while len(self._all) < count:
            self._all.append(worker := Worker(self._connection.cursor()))
            add_macros(worker.connection)
            self._idle.put(worker)
        passed = []
        for job, error in zip(jobs, self._errors(jobs, count), strict=True):
            with job.blame.catching():
                if isinstance(error, Runaway | duckdb.OutOfMemoryException) and count > 1:
                    self._run(job)  # alone, since the time or memory may have gone to another
                elif error:
                    raise error
                passed.append(job)
        return passed

    def close(self) -> None:
        for worker in self._all:
            worker.close()

    def _errors(self, jobs: Sequence[Job], count: int) -> list[BaseException | None]:
        with ThreadPoolExecutor(max(count, 1)) as pool:
            try:
                return [each.exception() for each in [pool.submit(self._run, job) for job in jobs]]
            except KeyboardInterrupt:
                pool.shutdown(wait=False, cancel_futures=True)
                for worker in self._all:
                    worker.connection.interrupt()
                raise

    def _run(self, job: Job) -> None:
        worker = self._idle.get()
        worker.on_stuck = job.blame.on_stuck
        try:
            job.work(worker)
        finally:
            self._idle.put(worker)
