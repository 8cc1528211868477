"""`python -m kibitzer.runner STATE SOCKET LOCK` serves hooks; with STATE alone it stores the journals once.

With `STATE --mid-turn` it also learns from sessions whose agent is still at work.
"""

import os
import socket
import sys

from kibitzer import problems
from kibitzer.home import Home


def main(state: str, *arguments: str) -> int:
    home = Home.locate(state)
    os.umask(0o077)
    try:
        if len(arguments) == 2:
            from kibitzer.runner.server import Server

            listener, lock = map(int, arguments)
            Server(home, socket.socket(fileno=listener), lock).serve()
            return 0
        from kibitzer.runner.cleanup import store_and_clean_up

        os.nice(5)
        return 0 if store_and_clean_up(home, learns_mid_turn="--mid-turn" in arguments) else 1
    except Exception as error:
        problems.record(home, "runner", error)
        return 1


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # without waiting for background threads
