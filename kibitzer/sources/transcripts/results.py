"""How a call ended, in one form for every host."""

from typing import NamedTuple

from kibitzer.sources.events import Call
from kibitzer.sources.outcomes import failure_text


class Result(NamedTuple):
    text: str
    is_error: bool = False
    job: str | None = None  # the background job that the call started
    is_pending: bool = False
    is_interrupt: bool = False
    late_results: list[Call] | None = None


def exited(code: int, output: str) -> Result:
    return Result(failure_text(code, output), is_error=True) if code else Result(output)


def timed_out(output: str) -> Result:
    return Result(f"Command timed out\n{output}", is_error=True)


def killed(output: str) -> Result:
    return Result(output, is_error=True, is_interrupt=True)
