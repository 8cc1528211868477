"""`kibitzer hook`, for those who wire it by hand."""

import os

from kibitzer.hook import client


def environment() -> dict[str, str]:
    return {name: os.environ[name] for name in client.ENVIRONMENT if os.environ.get(name)}


def recover(state: str, header: dict[str, object], body: bytes, failure: OSError | None) -> bytes:
    from kibitzer.runner import fallback  # slow to import

    return fallback.recover(state, header, body, failure)


def run_hook(arguments: list[str]) -> None:
    state = os.environ.get("KIBITZER_HOME")
    if not state:
        from kibitzer.home import Home  # slow to import

        state = str(Home.locate().data)
    client.run(["--state", state, "--pid", str(os.getppid()), *arguments], environment(), recover)
