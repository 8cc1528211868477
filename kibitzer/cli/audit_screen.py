"""The audit as text that fits one screen."""

import textwrap
from datetime import UTC, datetime

import click

from kibitzer.analysis.audit import Audit, Finding, Spend
from kibitzer.cli.output import counted, printable

# Of 40, two are for the command and the next prompt.
SCREEN_LINES = 38
_PROJECT_LINES = 5
_LISTED_FINDINGS = 3
_BAR = 20
_LABEL = 11


def screen(audit: Audit, width: int, shows_all: bool, by_project: bool) -> list[str]:
    findings = audit.rows if by_project else audit.ranked
    top = [*_spend(audit, width, shows_all), ""]
    if not findings:
        return [*top, "Nothing is at stake by any of the findings."]
    top.append(click.style("At stake, largest first.", bold=True) + " Findings overlap, so they do not add up.")
    blocks = [_block(each, width) for each in findings]
    if shows_all or by_project:
        return [*top, *(line for block in blocks for line in block)]
    for whole in range(min(len(blocks), SCREEN_LINES), -1, -1):
        lines = [*top, *(line for block in blocks[:whole] for line in block), *_rest(findings[whole:], width)]
        if len(lines) <= SCREEN_LINES:
            break
    return lines


def _spend(audit: Audit, width: int, shows_all: bool) -> list[str]:
    spend, tokens = audit.spend, sum(each.tokens for each in audit.spend)
    total = f"{_dollars(audit.dollars)} at list prices" if audit.dollars else f"{_tokens(tokens)} tokens"
    days = dict.fromkeys([_day(min(each.first_at for each in spend)), _day(max(each.last_at for each in spend))])
    lines = [
        click.style(total, bold=True)
        + f" in {counted(sum(each.sessions for each in spend), 'session')}, {' to '.join(days)}."
    ]
    if audit.dollars:
        lines.append("On a subscription you pay no such sum: read the shares.")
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
    amount = _dollars(dollars) if dollars else f"{_tokens(tokens)} tok" if tokens else "unknown"
    bar = "█" * round(_BAR * (share or 0))
    return f"{amount:>8} {_percent(share):>4}  {name}  {bar and click.style(bar, dim=True)}".rstrip()


def _block(finding: Finding, width: int) -> list[str]:
    where = [
        finding.project_name,
        finding.happened_at and _day(finding.happened_at),
        finding.session_id and f"session {finding.session_id[:13]}",
    ]
    place = ", ".join(part for part in where if part)
    example = f"{finding.example} ({place})" if finding.example and place else finding.example or place
    lines = ["", _heading(finding, width)]
    # A fix is never cut short, since it is to be copied.
    for label, text, most in (("Example", example, 2), ("Fix", finding.fix, None), ("Trade", finding.trade, 2)):
        for number, line in enumerate(_wrapped(text or "", width - _LABEL - 4, most)):
            margin = click.style(f"{'' if number else label:>{_LABEL + 2}}  ", dim=True)
            lines.append(margin + click.style(line, fg="green" if label == "Fix" else None))
    return lines


def _heading(finding: Finding, width: int) -> str:
    if finding.dollars_at_stake is not None:
        amount, unit = _dollars(finding.dollars_at_stake), ""
    elif finding.tokens_at_stake is not None:
        amount, unit = f"{_tokens(finding.tokens_at_stake)} tok", ""
    elif (hours := finding.hours_at_stake) is not None:
        amount, unit = f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.0f} min", " (share of time)"
    else:
        amount, unit = "", ""
    title = _cut(finding.title or "", width - _LABEL - 4 - len(unit))
    return click.style(f"{amount:>8} {_percent(finding.share):>4}  {title}", bold=True) + unit


def _rest(findings: list[Finding], width: int) -> list[str]:
    listed = [_heading(each, width) for each in findings[:_LISTED_FINDINGS]]
    more = f"All {len(findings)} others: kibitzer audit --all. " if findings else ""
    return [*[""] * bool(listed), *listed, "", f"{more}Apply fixes: kibitzer ratchet --apply"]


def _wrapped(text: str, width: int, most: int | None) -> list[str]:
    return textwrap.wrap(printable(text), width, max_lines=most, placeholder=" …", break_on_hyphens=False)


def _cut(text: str, width: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _dollars(amount: float) -> str:
    return f"${amount:,.0f}" if abs(amount) >= 100 else "<$0.01" if 0 < amount < 0.005 else f"${amount:.2f}"


def _tokens(count: float) -> str:
    size, letter = next((each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= each[0]), (1, ""))
    return f"{count / size:.{int(size > 1 and count < 10 * size)}f}{letter}"


def _percent(share: float | None) -> str:
    return "" if share is None else "<1%" if share < 0.005 else f"{share:.0%}"


def _day(time: datetime) -> str:
    return f"{time.replace(tzinfo=UTC).astimezone():%Y-%m-%d}"
