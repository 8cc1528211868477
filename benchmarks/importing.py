"""`import` and `audit` beside `agentsview sync`, on the same transcripts; and storing a live call."""

import shutil
import statistics
import time
from datetime import UTC, datetime
from pathlib import Path

import synthetic
from bench import Timing, User, peer, print_table
from msgspec.structs import replace

from kibitzer.home import Home
from kibitzer.sources.events import BATCH, STOP, Payload
from kibitzer.store import journal, sync
from kibitzer.store.transcripts import Skips, find_transcripts, read_session

LONG_SESSION_CALLS = 5000
TIMED_FLUSHES = 20


def measure(folder: Path, small: Path | None, large: Path | None) -> None:
    rows = [_cold_start(User(folder / "import-small"), small, made_up_sessions=100, rounds=3)]
    rows.append(_cold_start(User(folder / "import-large"), large, made_up_sessions=1000, rounds=1))
    columns = ["Input", "agentsview", "import", "Times faster", "Peak MB", "Nothing new"]
    print_table("From an empty home, in seconds", [*columns, "audit", "Times faster", "Nothing new"], rows)
    columns = ["Empty flush", "With one more turn", "Difference", "At a stop, with memories"]
    print_table(f"Storing a {LONG_SESSION_CALLS:,}-call session, in ms", columns, [_one_more_turn(folder / "flush")])


def _cold_start(user: User, transcripts: Path | None, made_up_sessions: int, rounds: int) -> list[object]:
    home = Path(user.env["HOME"])
    for seed in range(0 if transcripts else made_up_sessions):
        synthetic.write_transcript(user.folder / "made", seed, user.project, 100)
    megabytes = _lay_out(transcripts or user.folder / "made", home / ".claude/projects")
    rival_command = f"AGENTSVIEW_NO_DAEMON=1 {peer('agentsview') / 'agentsview'} sync"
    runs: dict[str, list[Timing]] = {"rival": [], "audit": [], "import": []}
    for _ in range(rounds):
        for name, timings in runs.items():
            for state in (user.state, home / ".agentsview"):
                shutil.rmtree(state, ignore_errors=True)
            timings.append(user.time(rival_command) if name == "rival" else user.run(name))
    rival, auditing, importing = (statistics.median(run.seconds for run in timings) for timings in runs.values())
    calls, import_again = user.count("tool_calls"), user.run("import")
    assert calls > 0 and b"Added 0 sessions and 0 calls" in import_again.output
    _, audit_again = user.run("audit"), user.run("audit")
    user.close()
    return [
        f"{megabytes:,.0f} MB, {calls:,} calls", f"{rival:.2f}", f"{importing:.2f}", f"{rival / importing:.1f}",
        f"{runs['import'][0].peak_mb:.0f}", f"{import_again.seconds:.2f}",
        f"{auditing:.2f}", f"{rival / auditing:.1f}", f"{audit_again.seconds:.2f}",
    ]  # fmt: skip


def _lay_out(source: Path, projects: Path) -> float:
    """Claude Code's files among them, where it would keep them. Returns the megabytes."""
    size = 0
    for transcript in find_transcripts([source], Skips()):
        if getattr(transcript.identity, "host", None) == "claude":
            parts = transcript.path.relative_to(source.resolve()).parts
            own = parts[-3:] if transcript.path.parent.name == "subagents" else parts[-1:]
            target = projects.joinpath("-".join(parts[: -len(own)]) or "project", *own)
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                target.hardlink_to(transcript.path)
            except OSError:  # on another disk
                shutil.copyfile(transcript.path, target)
            size += transcript.size
    return size / 1e6


def _one_more_turn(folder: Path) -> list[object]:
    """The runner's flush, of events that are journalled as a hook's would be."""
    home = Home.locate(folder / "state")
    home.prepare()
    synthetic.make_project(folder / "project")
    synthetic.write_transcript(folder / "made", 0, folder / "project", LONG_SESSION_CALLS + 2 * TIMED_FLUSHES)
    transcripts = find_transcripts([folder / "made"], Skips())
    events = [event for drained, _ in read_session(transcripts, Skips(), []) for event in drained]
    for event in events:
        event.origin = "api"
    last_turns = [event for event in events if event.event_name == BATCH][-TIMED_FLUSHES:]
    path = journal.journal_path(home, events[0].session_id)
    journal.append(path, *events[: events.index(last_turns[0])])
    sync.flush(home)
    empty, full = [], []
    for event in last_turns:
        empty.append(_flush_ms(home))
        journal.append(path, replace(event, received_at=datetime.now(UTC)))
        full.append(_flush_ms(home))
    stop = replace(last_turns[-1], event_id="stop", event_name=STOP, received_at=datetime.now(UTC), payload=Payload())
    journal.append(path, stop)
    at_stop = round(_flush_ms(home))
    shutil.rmtree(folder)
    without, with_turn = round(statistics.median(empty)), round(statistics.median(full))
    return [without, with_turn, with_turn - without, at_stop]


def _flush_ms(home: Home) -> float:
    started = time.perf_counter()
    sync.flush(home)
    return 1000 * (time.perf_counter() - started)
