"""What the benchmarks share: a throwaway user, timed processes, and stores of a given size."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import synthetic

CACHE = Path(os.environ.get("KIBITZER_TEST_CACHE", Path(__file__).parent.parent / ".cache"))
KIBITZER = str(Path(sys.executable).with_name("kibitzer"))
BASE_CALLS = 10_000


@dataclass
class Timing:
    seconds: float
    peak_mb: float
    output: bytes


class User:
    def __init__(self, folder: Path) -> None:
        self.folder, self.project, self.state = folder, folder / "project", folder / "state"
        (folder / "home").mkdir(parents=True)
        synthetic.make_project(self.project)
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        self.env = {
            "HOME": str(folder / "home"),
            "KIBITZER_HOME": str(self.state),
            "PATH": path,
            "LANG": "C.UTF-8",
        }

    def time(self, command: str | list[str], stdin: bytes = b"") -> Timing:
        """The whole process. Peak memory is that of its largest single process."""
        with (self.folder / "errors").open("w+b") as errors:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, shell=isinstance(command, str), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=errors, cwd=self.project, env=self.env,
            )  # fmt: skip
            assert process.stdin and process.stdout
            with process.stdin, process.stdout:
                process.stdin.write(stdin)
                process.stdin.close()
                output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - started, status
            errors.seek(0)
            assert status == 0, (command, output, errors.read())
        return Timing(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)

    def run(self, *arguments: object) -> Timing:
        return self.time([KIBITZER, *map(str, arguments)])

    def observe(self, events: list[dict[str, object]]) -> None:
        """Through the Python API, which is the quickest way to a long live session."""
        code = "import json, sys; from kibitzer.api import Coach; list(map(Coach().observe, json.load(sys.stdin)))"
        self.time([sys.executable, "-c", code], json.dumps(events).encode())

    def count(self, relation: str) -> int:
        return int(
            json.loads(self.run("sql", f"SELECT count(*) AS n FROM {relation}", "--format", "json").output)[0]["n"]
        )

    def hook_command(self, *options: str) -> str:
        self.run("init", *options)
        settings = json.loads((self.project / ".claude" / "settings.local.json").read_text())
        return str(settings["hooks"]["PostToolUseFailure"][0]["hooks"][0]["command"])

    def runner_peak_mb(self) -> float:
        rows = json.loads(self.run("doctor", "--format", "json").output)
        pid = next(row["detail"].split()[1].rstrip(",") for row in rows if row["check"] == "runner")
        if (status := Path(f"/proc/{pid}/status")).exists():
            return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", pid])) / 1e3

    def fill(self, calls: int, transcripts: Path | None = None) -> None:
        """Imports real transcripts, or else 10,000 made-up calls, and copies them until there are enough."""
        for seed in range(1, 3) if transcripts else range(BASE_CALLS // 100):
            synthetic.write_transcript(self.folder / "transcripts", seed, self.project, 100)
        self.run("import", self.folder / "transcripts", *filter(None, [transcripts]))
        if calls > self.count("tool_calls"):
            self.time([sys.executable, str(Path(__file__).with_name("multiply.py")), str(calls)])
        assert self.count("tool_calls") >= calls

    def close(self) -> None:
        self.run("runner", "stop")
        shutil.rmtree(self.folder, ignore_errors=True)


def peer(requirement: str) -> Path:
    """The bin folder of an environment that holds only this."""
    folder = CACHE / f"{requirement}-py{sys.version_info.minor}"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", requirement], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def mean_ms(seconds: list[float]) -> float:
    return 1000 * statistics.fmean(seconds)


def p99_ms(seconds: list[float]) -> float:
    return 1000 * sorted(seconds)[int(0.99 * len(seconds))]


def print_table(title: str, columns: list[str], rows: list[list[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
