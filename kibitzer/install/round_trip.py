"""A hook command tried for real, against throwaway state: two failed edits must bring advice."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime

from kibitzer import problems
from kibitzer.analysis.replay import throwaway
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook.control import stop_runners

_FAILED_EDIT = {
    "tool_name": "Edit",
    "tool_input": {"file_path": "a.py"},
    "tool_response": "<tool_use_error>String to replace not found in file.</tool_use_error>",
}


def round_trip(home: Home, command: str, windows_shell: str) -> float:
    """The milliseconds that the second, warm call took."""
    shell = [windows_shell if sys.platform == "win32" else "/bin/sh", "-c", command]
    began = datetime.now(UTC)
    with throwaway(home) as scratch:
        environment = os.environ | {"KIBITZER_HOME": str(scratch.data)}
        try:
            for number in range(2):
                calls = [{**_FAILED_EDIT, "tool_use_id": str(number)}]
                event = json.dumps({"session_id": "doctor", "hook_event_name": "PostToolBatch", "tool_calls": calls})
                started = time.perf_counter()
                done = subprocess.run(shell, input=event, capture_output=True, text=True, env=environment)
            milliseconds = (time.perf_counter() - started) * 1000
        finally:
            stop_runners(scratch)
        cause = done.stderr.strip() or "; ".join(problem.message for problem in problems.since(scratch, began))
    if "[kibitzer]" not in done.stdout:
        raise KibitzerError(f"no advice came back ({cause or 'no output'}); run `kibitzer init` again")
    return milliseconds
