"""The `kibitzer` command."""

import atexit
import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"--help", "-h"} & set(sys.argv):
        # Without click: this runs for every event, and the exit 2 of a usage error would stop the agent.
        from kibitzer.hook.console import run_hook

        run_hook(sys.argv[2:])
    else:
        atexit.register(gc.freeze)  # or Python spends 50 ms at exit collecting what the system frees anyway
        from kibitzer.cli.main import cli

        cli(prog_name="kibitzer")


if __name__ == "__main__":
    main()
