"""The default report in a terminal: what was said and what came of it, then what a backtest would have said."""

import click

from kibitzer.analysis.wording import dollars, lift, percent, saved
from kibitzer.cli.output import Row, counted, print_rows

_TOO_FEW = "too few to tell"


def print_follow_rates(rows: list[Row], savings: list[Row], by: str | None) -> None:
    given = [row for row in rows if row["suggested"] or row["withheld"]]
    if given:
        _print_given(given, by)
    else:
        click.echo("No advice has been given yet: `kibitzer init` starts the coach.")
    if savings:
        _print_savings(savings, by)
    if backtested := [row for row in rows if not row["suggested"] and not row["withheld"]]:
        click.secho("\nIn sessions that had no coach, it would have said:", bold=True)
        _print_cells([_backtest_cells(row, by) for row in backtested])
        click.echo(
            "\nAt stake is the most that following it could gain, at list prices. `kibitzer audit` has the fixes."
        )


def _print_given(rows: list[Row], by: str | None) -> None:
    suggested, followed, ignored, wrong = (
        sum(row[name] for row in rows) for name in ("suggested", "followed", "ignored", "wrong")
    )
    called_wrong = f", {wrong:,} called wrong (`kibitzer report wrong`)" if wrong else ""
    headline = f"{counted(suggested, 'suggestion')} given: {followed:,} followed, {ignored:,} ignored{called_wrong}."
    click.secho(headline, bold=True)
    _print_cells([_given_cells(row, by) for row in sorted(rows, key=lambda row: row["reading"] == _TOO_FEW)])
    click.echo("\nRates are of known outcomes. The base rate is how often it happens with no advice.")
    click.echo("Lift is in points over it, with a 95% interval, once each side has 10 outcomes.")
    if any(row["reading"] != _TOO_FEW and row["compared_known"] != row["followed"] + row["ignored"] for row in rows):
        click.echo("Compared is each agent's first advice; with a holdout, only what could have been withheld.")
    if any(row["base_rate"] is None for row in rows):
        click.echo("For a base rate, run `kibitzer import`, or set `holdout = 0.2` under [coach] in config.toml.")


def _print_savings(rows: list[Row], by: str | None) -> None:
    click.secho("\nWhat it saved, against agents from which the holdout withheld it:", bold=True)
    if told := [row for row in rows if row["reading"] != _TOO_FEW]:
        _print_cells([_savings_cells(row, by) for row in told])
    if len(told) < len(rows):
        click.echo(
            "A pattern is shown once 10 agents have heard it and 10 have not; `kibitzer report savings` counts them."
        )


def _savings_cells(row: Row, by: str | None) -> Row:
    return {
        **_name_cells(row, by),
        "heard": row["said"],
        "withheld": row["withheld"],
        "turns saved": saved(row, "turns"),
        "dollars saved": saved(row, "dollars"),
        "reading": row["reading"],
    }


def _name_cells(row: Row, by: str | None) -> Row:
    return {"pattern": f"{row['suggestion_type']}@{row['pattern_version']}", **({by: row["slice"]} if by else {})}


def _given_cells(row: Row, by: str | None) -> Row:
    has_reading = row["reading"] != _TOO_FEW
    known = row["followed"] + row["ignored"]
    return {
        **_name_cells(row, by),
        "given": row["suggested"],
        "wrong": row["wrong"] or None,
        "followed": f"{percent(row['follow_rate'])} of {known:,}" if known else None,
        "compared": _out_of(row, "compared") if has_reading and row["compared_known"] != known else None,
        "base rate": _out_of(row, "base") if row["base_known"] else None,
        "lift": f"{lift(row)} {row['reading']}, {row['control']}" if has_reading else None,
    }


def _backtest_cells(row: Row, by: str | None) -> Row:
    return {
        **_name_cells(row, by),
        "times": row["would_have_suggested"],
        "at stake": dollars(row["dollars_at_stake"]) if row["dollars_at_stake"] else None,
        "done anyway": _out_of(row, "base") if row["base_known"] else None,
        "wrong": row["wrong"] or None,
    }


def _out_of(row: Row, side: str) -> str:
    return f"{percent(row[f'{side}_rate'])} of {row[f'{side}_known']:,}"


def _print_cells(rows: list[Row]) -> None:
    """A column with nothing in it is left out."""
    print_rows(rows, [name for name in rows[0] if any(row[name] is not None for row in rows)], "table")
