"""The default report in a terminal: what was said and what came of it, then what was found but not said."""

import click

from kibitzer.analysis.wording import dollars, lift, percent, saved
from kibitzer.cli.output import Row, counted, print_rows, printable

_TOO_FEW = "too few to tell"


def print_follow_rates(rows: list[Row], savings: list[Row], by: str | None) -> None:
    if given := [row for row in rows if row["suggested"]]:
        _print_given(given, by)
        _print_lifts(given, by)
    else:
        click.echo("No advice has been given yet. The coach runs where you have run `kibitzer init`.")
    if told := [row for row in savings if row["reading"] != _TOO_FEW]:
        _print_savings(told, by)
    if unsaid := [row for row in rows if not row["suggested"]]:
        _print_unsaid(unsaid, by)


def _print_given(rows: list[Row], by: str | None) -> None:
    suggested, followed, ignored, wrong = (
        sum(row[name] for row in rows) for name in ("suggested", "followed", "ignored", "wrong")
    )
    called_wrong = f", {wrong:,} called wrong (`kibitzer report wrong`)" if wrong else ""
    headline = f"{counted(suggested, 'suggestion')} given: {followed:,} followed, {ignored:,} ignored{called_wrong}."
    click.secho(headline, bold=True)
    cells = [
        {
            "given": row["suggested"],
            "followed": _out_of(row["follow_rate"], row["followed"] + row["ignored"]),
            "base rate": _out_of(row["base_rate"], row["base_known"]),
        }
        for row in rows
    ]
    _print_table(rows, cells, by)
    click.echo("\nRates are of known outcomes. The base rate is how often it happens with no advice.")
    if any(row["base_rate"] is None for row in rows):
        click.echo("For a base rate, run `kibitzer import`, or set `holdout = 0.2` under [coach] in config.toml.")


def _print_lifts(rows: list[Row], by: str | None) -> None:
    if told := [row for row in rows if row["reading"] != _TOO_FEW]:
        click.secho("\nDoes it change anything? In points over the base rate, with 95% intervals:", bold=True)
    for row in told:
        advised, unadvised = (_out_of(row[f"{side}_rate"], row[f"{side}_known"]) for side in ("compared", "base"))
        click.echo(f"{_name(row, by)}: {row['reading']}, {lift(row)}")
        click.secho(f"    {advised} with advice, {unadvised} without; {row['control']}", dim=True)
    if len(told) < len(rows):
        click.echo("To compare the two rates, a pattern needs 10 agents with known outcomes on each side.")


def _print_savings(rows: list[Row], by: str | None) -> None:
    click.secho("\nWhat it saved, against agents from which the holdout withheld it:", bold=True)
    for row in rows:
        click.echo(f"{_name(row, by)}: {row['reading']}")
        amounts = f"turns {saved(row, 'turns') or 'unknown'}, dollars {saved(row, 'dollars') or 'unknown'}"
        click.secho(f"    {amounts}; {row['said']:,} heard it and {row['withheld']:,} did not", dim=True)


def _print_unsaid(rows: list[Row], by: str | None) -> None:
    or_withheld = ", or where the holdout withheld it" if any(row["withheld"] for row in rows) else ""
    click.secho(f"\nIn sessions that had no coach{or_withheld}, it would have said:", bold=True)
    cells = [
        {
            "times": row["would_have_suggested"] + row["withheld"],
            "at stake": dollars(row["dollars_at_stake"]) if row["dollars_at_stake"] else None,
            "done anyway": _out_of(row["base_rate"], row["base_known"]),
        }
        for row in rows
    ]
    _print_table(rows, cells, by)
    if any(row["dollars_at_stake"] for row in rows):
        click.echo("\nAt stake is the most that following it could gain, at list prices. `kibitzer audit` has fixes.")


def _pattern(row: Row) -> str:
    return f"{row['suggestion_type']}@{row['pattern_version']}"


def _name(row: Row, by: str | None) -> str:
    return printable(_pattern(row) + (f" ({row['slice']})" if by else ""))


def _out_of(rate: float | None, known: int) -> str | None:
    return None if rate is None else f"{percent(rate)} of {known:,}"


def _print_table(rows: list[Row], cells: list[dict[str, object]], by: str | None) -> None:
    """Each row's cells, after its name. A column with nothing in it is left out."""
    lines = [
        {"pattern": _pattern(row), **({by: row["slice"]} if by else {}), **own, "wrong": row["wrong"] or None}
        for row, own in zip(rows, cells, strict=True)
    ]
    print_rows(lines, [name for name in lines[0] if any(line[name] is not None for line in lines)], "table")
