"""Rows on standard output, and everything else on standard error."""

import csv
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import islice
from typing import Any

import click
import msgspec

MAX_TABLE_ROWS = 1000
_PROSE_WIDTH = 16
_GAP = "  "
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
    from rich.cells import cell_len  # the other formats do without rich

    fetched = list(islice(rows, MAX_TABLE_ROWS + 1))
    shown = [[_cell(value) for value in row] for row in fetched[:MAX_TABLE_ROWS]]
    names = [_cell(name) for name in columns]
    is_number = [any(type(row[index]) in (int, float) for row in fetched) for index in range(len(names))]
    widths = [max(map(cell_len, column)) for column in zip(names, *shown, strict=True)]
    whole_width = sum(widths) + len(_GAP) * (len(widths) - 1)

    def line(cells: list[str]) -> str:
        paddings = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = zip(cells, paddings, is_number, strict=True)
        return _GAP.join(padding + cell if right else cell + padding for cell, padding, right in padded).rstrip()

    if sys.stdout.isatty() and whole_width > shutil.get_terminal_size().columns:
        _wrapped_table(shown, names, is_number)
    else:  # laying out a row with rich takes half a millisecond
        click.echo("\n".join([line(names), "─" * whole_width, *map(line, shown)]))
    if len(fetched) > MAX_TABLE_ROWS:
        note(f"Only the first {MAX_TABLE_ROWS:,} rows are shown; --format csv or json gives all.")


def _wrapped_table(rows: list[list[str]], names: list[str], is_number: list[bool]) -> None:
    """Prose wraps, and then headings take a line a word. If that is not enough, each row becomes a block."""
    from rich import box  # slow to import
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    is_prose = [any(" " in row[index] or len(row[index]) >= 40 for row in rows) for index in range(len(names))]
    console = Console()

    def fits(headings: list[str]) -> bool:
        widths = (max(map(len, [*name.split("\n"), *(row[i] for row in rows)])) for i, name in enumerate(headings))
        needed = (_PROSE_WIDTH if wraps else width + 2 for width, wraps in zip(widths, is_prose, strict=True))
        return sum(needed) <= console.width

    if headings := next(filter(fits, [names, [name.replace("_", "_\n") for name in names]]), None):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, right, wraps in zip(headings, is_number, is_prose, strict=True):
            table.add_column(Text(name), justify="right" if right else "left", overflow="fold", no_wrap=not wraps)
        for row in rows:
            table.add_row(*map(Text, row))
    else:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for row in rows:
            for name, value in zip(names, row, strict=True):
                table.add_row(Text(name), Text(value))
            table.add_row()
    with console.capture() as captured:
        console.print(table)
    sys.stdout.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())


def _cell(value: object) -> str:
    return _CONTROL.sub(" ", f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else _text(value))
