"""What blq and jetsam know. Both are too slow for the hook's path, so a thread asks and the hook remembers."""

import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from kibitzer import files
from kibitzer.bundle import sql
from kibitzer.config.schema import parse_toml
from kibitzer.errors import KibitzerError
from kibitzer.sources.redact import excerpt

JETSAM_EVERY_SECONDS = 20
JETSAM_TIMEOUT_SECONDS = 5
BLQ_RETRY_SECONDS = 2


class _JetsamStatus(msgspec.Struct):
    branch: str | None = None
    dirty: bool | None = None


def read_blq(root: Path) -> dict[str, Any]:
    """Fields of `Workspace`. The file is open for milliseconds: `blq run` gives up on a lock after two seconds."""
    registry = root / ".bird" / "commands.toml"
    commands = parse_toml(files.read_text(registry), registry).get("commands", {}) if registry.exists() else {}
    facts: dict[str, Any] = {"blq_commands": sorted(commands)}
    config = {"threads": "1", "enable_external_access": "false", "autoinstall_known_extensions": "false"}
    try:
        with duckdb.connect(root / ".bird" / "blq.duckdb", read_only=True, config={**config}) as database:
            latest = database.execute(sql("sources/blq_latest_run")).fetchone()
    except duckdb.Error as error:
        raise KibitzerError(f"blq's database cannot be read now: {str(error).splitlines()[0]}") from None
    if latest:
        ran_at: datetime = latest[0]  # blq writes local time
        facts |= {
            "outside_check_at": ran_at.astimezone(UTC),
            "outside_failure": latest[1] and excerpt(latest[1], 120),
        }
    return facts


def read_jetsam(root: Path, program: str) -> dict[str, Any]:
    try:
        done = subprocess.run(
            [program, "--json", "status"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=JETSAM_TIMEOUT_SECONDS,
            check=True,
        )
        status = msgspec.json.decode(done.stdout, type=_JetsamStatus)
    except (subprocess.SubprocessError, msgspec.DecodeError, OSError) as error:
        raise KibitzerError(f"`jetsam --json status` gave no answer: {error}") from None
    return {"git_branch": status.branch and excerpt(status.branch, 200), "git_dirty": status.dirty}


class OutsideTools:
    """The latest answers for one worktree."""

    def __init__(self, root: Path, environment: Mapping[str, str], report: Callable[[str, Exception], None]) -> None:
        self.facts: dict[str, Any] = {}
        self._report = report
        self._root = root
        self._blq_files = [root / ".bird" / name for name in ("blq.duckdb", "blq.duckdb.wal", "commands.toml")]
        self._blq_read: list[files.Stamp] = []
        self._blq_retry_at = self._jetsam_due_at = 0.0
        in_git = files.stamp(root / ".git") is not None
        self._jetsam = shutil.which("jetsam", path=environment.get("PATH", "")) if in_git else None
        self._asking: dict[str, threading.Thread] = {}
        self._reported: set[str] = set()

    def refresh(self, agent_is_active: bool) -> None:
        """Start asking whichever source may have news. Never waits."""
        now = time.monotonic()
        if files.stamp(self._blq_files[0]) and now >= self._blq_retry_at and self._blq_stamps() != self._blq_read:
            self._start("blq")
        if self._jetsam and agent_is_active and now >= self._jetsam_due_at:
            self._jetsam_due_at = now + JETSAM_EVERY_SECONDS
            self._start("jetsam")

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._asking.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _blq_stamps(self) -> list[files.Stamp]:
        return [files.stamp(path) for path in self._blq_files]

    def _start(self, source: str) -> None:
        if source not in self._asking or not self._asking[source].is_alive():
            self._asking[source] = threading.Thread(target=self._ask, args=(source,), daemon=True)
            self._asking[source].start()

    def _ask(self, source: str) -> None:
        try:
            if source == "blq":
                stamps = self._blq_stamps()
                self._blq_retry_at = time.monotonic() + BLQ_RETRY_SECONDS
                answer = read_blq(self._root)
                self._blq_read, self._blq_retry_at = stamps, 0.0
            else:
                answer = read_jetsam(self._root, self._jetsam or "")
            self.facts = self.facts | answer
        except Exception as error:
            if source not in self._reported:
                self._reported.add(source)
                self._report(source, error)
