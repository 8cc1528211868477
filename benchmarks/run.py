"""Times everything that users call, and prints Markdown tables. It takes about twenty minutes."""

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import commands
import hook
import importing
from bench import User

PARTS = ["hook", "import", "commands"]


def _apart(work: Callable[..., None], *arguments: object) -> None:
    """A child's peak memory starts from its parent's, so this process has to stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--transcripts", type=Path, help="Claude Code transcripts to import; by default made-up ones")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "import" in parts:
            _apart(importing.measure, folder, arguments.transcripts)
        if parts == ["import"]:
            return
        small, large, long_sessions = users = [User(folder / each) for each in ("small", "large", "long")]
        _apart(large.fill, 1_000_000)
        if "hook" in parts:
            _apart(hook.measure, folder, large)
        if "commands" in parts:
            _apart(small.fill, 10_000)
            _apart(long_sessions.fill, 1_000_000, 10_000)
            commands.measure(small, large, long_sessions)
        for user in users:
            user.close()


if __name__ == "__main__":
    main()
