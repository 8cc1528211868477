"""`import`, `export` and `forget` take turns, and keep their drafts in one folder that a kill cannot leave for good."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kibitzer import files
from kibitzer.home import Home


@contextmanager
def scratch_folder(home: Home, notify: Callable[[str], None]) -> Iterator[Path]:
    home.prepare()
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(_lock(home), seconds=0.5))
        except TimeoutError:
            notify("Waiting for another import, export or forget to finish.")
            stack.enter_context(files.locked(_lock(home), seconds=-1))
        files.remove(home.scratch)
        home.scratch.mkdir(0o700)
        stack.callback(files.remove, home.scratch)
        yield home.scratch


def remove_if_abandoned(home: Home) -> None:
    if home.scratch.exists():
        with suppress(TimeoutError), files.locked(_lock(home), seconds=0):
            files.remove(home.scratch)


def _lock(home: Home) -> Path:
    return home.run / "scratch.lock"
