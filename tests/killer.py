"""Runs `kibitzer ARGUMENTS` and kills it before its Nth step: a query, or a change to a file. With 0, counts them."""

import atexit
import os
import signal
import sys

import duckdb

from kibitzer.__main__ import main

kill_at, steps, own_pid = int(sys.argv.pop(1)), 0, os.getpid()


def step():
    global steps
    steps += 1
    if steps == kill_at and os.getpid() == own_pid:
        os.kill(own_pid, signal.SIGKILL)


def on_audit(event, _):
    if event in ("os.rename", "os.remove", "os.rmdir", "os.chmod"):
        step()


def counted(self, *arguments, execute=duckdb.DuckDBPyConnection.execute):
    step()
    return execute(self, *arguments)


duckdb.DuckDBPyConnection.execute = counted
sys.addaudithook(on_audit)
atexit.register(lambda: print(steps, file=sys.stderr))
main()
