"""`import`: workers stage transcripts on all cores, and the store takes them a batch at a time.

Each batch is one transaction that also records its files, so an interrupted import goes on where it stopped.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kibitzer import sources
from kibitzer.bundle import SQL
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.store.scratch import scratch_folder
from kibitzer.store.transcripts import Skips, Transcript, by_session, find_transcripts, look_up_prices, stage_sessions

_MIN_TASK_BYTES = 2_000_000
_MAX_TASK_BYTES = 25_000_000
_WORKERS = os.cpu_count() or 1
_MIN_BATCH_BYTES = 250_000_000
_MAX_STAGED_BYTES = 250_000_000

Task = list[list[Transcript]]
Progress = Callable[[int, int], None]  # is given the bytes done and their total
Notify = Callable[[str], None]


@dataclass
class Summary:
    files: int = 0
    unchanged_files: int = 0
    bytes: int = 0
    sessions: int = 0
    calls: int = 0
    skips: Skips = field(default_factory=Skips)

    def add(self, sessions: int, calls: int, forgotten: int) -> None:
        self.sessions += sessions
        self.calls += calls
        if forgotten:
            self.skips.counts["sessions that an earlier `forget` covers"] += forgotten


def import_transcripts(home: Home, paths: Sequence[Path], progress: Progress, notify: Notify) -> Summary:
    summary = Summary()
    with scratch_folder(home, notify) as scratch:
        transcripts = find_transcripts(paths, summary.skips)
        imported, seen_live = _known(home, notify) if home.database.exists() else (set(), set())
        changed = {each for each in transcripts if tuple(each.record.values()) not in imported}
        groups = [group for group in by_session(transcripts if changed else []) if not changed.isdisjoint(group)]
        # The first to be stored owns what a session shares with its forks.
        groups.sort(key=lambda group: (group[-1].session_id not in seen_live, group[-1].modified))
        summary.files = sum(map(len, groups))
        summary.unchanged_files = len(transcripts) - summary.files
        if groups:
            _run(home, list(_tasks(groups)), scratch, summary, progress, notify)
    return summary


@cache
def _reader() -> str:
    """Names the code that turns transcripts into events. When it changes, every file is read again."""
    code = sorted([*Path(sources.__file__).parent.rglob("*.py"), *(SQL / "vocabulary").glob("*.toml")])
    return digest(*(path.read_text(encoding="utf-8") for path in code))


def _known(home: Home, notify: Notify) -> tuple[set[tuple[str, ...]], set[str]]:
    from kibitzer.store.sync import current_store  # a first import starts its workers before loading DuckDB

    with current_store(home, notify) as store:
        live = store.execute("SELECT session_id FROM sessions WHERE seen_live").fetchall()
        read = store.execute("SELECT path_hash, stamp FROM imported_files WHERE reader = ?", [_reader()]).fetchall()
        return set(read), {session_id for (session_id,) in live}


def _tasks(groups: list[list[Transcript]]) -> Iterator[Task]:
    """Large at first, since each makes files for the store to open; small at the end, so that no worker idles."""
    task: Task = []
    size, remaining = 0, _size(groups)
    for group in groups:
        task.append(group)
        size += _size([group])
        if size >= min(max(remaining // (2 * _WORKERS), _MIN_TASK_BYTES), _MAX_TASK_BYTES) or len(task) >= 200:
            yield task
            task, size, remaining = [], 0, remaining - size
    if task:
        yield task


def _size(task: Task) -> int:
    return sum(transcript.size for group in task for transcript in group)


def _run(home: Home, tasks: list[Task], spool: Path, summary: Summary, progress: Progress, notify: Notify) -> None:
    folders = [spool / str(number) for number in range(len(tasks))]
    total = sum(map(_size, tasks))
    with _workers(min(_WORKERS, len(tasks))) as pool:
        results = pool.map(stage_sessions, [home] * len(tasks), tasks, folders)
        from kibitzer.store import loader, sync  # loads DuckDB while the workers parse

        loader.prepare(home)
        batch: list[Path] = []
        models: set[str] = set()
        stored_bytes = 0
        for task, folder, (skips, task_models) in zip(tasks, folders, results, strict=True):
            summary.skips.extend(skips)
            summary.bytes += _size(task)
            models |= task_models
            batch.append(folder)
            progress(summary.bytes, total)
            if folder != folders[-1] and _is_full(batch, summary.bytes - stored_bytes, total - summary.bytes):
                summary.add(*loader.load(home, batch, _reader()))
                batch, stored_bytes = [], summary.bytes
        prices = pool.submit(look_up_prices, home, models)
        summary.add(*loader.load(home, batch, _reader()))
        prices.result()
    sync.bring_up_to_date(home, notify)


def _is_full(batch: list[Path], read_bytes: int, unread_bytes: int) -> bool:
    """A batch outweighs all later ones, if memory allows: DuckDB would merge like ones, and compress them again."""
    staged_bytes = sum(path.stat().st_size for folder in batch for path in folder.iterdir())
    return read_bytes >= max(1.2 * unread_bytes, _MIN_BATCH_BYTES) or staged_bytes >= _MAX_STAGED_BYTES


@contextmanager
def _workers(count: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    pool = _pool(count)
    try:
        yield pool
    except BrokenExecutor:
        raise KibitzerError("a worker was killed, perhaps for lack of memory; run the import again to go on") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(workers: int) -> Executor:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    try:
        return ProcessPoolExecutor(workers, context, _start_worker)
    except (OSError, NotImplementedError):  # the system has no semaphores, as in some sandboxes
        return ThreadPoolExecutor(1)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    gc.freeze()
    gc.set_threshold(100_000)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
