"""Hook events or transcripts through the live coach, in a store that is thrown away."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from kibitzer import problems, tables
from kibitzer.engine.memory_file import Memory
from kibitzer.engine.setup import SetupFor
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.runner.handler import RequestHandler
from kibitzer.runner.request import read_request
from kibitzer.sources.events import Event, Usage
from kibitzer.sources.lines import MAX_LINE_BYTES
from kibitzer.store import snapshots
from kibitzer.store.learning import write_snapshots
from kibitzer.store.sync import current_store
from kibitzer.store.transcripts import Skips, by_session, find_transcripts, read_session

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@contextmanager
def throwaway(home: Home) -> Iterator[Home]:
    """Empty state under the user's own configuration and trust."""
    with tempfile.TemporaryDirectory(prefix="kibitzer-") as name:
        scratch = Home(Path(name), home.config)
        scratch.prepare()
        snapshots.write_offsets(scratch, {})
        for own, copy in ((home.trusted, scratch.trusted), (home.projects, scratch.projects)):
            if own.exists():
                shutil.copy(own, copy)
        yield scratch


def live_findings(home: Home) -> list[dict[str, Any]]:
    """As a backtest lists them: what was withheld counts as said, and what had to wait counts when it was said."""
    with current_store(home) as store:
        order = "suggested_at, session_id, agent_id NULLS FIRST, suggestion_type"
        query = f"SELECT *, status = 'trial' AS trial FROM findings WHERE status <> 'deferred' ORDER BY {order}, rowid"
        return tables.fetch(store, query)


def replay_files(
    home: Home, paths: Sequence[Path], setup_for: SetupFor, use_history: bool, notify: Callable[[str], None]
) -> list[dict[str, Any]]:
    with throwaway(home) as scratch:
        if use_history and home.database.exists():
            _lend_history(home, scratch, setup_for)
        handler = RequestHandler(scratch, exit_with, setup_for)
        with closing(handler.coach):
            hook_files = [path for path in paths if _holds_hook_events(path)]
            events = _replay_transcripts(handler, [path for path in paths if path not in hook_files], notify)
            events += sum(_replay_hook_events(handler, path, notify) for path in hook_files)
        if not events:
            raise KibitzerError("found no events; give hook events, one JSON object a line, or a transcript")
        findings = live_findings(scratch)
        for problem in problems.since(scratch, _EPOCH):
            notify(f"Warning: {problem.message}")
        return findings


def _lend_history(home: Home, scratch: Home, setup_for: SetupFor) -> None:
    """All of it: recall() itself leaves out what came after a session's start."""
    with current_store(home) as store:
        wanted: dict[str, set[Memory]] = {}
        for project, root in store.execute(
            "SELECT DISTINCT project, root FROM sessions WHERE project <> ''"
        ).fetchall():
            wanted.setdefault(project, set()).update(setup_for(project, root).memories.values())
        write_snapshots(scratch, store, wanted, everything=True)


def _holds_hook_events(path: Path) -> bool:
    if not path.is_file():
        return not path.is_dir()  # a pipe
    with path.open("rb") as file:
        return re.search(rb'(?<!\\)"hook_event_name"\s*:', file.read(1_000_000)) is not None


def _replay_hook_events(handler: RequestHandler, path: Path, notify: Callable[[str], None]) -> int:
    started = (datetime.now(UTC) - _EPOCH) // timedelta(microseconds=1)
    environment = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
    events = 0
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), start=1):
            header = {"id": f"{started}-{number}", "time": started + number, "options": {}, "environment": environment}
            try:
                if line.strip():
                    handler.handle(read_request(header, line), deadline=float("inf"))
                    handler.finish()
                    events += 1
            except KibitzerError as error:
                notify(f"Skipped {path}, line {number}: {error}")
    return events


def _replay_transcripts(handler: RequestHandler, paths: Sequence[Path], notify: Callable[[str], None]) -> int:
    skips = Skips()
    subagents = [folder for path in paths if (folder := path.with_suffix("") / "subagents").is_dir()]
    groups = by_session(find_transcripts([*paths, *subagents], skips))
    sessions = [_with_responses(read_session(group, skips, [])) for group in groups]
    # As in an import, the session that ended first owns what it shares with a fork.
    seen: set[str] = set()
    for events in sorted(filter(None, sessions), key=lambda events: events[-1].received_at):
        events[:] = [event for event in events if event.event_id not in seen]
        seen.update(event.event_id for event in events)
    for events in sorted(filter(None, sessions), key=lambda events: events[0].received_at):
        for event in events:
            handler.coach.observe(handler.coach.session(event.session_id), event)
            handler.coach.finish()
    for line in skips.lines():
        notify(line)
    return len(seen)


def _with_responses(drains: Iterable[tuple[list[Event], list[Usage]]]) -> list[Event]:
    """A session's last event reports all its responses, as a hook's reports those that are new."""
    events: list[Event] = []
    responses: list[Usage] = []
    for more_events, more_responses in drains:
        events += more_events
        responses += more_responses
    if events:
        events[-1].payload.responses = responses
    return events
