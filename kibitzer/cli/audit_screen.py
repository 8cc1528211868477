"""The audit as text that fits one screen."""

import textwrap
from datetime import datetime

import click

from kibitzer.analysis import wording
from kibitzer.analysis.audit import Audit, Finding, Spend
from kibitzer.cli.output import counted, printable

# Of 40, two are for the command and the next prompt.
SCREEN_LINES = 38
_PROJECT_LINES = 5
_NEXT_STEP = "To make changes: kibitzer ratchet --apply"
_EXAMPLE_CHARS = 300
_BAR = 20
_LABEL = 11


def screen(audit: Audit, width: int, shows_all: bool, by_project: bool) -> list[str]:
    findings = audit.rows if by_project else audit.ranked
    top = [*_spend(audit, width, shows_all), ""]
    if not findings:
        return [*top, "Nothing was found to be at stake."]
    caution = "A share is of its own project." if by_project else "Findings overlap, so they do not add up."
    top.append(f"{click.style('What is at stake.', bold=True)} {caution}")
    blocks = [_block(each, width) for each in findings]
    if shows_all or by_project:
        return [*top, *(line for block in blocks for line in block)]
    room = SCREEN_LINES - len(top) - 2
    for number, block in enumerate(blocks):
        # Room is kept for the heading of at least one more.
        if len(block) + 2 * (number + 1 < len(blocks)) > room:
            headings = [_heading(each, width) for each in findings[number : number + room - 1]]
            return [*top, "", *headings, "", f"All {len(findings)} in full: kibitzer audit --all. {_NEXT_STEP}"]
        top += block
        room -= len(block)
    return [*top, "", _NEXT_STEP]


def _spend(audit: Audit, width: int, shows_all: bool) -> list[str]:
    spend, tokens = audit.spend, sum(each.tokens for each in audit.spend)
    in_tokens = f"{_tokens(tokens)} tokens" if tokens else "No token counts"
    total = f"{wording.dollars(audit.dollars)} at list prices" if audit.dollars else in_tokens
    days = dict.fromkeys([_day(min(each.first_at for each in spend)), _day(max(each.last_at for each in spend))])
    lines = [
        click.style(total, bold=True)
        + f" in {counted(sum(each.sessions for each in spend), 'session')}, {' to '.join(days)}."
    ]
    if audit.dollars:
        lines.append("On a subscription, read the shares rather than the dollars.")
    if models := sorted({model for each in spend for model in each.unpriced_models}):
        unpriced = _tokens(sum(each.unpriced_tokens for each in spend))
        lines += _wrapped(f"No price for {unpriced} tokens of {', '.join(models)}.", width, 2)
    shown = spend if shows_all or len(spend) <= _PROJECT_LINES else spend[: _PROJECT_LINES - 1]
    groups = [(each.project_name or "(no project)", [each]) for each in shown]
    if others := spend[len(shown) :]:
        groups.append((f"{len(others)} other projects", others))
    name_width = min(max(len(name) for name, _ in groups), width - _BAR - 17)
    return [*lines, "", *(_project(audit, _cut(name, name_width).ljust(name_width), rows) for name, rows in groups)]


def _project(audit: Audit, name: str, rows: list[Spend]) -> str:
    dollars, tokens = sum(each.dollars or 0 for each in rows), sum(each.tokens for each in rows)
    whole = audit.dollars or sum(each.tokens for each in audit.spend)
    share = (dollars if audit.dollars else tokens) / whole if dollars or (whole and not audit.dollars) else None
    amount = wording.dollars(dollars) if dollars else f"{_tokens(tokens)} tok" if tokens else "unknown"
    bar = "█" * round(_BAR * (share or 0))
    return f"{_figures(amount, share)}  {name}  {bar and click.style(bar, dim=True)}".rstrip()


def _block(finding: Finding, width: int) -> list[str]:
    where = [
        finding.project_name,
        finding.happened_at and _day(finding.happened_at),
        finding.session_id and f"session {finding.session_id[:13]}",
    ]
    place = ", ".join(part for part in where if part)
    example = _cut(finding.example or "", _EXAMPLE_CHARS)
    example = f"{example} ({place})" if example and place else example or place
    lines = ["", _heading(finding, width)]
    for label, text in (("Example", example), ("Fix", finding.fix), ("Trade", finding.trade)):
        for number, line in enumerate(_wrapped(text or "", width - _LABEL - 4)):
            margin = click.style(f"{'' if number else label:>{_LABEL + 2}}  ", dim=True)
            lines.append(margin + click.style(line, fg="green" if label == "Fix" else None))
    return lines


def _heading(finding: Finding, width: int) -> str:
    if finding.dollars_at_stake is not None:
        amount, unit = wording.dollars(finding.dollars_at_stake), ""
    elif finding.tokens_at_stake is not None:
        amount, unit = f"{_tokens(finding.tokens_at_stake)} tok", ""
    elif finding.hours_at_stake is not None:
        amount, unit = wording.hours(finding.hours_at_stake), " (share of time)"
    else:
        amount, unit = "", ""
    title = _cut(finding.title or "", width - _LABEL - 4 - len(unit))
    return click.style(f"{_figures(amount, finding.share)}  {title}", bold=True) + unit


def _wrapped(text: str, width: int, most: int | None = None) -> list[str]:
    return textwrap.wrap(printable(text), width, max_lines=most, placeholder=" …", break_on_hyphens=False)


def _cut(text: str, width: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _tokens(count: float) -> str:
    size, letter = next((each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= each[0]), (1, ""))
    return f"{count / size:.{int(size > 1 and count < 10 * size)}f}{letter}"


def _figures(amount: str, share: float | None) -> str:
    return f"{amount:>8} {'' if share is None else wording.percent(share):>4}"


def _day(time: datetime) -> str:
    return wording.local(time, "%Y-%m-%d")
