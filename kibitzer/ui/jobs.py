"""The site's slow work, as a program: `backtest`, or `audit` with its projects and first day as JSON."""

import sys
from datetime import datetime
from functools import partial

import msgspec

from kibitzer.analysis.audit import run_audit
from kibitzer.analysis.baseline import renew_baseline
from kibitzer.analysis.queries import open_queries
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.store.scope import Scope


def main(job: str, filters: str = "") -> None:
    if job == "backtest":
        renew_baseline(Home.locate(), lambda *_: None, partial(print, file=sys.stderr))
    else:
        with open_queries(Home.locate(), Scope()) as runner:
            projects, since = msgspec.json.decode(filters, type=tuple[list[str] | None, datetime | None])
            runner.set_variables({"projects": projects, "since": since})
            sys.stdout.buffer.write(msgspec.json.encode(run_audit(runner)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KibitzerError as error:
        sys.exit(str(error))
