"""The warm process: answers one request at a time, and exits when idle."""

import marshal
import os
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import msgspec

from kibitzer import files, problems
from kibitzer.home import Home
from kibitzer.hook import client
from kibitzer.hook.launcher import runner_command
from kibitzer.runner.handler import RequestHandler

IDLE_SECONDS = 15 * 60
FLUSH_EVERY_SECONDS = 30
_TICK_SECONDS = 0.25
_ACKNOWLEDGED = b"+"


class Server:
    def __init__(self, home: Home, listener: socket.socket, lock: int) -> None:
        self._home = home
        self._listener = listener
        self._lock = lock
        self._handler = RequestHandler(home, on_stuck=lambda _: os._exit(1), stays=True)  # the next hook starts another
        self._address = Path(client.socket_path(str(home.data)))
        self._own_files = self._stamps()
        self._idle_seconds = float(os.environ.get("KIBITZER_IDLE_SECONDS", IDLE_SECONDS))
        self._last_request = time.monotonic()
        self._flush_at = time.monotonic() + (FLUSH_EVERY_SECONDS if home.database.exists() else 1)
        self._flusher: subprocess.Popen[bytes] | None = None
        self._has_news = True
        self._requests = 0
        self._is_stopping = False

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        next_tick, has_work = 0.0, False
        while not self._is_stopping:
            if select.select([self._listener], [], [], 0 if has_work else _TICK_SECONDS)[0]:
                self._answer_one()
                has_work = False
            else:
                has_work = self._handler.use_idle_time()
            self._handler.observer.poll_sources()
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + _TICK_SECONDS
                os.utime(self._lock)
                self._tend(now)
        if self._stamps()[0] == self._own_files[0]:
            self._address.unlink()
        while select.select([self._listener], [], [], 0)[0]:
            self._answer_one()

    def _stop(self, *_: object) -> None:
        self._is_stopping = True

    def _stamps(self) -> tuple[files.Stamp, files.Stamp]:
        return files.stamp(self._address), files.stamp(client.__file__)

    def _tend(self, now: float) -> None:
        if self._stamps() != self._own_files:
            self._stop()  # replaced, upgraded, uninstalled, or its state was deleted
            return
        if self._flusher and self._flusher.poll() is not None:
            self._has_news |= self._flusher.returncode != 0
            self._flusher = None
        is_idle = now - self._last_request > self._idle_seconds
        if self._has_news and not self._flusher and (now >= self._flush_at or is_idle):
            # In a process of its own: the store's memory, its lock and its failures stay out of this one.
            self._flusher = subprocess.Popen(runner_command(self._home.data))
            self._has_news, self._flush_at = False, now + FLUSH_EVERY_SECONDS
        if is_idle:
            self._stop()

    def _answer_one(self) -> None:
        connection, _ = self._listener.accept()
        with connection:
            try:
                connection.settimeout(1)
                header, body = marshal.loads(b"".join(iter(lambda: connection.recv(1 << 18), b"")))
                connection.sendall(_ACKNOWLEDGED + self._reply(header, body))
            except (OSError, EOFError, ValueError, TypeError) as error:
                problems.record(self._home, "runner", f"a client went away before its answer: {error}")
        self._handler.finish()

    def _reply(self, header: dict[str, object], body: bytes) -> bytes:
        if "command" in header:
            self._is_stopping |= header["command"] == "stop"
            if self._is_stopping and self._flusher:
                # Whoever asked is about to use the store. A flush can be killed at any point.
                self._flusher.kill()
                self._flusher.wait()
            return msgspec.json.encode({"pid": os.getpid(), "requests": self._requests})
        self._requests += 1
        self._last_request, self._has_news = time.monotonic(), True
        return self._handler.answer(header, body)
