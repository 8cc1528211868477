"""`import` beside `agentsview sync`, on the same transcripts."""

import re
import shutil
import statistics
from pathlib import Path

import synthetic
from bench import User, peer, print_table

_IDS = re.compile(rb'toolu_|msg_|"(?:sessionId|uuid|parentUuid)": ?"')


def _lay_out(source: Path, projects: Path, copies: int) -> float:
    """As Claude Code does, each copy under ids of its own. Returns the megabytes."""
    for copy in range(copies):
        prefix = f"c{copy}" * bool(copy)
        for path in source.rglob("*.jsonl"):
            own = path.parts[-3:] if path.parent.name == "subagents" else path.parts[-1:]
            project = "-".join(path.relative_to(source).parts[: -len(own)]) or "project"
            name = own[0] if own[0].startswith("agent-") else prefix + own[0]
            target = projects.joinpath(prefix + project, name, *own[1:])
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(_IDS.sub(rb"\g<0>" + prefix.encode(), path.read_bytes()))
    return sum(path.stat().st_size for path in projects.rglob("*.jsonl")) / 1e6


def measure(folder: Path, transcripts: Path | None) -> None:
    agentsview = peer("agentsview") / "agentsview"
    rows: list[list[object]] = []
    for copies in (1, 10):
        user = User(folder / f"import-{copies}")
        home = Path(user.env["HOME"])
        for seed in range(0 if transcripts else 100):
            synthetic.write_transcript(user.folder / "made", seed, user.project, 100)
        megabytes = _lay_out(transcripts or user.folder / "made", home / ".claude/projects", copies)
        ours, theirs = [], []
        for _ in range(3 if copies == 1 else 1):
            for state in (user.state, home / ".agentsview"):
                shutil.rmtree(state, ignore_errors=True)
            theirs.append(user.time(f"AGENTSVIEW_NO_DAEMON=1 {agentsview} sync").seconds)
            ours.append(user.run("import"))
        calls, again = user.count("tool_calls"), user.run("import")
        assert calls > 0 and b"Added 0 sessions and 0 calls" in again.output
        seconds, rival = statistics.median(run.seconds for run in ours), statistics.median(theirs)
        rows.append([
            f"{megabytes:,.0f} MB, {calls:,} calls", f"{seconds:.2f}", f"{rival:.2f}", f"{seconds / rival:.2f}",
            f"{megabytes / seconds:.0f}", f"{ours[0].peak_mb:.0f}", f"{again.seconds:.2f}",
        ])  # fmt: skip
        user.close()
    print_table("Import", ["Input", "Seconds", "agentsview", "Ratio", "MB/s", "Peak MB", "Nothing new, s"], rows)
