"""A throwaway user: their home, their state and their project, driven through real processes."""

import itertools
import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import warm

from kibitzer.home import Home
from kibitzer.hook import client
from kibitzer.hook.control import ask
from kibitzer.install.wiring import hook_command
from kibitzer.sources.hosts.registry import HOSTS

CHECKOUT = Path(__file__).parent.parent
FIXTURES = CHECKOUT / "fixtures"
# For tests of something else that make one edit a turn.
NO_HABITS = "[patterns.one_edit_per_turn]\nenabled = false\n"
NOT_FOUND = "<tool_use_error>String to replace not found in file.\nString: nope</tool_use_error>"


class Machine:
    def __init__(self, folder, state="state", project="project", as_installed=False):
        """`as_installed` is for tests of starting and of time limits: no forks, and the hook's own deadline."""
        self.is_warm = warm.IS_AVAILABLE and not as_installed
        self.folder = folder
        self.user = folder / "home"
        self.state = folder / state
        self.project = folder / project
        for path in (self.user, self.project / ".git", folder / "tmp"):
            path.mkdir(parents=True)
        self.home = Home(self.state, self.state)
        self.env = {
            "HOME": str(self.user),
            "KIBITZER_HOME": str(self.state),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }

    def run(self, *arguments, input="", code=0, cwd=None, env=None):
        words, cwd = [str(each) for each in arguments], cwd or self.project
        if env is None and self.is_warm:
            done = warm.run(words, input, cwd, self.env)
        else:
            command = [sys.executable, "-m", "kibitzer", *words]
            env = self.env | (env or {})
            done = subprocess.run(command, input=input, capture_output=True, text=True, cwd=cwd, env=env)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def rows(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def sql(self, query):
        return [tuple(row.values()) for row in self.rows("sql", query)]

    def value(self, query):
        [(value,)] = self.sql(query)
        return value

    def doctor(self):
        return self.run("doctor", code=None).stdout

    def hook(self, event, host="claude", per_call=False, command=None, env=None):
        """Through the command that `init` registers. Returns its reply, if any."""
        if not command:
            command = hook_command(self.home, HOSTS[host], per_call)
            if self.is_warm:
                command = command.replace("kibitzer/hook/entry.py", "tests/patient_hook.py")
            if self.is_warm and not env:
                warm.start_runner(str(self.state), self.env)
        done = subprocess.run(
            command,
            shell=True,
            input=event if isinstance(event, bytes) else json.dumps(event).encode(),
            capture_output=True,
            cwd=self.project,
            env=self.env | (env or {}),
            timeout=60,
        )
        assert done.returncode == 0
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return json.loads(done.stdout) if done.stdout else None

    @property
    def plain_hook(self):
        return shlex.join([sys.executable, "-m", "kibitzer", "hook"])

    def session(self, session_id="s1", **fields):
        return Agent(self, session_id, fields)

    def write(self, name, text):
        """In the project, unless the name is absolute."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def configure(self, text):
        return self.write(self.state / "config.toml", text)

    def pattern(self, name, text):
        return self.write(self.state / "patterns" / f"{name}.sql", text)

    def runner_pid(self):
        status = ask(Path(client.socket_path(str(self.state))), "status")
        return status and status["pid"]

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def notebook(database, read_only):
    """Another process with the database open."""
    code = f"import duckdb; held = duckdb.connect({str(database)!r}, {read_only}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            raise ConnectionError("the database was busy")
        yield process
        assert process.poll() is None
        process.communicate(b"\n")


def read(path, response="1\ttext", **more):
    return {"tool_name": "Read", "tool_input": {"file_path": path, **more}, "tool_response": response}


def edit(path, response="The file has been updated.", old="x = 1", new="x = 2"):
    arguments = {"file_path": path, "old_string": old, "new_string": new}
    return {"tool_name": "Edit", "tool_input": arguments, "tool_response": response}


def failed_edit(path="a.py"):
    return edit(path, NOT_FOUND)


def bash(command, response="ok"):
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response}


def advice(reply):
    return reply and reply.get("hookSpecificOutput", {}).get("additionalContext")


class Agent:
    """Sends payloads shaped like Claude Code's."""

    _ids = itertools.count(1)

    def __init__(self, machine, session_id, fields):
        self.machine = machine
        self.options = {name: fields.pop(name) for name in ("env", "command", "per_call") if name in fields}
        self.fields = {
            "session_id": session_id,
            "cwd": str(machine.project),
            "model": "claude-sonnet-5",
            **fields,
        }

    def event(self, name, **fields):
        return {**self.fields, "hook_event_name": name, **fields}

    def send(self, name, **fields):
        return self.machine.hook(self.event(name, **fields), **self.options)

    def batch(self, *calls):
        named = [{"tool_use_id": f"toolu_{os.getpid()}_{next(self._ids)}", **call} for call in calls]
        return self.event("PostToolBatch", tool_calls=named)

    def turn(self, *calls):
        return advice(self.machine.hook(self.batch(*calls), **self.options))

    def turns(self, *calls):
        return [self.turn(call) for call in calls]

    def fail_twice(self, path="a.py"):
        return self.turns(failed_edit(path), failed_edit(path))[-1]
