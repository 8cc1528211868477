"""What a host's command line shows and its hooks do not."""

import shutil
import subprocess
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=50)
def runs_headless(pid: str, program: str) -> bool:
    if not pid.isdecimal() or not shutil.which("ps"):
        return False
    command = ["ps", "-ww", "-o", "tty=", "-o", "args=", "-p", pid]
    shown = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1)
    terminal, *words = shown.stdout.split() or [""]
    is_the_host = any(Path(word).stem == program for word in words[:5])
    return is_the_host and (terminal.startswith("?") or "-p" in words or "--prompt" in words)
