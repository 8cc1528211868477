"""Values as a page shows them."""

from datetime import datetime, timedelta

from kibitzer.analysis.wording import dollars, local
from kibitzer.sources.outgoing import masked

# Columns that name something. Masking would take an id for a secret.
_NAMES = {"session_id", "agent_id", "tool_use_id", "suggestion_type", "project", "slice", "model", "label"}


def quoted(text: str | None, width: int = 2000, showing: str | None = None) -> str:
    """For all session text. It is masked before it is cut, since half a secret may look harmless."""
    whole = masked(text or "")
    if showing and (start := whole.lower().find(showing.lower())) > width // 2:
        whole = "…" + whole[start - width // 4 :]
    return whole if len(whole) <= width else whole[: width - 1].rstrip() + "…"


def advice(message: str | None) -> str:
    return quoted(message).replace("[kibitzer] ", "") or "Its text is not kept."


def cell(value: object, column: str) -> str:
    """Of a report with no template of its own, where any text may be a session's."""
    if column == "arguments" or isinstance(value, dict):
        return "(not shown)"
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float() if column.startswith("dollars"):
            return dollars(value)
        case int() | float():
            return f"{value:,}"
        case datetime():
            return local(value)
        case list() | tuple():
            return ", ".join(cell(each, column) for each in value)
    return str(value) if column in _NAMES else quoted(str(value), 400)


def count(number: float | None, noun: str = "") -> str:
    return f"{number or 0:,}" + (f" {noun}{'s' * (number != 1)}" if noun else "")


def short_count(number: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:.3g}"


def duration(span: timedelta) -> str:
    minutes = round(span.total_seconds() / 60)
    if minutes >= 48 * 60:
        return f"{round(minutes / 1440)} days"
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes or 'under 1'} min"
