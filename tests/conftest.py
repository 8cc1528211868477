import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import warm
from filelock import FileLock
from hypothesis import settings
from machine import CHECKOUT, Machine

from kibitzer.hook.control import stop_runners

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("long", deadline=None, database=None, max_examples=20_000)
settings.load_profile(os.environ.get("KIBITZER_TEST_FUZZ", "seeded"))

CACHE = Path(os.environ.get("KIBITZER_TEST_CACHE", CHECKOUT / ".cache"))
CLIENTS = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "copilot": "@github/copilot@1.0.102",
    "opencode": "opencode-ai@1.19.5",
    "pi": "@earendil-works/pi-coding-agent@0.74.2",
}


def pytest_configure(config):
    warm.look_up_prices_in_this_process()
    config.addinivalue_line("markers", "quick: part of `make quick`")
    config.addinivalue_line("markers", "as_installed: every process starts afresh, and the hook keeps its deadline")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs no machine runs in this process, and is quick unless it is marked slow."""
    for item in items:
        if "make_machine" not in item.fixturenames and not item.get_closest_marker("slow"):
            item.add_marker("quick")
        # These wait for real deadlines, and the soak and the clients fill the machine: they take turns on one worker.
        if "drive" in item.fixturenames or item.get_closest_marker("as_installed"):
            item.add_marker(pytest.mark.xdist_group("one_at_a_time"))


def missing(reason):
    """CI has everything, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("KIBITZER_TEST_STRICT") else pytest.skip)(reason)


@pytest.fixture
def make_machine(request, tmp_path_factory, monkeypatch):
    made, as_installed = [], bool(request.node.get_closest_marker("as_installed"))

    def make(**names):
        made.append(Machine(tmp_path_factory.mktemp("m").resolve(), as_installed=as_installed, **names))
        return made[-1]

    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("KIBITZER_HOME", str(tmp_path_factory.mktemp("state")))
    yield make
    for each in made:
        stop_runners(each.home)


@pytest.fixture
def machine(make_machine):
    return make_machine()


def installed(name, install):
    """A folder of the cache, filled once however many test processes ask."""
    CACHE.mkdir(exist_ok=True)
    folder = CACHE / name.replace("/", "-")
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            for command in install(folder):
                done = subprocess.run(command, capture_output=True, text=True, env=REAL_ENVIRONMENT)
                if done.returncode:
                    missing(f"{name} could not be installed: {done.stderr[-300:]}")
            (folder / "ready").touch()
    return folder


REAL_ENVIRONMENT = dict(os.environ)  # with the user's registry settings


@pytest.fixture(scope="session")
def pypi():
    """The bin folder of an environment that holds only this requirement."""

    def install(requirement):
        def commands(folder):
            return [sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", "-q", requirement]

        return installed(f"{requirement}-py{sys.version_info.minor}", commands) / "bin"

    return install


@pytest.fixture(scope="session")
def client_program():
    def install(kind):
        if not shutil.which("npm"):
            missing("npm is absent, so the real client cannot be installed")
        folder = installed(CLIENTS[kind], lambda folder: [["npm", "install", "--prefix", folder, CLIENTS[kind]]])
        return str(folder / "node_modules" / ".bin" / kind)

    return install


class Conversation:
    def __init__(self, result):
        self.output = result["output"]
        self.bodies = [request["body"] for request in result["requests"]]
        self.requests = [json.dumps(body, ensure_ascii=False) for body in self.bodies]

    def first_with(self, text):
        """The number of the first request that holds a text; the first request is number 0."""
        return next((number for number, request in enumerate(self.requests) if text in request), None)


@pytest.fixture
def drive(machine, client_program):
    """Runs a real client in the machine's project, with only loopback where namespaces allow."""
    isolate = [
        "unshare",
        "-n" if os.geteuid() == 0 else "-rn",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
    ]
    if not shutil.which("unshare") or subprocess.run([*isolate, "true"], capture_output=True).returncode:
        isolate = []

    def run(kind, arguments, turns=(), **more):
        argv = [client_program(kind), *arguments]
        if more.get("prompts") and not shutil.which("tmux"):
            missing("tmux is absent, so there can be no interactive session")
        path = f"{machine.env['PATH']}:{Path(shutil.which('node')).parent}:/usr/sbin:/sbin"
        done = subprocess.run(
            [*isolate, sys.executable, Path(__file__).parent / "clients" / "drive.py"],
            input=json.dumps({"kind": kind, "argv": argv, "turns": list(turns), **more}),
            capture_output=True,
            text=True,
            cwd=machine.project,
            env=machine.env | {"PATH": path, "SHELL": "/bin/bash", "TERM": "xterm-256color"},
        )
        assert done.returncode == 0, done.stderr
        return Conversation(json.loads(done.stdout))

    return run
