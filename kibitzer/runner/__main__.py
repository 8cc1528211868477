"""`python -m kibitzer.runner STATE SOCKET LOCK` serves hooks; with STATE alone it stores the journals once."""

import os
import socket
import sys

from kibitzer import problems
from kibitzer.home import Home


def main(state: str, *descriptors: str) -> int:
    home = Home.locate(state)
    os.umask(0o077)
    try:
        if descriptors:
            from kibitzer.runner.server import Server

            listener, lock = map(int, descriptors)
            Server(home, socket.socket(fileno=listener), lock).serve()
            return 0
        from kibitzer.runner.cleanup import store_and_clean_up

        os.nice(5)
        return 0 if store_and_clean_up(home) else 1
    except Exception as error:
        problems.record(home, "runner", error)
        return 1


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # without waiting for background threads
