"""Options that several commands share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv", "markdown"], case_sensitive=False),
    default="table",
    help="How to print the rows.",
)
from_option = click.option(
    "--from",
    "exports",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="Read this export instead of the store. Repeat it for several.",
)


class When(click.ParamType[datetime]):
    """A local date or time, or an age. A bare date given as an end means the end of that day."""

    name = "when"

    def __init__(self, is_end: bool = False) -> None:
        self._is_end = is_end

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        text = str(value).strip().upper()
        try:
            if age := re.fullmatch(r"(\d+) ?(H|D|W|HOURS?|DAYS?|WEEKS?)", text):
                return datetime.now(UTC) - timedelta(hours=int(age[1]) * {"H": 1, "D": 24, "W": 168}[age[2][0]])
            if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
                start = datetime(int(day[1]), int(day[2]), int(day[3]))
                return (start + timedelta(days=self._is_end)).astimezone(UTC)
            return datetime.fromisoformat(text).astimezone(UTC)
        except (ValueError, OverflowError):
            self.fail(
                f"{value!r} is not clear; give the year first (2027-01-31) or an age (30d, 4w, 12h)",
                param,
                ctx,
            )


def scope_options(command: Command) -> Command:
    for option in (
        click.option("--until", type=When(is_end=True), help="Up to and including this date."),
        click.option("--since", type=When(), help="From this date (2027-01-31) or age (30d)."),
        click.option("--project", help="Only this project: its folder, or its name."),
    ):
        command = option(command)
    return command
