"""The `kibitzer` command."""

import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        # Before click is imported: this runs for every event, and a usage error's exit 2 would stop the agent.
        from kibitzer.hook import client

        state = os.environ.get("KIBITZER_HOME")
        if not state:
            from kibitzer.home import Home

            state = str(Home.locate().data)
        environment = {name: os.environ[name] for name in client.ENVIRONMENT if os.environ.get(name)}
        client.run(["--state", state, "--pid", str(os.getppid()), *sys.argv[2:]], environment)
    else:
        from kibitzer.cli.main import cli

        cli(prog_name="kibitzer")


if __name__ == "__main__":
    main()
