"""Rows on standard output, and everything else on standard error."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import islice
from typing import Any

import click
import msgspec

MAX_TABLE_ROWS = 1000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")

Row = Mapping[str, Any]


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """Session text must not drive the terminal."""
    return "\n".join(_CONTROL.sub(" ", line) for line in text.split("\n"))


def print_rows(rows: Iterable[Row], columns: Sequence[str], output_format: str) -> None:
    printers = {"table": _table, "json": _json, "csv": _csv, "markdown": _markdown}
    printers[output_format](([row.get(name) for name in columns] for row in rows), columns)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console  # slow to import, and only a terminal needs it
    from rich.progress import Progress

    # No refresh thread: import forks its workers while the bar is up.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def _encoded(value: object) -> str:
    """JSON allows some control characters as they are; a terminal would obey them."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", _JSON.encode(value).decode())


def _text(value: object) -> str:
    if isinstance(value, list | dict | tuple | bool):
        return _encoded(value)
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


def _json(rows: Iterable[list[Any]], columns: Sequence[str]) -> None:
    sys.stdout.write("[")
    for number, row in enumerate(rows):
        sys.stdout.write((",\n" if number else "") + _encoded(dict(zip(columns, row, strict=True))))
    sys.stdout.write("]\n")


def _csv(rows: Iterable[list[Any]], columns: Sequence[str]) -> None:
    shown = printable if sys.stdout.isatty() else str

    def cell(value: object) -> str:
        is_formula = isinstance(value, str) and (
            value.lstrip()[:1] in ("=", "+", "-", "@") or value[:1] in ("\t", "\r")
        )
        return "'" * is_formula + shown(_text(value))

    writer = csv.writer(sys.stdout, lineterminator="\r\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)


def _markdown(rows: Iterable[list[Any]], columns: Sequence[str]) -> None:
    def line(values: Iterable[object]) -> str:
        cells = (_MARKDOWN.sub(r"\\\g<0>", _CONTROL.sub(" ", _text(value))) for value in values)
        return f"| {' | '.join(cells)} |"

    print(line(columns), "|" + " --- |" * len(columns), sep="\n")
    for row in rows:
        print(line(row))


def _table(rows: Iterable[list[Any]], columns: Sequence[str]) -> None:
    from rich import box  # slow to import, and the other formats do without it
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> str:
        return _CONTROL.sub(" ", f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else _text(value))

    shown = list(islice(rows, MAX_TABLE_ROWS + 1))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        is_number = any(type(row[index]) in (int, float) for row in shown)
        # Only prose wraps: ids and numbers stay whole.
        is_word = all(" " not in (text := cell(row[index])) and len(text) < 40 for row in shown)
        table.add_column(Text(cell(name)), justify="right" if is_number else "left", overflow="fold", no_wrap=is_word)
    for row in shown[:MAX_TABLE_ROWS]:
        table.add_row(*(Text(cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    whole = sum(max(map(len, [name, *(cell(row[i]) for row in shown)])) + 2 if column.no_wrap else 16
                for i, (name, column) in enumerate(zip(columns, table.columns, strict=True)))  # fmt: skip
    if whole > console.width:  # too many columns for this terminal: one block per row
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for row in shown[:MAX_TABLE_ROWS]:
            for name, value in zip(columns, row, strict=True):
                table.add_row(Text(cell(name)), Text(cell(value)))
            table.add_row()
    with console.capture() as captured:
        console.print(table)
    sys.stdout.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())
    if len(shown) > MAX_TABLE_ROWS:
        note(f"Only the first {MAX_TABLE_ROWS:,} rows are shown; --format csv or json gives all.")
