"""What a host's command line shows and its hooks do not."""

import shutil
import subprocess
from functools import lru_cache
from itertools import pairwise
from pathlib import Path


def runs_headless(pid: str, program: str) -> bool:
    terminal, *words = _terminal_and_words(pid, program)
    return terminal.startswith("?") or "-p" in words or "--prompt" in words


def option_of(pid: str, program: str, option: str) -> str | None:
    words = [part for word in _terminal_and_words(pid, program) for part in word.split("=", 1)]
    return next((value for name, value in pairwise(words) if name == option), None)


@lru_cache(maxsize=50)
def _terminal_and_words(pid: str, program: str) -> list[str]:
    """No words unless the process is that program."""
    if not pid.isdecimal() or not shutil.which("ps"):
        return [""]
    command = ["ps", "-ww", "-o", "tty=", "-o", "args=", "-p", pid]
    try:
        words = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1).stdout.split()
    except subprocess.TimeoutExpired:
        return [""]  # on a machine this busy, the event matters more
    return words if any(Path(word).stem == program for word in words[1:6]) else [""]
