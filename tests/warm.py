"""Runs `kibitzer` in a fork of a process that has already imported it. Imports are most of a short command's time.

Each command is still a process of its own, with its own environment, folder and streams. What depends on how Python
starts needs a real start: `Machine` makes one whenever it is given `env` or is `as_installed`, as do the fault checks.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

from kibitzer import cli
from kibitzer.__main__ import main
from kibitzer.engine import prices
from kibitzer.home import Home
from kibitzer.hook import launcher
from kibitzer.store import database

# macOS does not support running on after a fork.
IS_AVAILABLE = sys.platform == "linux"
_RUNNER = "--fork-a-runner"
_starting = threading.Lock()


def run(arguments, input, cwd, env):
    with _starting:
        address = _server()
    with ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8")) for _ in range(3)]
        streams[0].write(input)
        streams[0].seek(0)
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(address)
        socket.send_fds(connection, [b"\n"], [stream.fileno() for stream in streams])
        connection.sendall(json.dumps([arguments, str(cwd), env]).encode() + b"\n")
        code = int(connection.recv(16))
        for stream in streams:
            stream.seek(0)
        return subprocess.CompletedProcess(arguments, code, streams[1].read(), streams[2].read())


def start_runner(state, env):
    """Unless there is one. It waits for memory however busy the machine is."""
    import fcntl  # not on Windows

    with suppress(FileNotFoundError), launcher.lock_path(state).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return
    done = run([_RUNNER, state], "", "/", env)
    assert done.returncode == 0, done.stderr


def look_up_prices_in_this_process():
    """The coach starts a process for that, to keep the list out of its memory. Here it is loaded once for all."""
    prices.subprocess = SimpleNamespace(run=lambda *_, **__: None)


@functools.cache
def _server():
    folder = tempfile.TemporaryDirectory()
    address = str(Path(folder.name, "socket"))
    server = subprocess.Popen(
        [sys.executable, "-P", __file__, address], stdout=subprocess.PIPE, env={"LANG": "C.UTF-8", "HOME": folder.name}
    )
    atexit.register(lambda: (server.kill(), server.communicate(), folder.cleanup()))
    assert server.stdout.readline(), "kibitzer could not be imported"
    return address


class _Command(socketserver.StreamRequestHandler):
    def handle(self):
        """In a fork of the server. A second fork is the command, so that this one can tell how it ended."""
        descriptors = socket.recv_fds(self.request, 1, 3)[1]
        request = json.loads(self.rfile.readline())
        if child := os.fork():
            self.wfile.write(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            return
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        self.server.socket.close()
        os._exit(_main(*request))


def _main(arguments, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv = ["kibitzer", *arguments]
    sys.stdin = open(0, encoding="utf-8")  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8")  # noqa: SIM115
    try:
        if arguments[:1] == [_RUNNER]:
            _copy_empty_store(Home.locate(arguments[1]))
            launcher.subprocess = SimpleNamespace(Popen=_fork_runner, DEVNULL=None)
            launcher.start_runner(arguments[1])
        else:
            main()
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        threading._shutdown()  # as Python does at exit
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def _copy_empty_store(home):
    """As after `init`. With no store, a runner starts a process to create one."""
    home.prepare()
    if not home.database.exists():
        draft = Path(shutil.copy(_EMPTY.database, home.run / str(os.getpid())))
        with suppress(FileExistsError):
            home.database.hardlink_to(draft)
        draft.unlink()


def _fork_runner(command, **_):
    if os.fork():
        return
    os.setsid()
    coach, runner = sys.modules["kibitzer.coach.coach"], sys.modules["kibitzer.runner.__main__"]
    coach.START_WAIT_SECONDS = coach.WAIT_SECONDS = 20
    os._exit(runner.main(*command[command.index("kibitzer.runner") + 1 :]))


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = 64
    parent = os.getppid()

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.parent:  # the tests were killed
            os._exit(0)


if __name__ == "__main__":
    commands = [f"kibitzer.cli.{each.name}" for each in pkgutil.iter_modules(cli.__path__)]
    for name in (*commands, "kibitzer.runner.__main__", "kibitzer.runner.server", "rich.table", "tomlkit"):
        importlib.import_module(name)
    importlib.import_module("genai_prices.data_snapshot").get_snapshot()
    look_up_prices_in_this_process()
    _EMPTY = Home.locate(Path(sys.argv[1]).with_name("empty"))
    if not os.fork():  # DuckDB starts threads, which a later fork would lose
        with database.writing(_EMPTY):
            pass
        os._exit(0)
    os.wait()
    gc.freeze()
    with _Server(sys.argv[1], _Command) as server:
        print(flush=True)
        server.serve_forever()
