"""Times everything that users call, and prints Markdown tables. It takes about fifteen minutes."""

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
    parser.add_argument("--small", type=Path, help="a small folder of real transcripts; by default made-up ones")
    parser.add_argument("--large", type=Path, help="a large one, which is copied up to a million calls")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "import" in parts:
            _apart(importing.measure, folder, arguments.small, arguments.large)
        if parts == ["import"]:
            return
        small, large = users = [User(folder / each) for each in ("small", "large")]
        _apart(large.fill, 1_000_000, arguments.large)
        if "hook" in parts:
            _apart(hook.measure, folder, large)
        if "commands" in parts:
            _apart(small.fill, 1, arguments.small)
            commands.measure(small, large)
        for user in users:
            user.close()


if __name__ == "__main__":
    main()
