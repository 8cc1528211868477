"""A turn's calls as rows of `tool_calls`."""

from operator import attrgetter

from msgspec.structs import astuple, replace

from kibitzer.bundle import vocabulary
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import Situation, ToolCall
from kibitzer.derive.shell_calls import leaves_a_check_running
from kibitzer.derive.state import MAX_WINDOW, Thread
from kibitzer.derive.turns import Turn
from kibitzer.sources import events, outcomes
from kibitzer.sources.events import Call, Event

_PROMPT_CHARS = 300
_INPUT_AND_OUTPUT = attrgetter("input_hash", "output_hash")
# Words of failure in what these print are not their own.
_PRINTS_FILES = frozenset({"read", "search", "git", "poll"})


def add_calls(
    turn: Turn, thread: Thread, situation: Situation, classifier: Classifier, root: str | None
) -> list[ToolCall]:
    turn_number = _turn_number(thread, turn.event)
    for call in turn.calls:
        row = _row(call, turn.event, thread, turn_number, situation)
        classifier.describe(row, call.cwd or turn.event.payload.cwd, root)
        _judge(row, call, root)
        row.tags = _tags(row, thread.calls)
        thread.calls.append(row)
        thread.numbered.add(call.tool_use_id)
    rows = thread.calls[-len(turn.calls) :]
    if len(thread.calls) > 2 * MAX_WINDOW:
        del thread.calls[:-MAX_WINDOW]
    return rows


def amended(row: ToolCall, call: Call, thread: Thread, root: str | None) -> ToolCall:
    """A command's row with the result that came later. It takes the place of the old one."""
    new = replace(row)
    _judge(new, call, root)
    earlier = [each for each in thread.calls if each.sequence_number < row.sequence_number]
    new.tags = _tags(new, earlier) if earlier else [*new.actions, new.outcome, *["failed"] * new.failed]
    if len(earlier) < len(thread.calls) and thread.calls[len(earlier)].sequence_number == row.sequence_number:
        thread.calls[len(earlier)] = new
    return new


def _judge(row: ToolCall, call: Call, root: str | None) -> None:
    """Fill in how the call ended."""
    row.outcome, row.error_class = outcomes.outcome_and_class(call)
    row.output, row.output_hash, row.duration_ms = call.tool_response or None, call.response_hash, call.duration_ms
    if row.outcome == "ok" and row.command and leaves_a_check_running(row.command, row.steps or []):
        row.outcome, row.error_class = "cancelled", "no_result"
    row.failed = row.outcome == "error"
    if row.command and row.error_class in (None, "no_result") and _PRINTS_FILES.isdisjoint(row.actions):
        row.failed = outcomes.shows_failure(call.tool_response)
    row.error_signature = outcomes.error_signature(call.tool_response, root) if row.failed else None


def _turn_number(thread: Thread, event: Event) -> int:
    """Parallel calls that are reported one by one share the id of the model's response."""
    if not thread.calls:
        return 1
    latest = thread.calls[-1]
    if event.event_name != events.BATCH and latest.message_id and latest.message_id == event.payload.message_id:
        return latest.turn_number
    return latest.turn_number + 1


def _row(call: Call, event: Event, thread: Thread, turn_number: int, situation: Situation) -> ToolCall:
    row = ToolCall(
        *astuple(situation),
        sequence_number=thread.calls[-1].sequence_number + 1 if thread.calls else 1,
        turn_number=turn_number,
        tool_use_id=call.tool_use_id,
        message_id=event.payload.message_id,
        called_at=event.received_at,
        tool_name=call.tool_name,
        arguments=call.tool_input,
        input_hash=call.input_hash,
        actions=[],
        outcome="",
        failed=False,
        output_hash=0,
        output_chars=call.response_chars,
        waited_ms=call.waited_ms,
    )
    row.prompt = thread.prompt and thread.prompt[:_PROMPT_CHARS]
    if change := call.change:
        row.changed_lines, row.added_text, row.removed_text = change.lines, change.added, change.removed
        row.renamed_from, row.renamed_to = change.renamed_from, change.renamed_to
    if disk := call.disk:
        row.fingerprint, row.uses_tabs, row.mismatch = disk.fingerprint, disk.uses_tabs, disk.mismatch
        row.test_file, row.imports = disk.test_file, disk.imports or None
    return row


def _tags(row: ToolCall, earlier: list[ToolCall]) -> list[str]:
    """The words that a pattern's `due`, `skip_unless` and calls_since() can name."""
    rules = vocabulary("situation")["tags"]
    latest = earlier[-rules["repeat_within"] :]
    tags = [*row.actions, row.outcome]
    if row.failed:
        tags.append("failed")
    if "shell" not in row.actions and not set(row.actions).isdisjoint(rules["file_tool"]):
        tags.append("file_tool")
    if row.renamed_from:
        tags.append("rename")
    if row.imports:
        tags.append("stale_import")
    if (row.input_hash, row.output_hash) in map(_INPUT_AND_OUTPUT, latest):
        tags.append("repeat")
    if row.mode_switches != (latest[-1].mode_switches if latest else 0):
        tags.append("mode")
    if row.context_number != (latest[-1].context_number if latest else 1):
        tags.append("compacted")
    return tags
