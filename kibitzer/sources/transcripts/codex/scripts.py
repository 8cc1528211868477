"""The calls that an `exec` script made, and how each ended.

Newer clients record an item for each. Otherwise there is only the script's text, and what it chose to print.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime

from kibitzer.sources.transcripts.codex import records
from kibitzer.sources.transcripts.codex.javascript import tool_calls
from kibitzer.sources.transcripts.codex.records import PATCH, POLL, SHELL, Item, Result, Use
from kibitzer.sources.trim import response_text

_HEADER = re.compile(r"Script (\w+)(?: with cell ID (\w+))?[^\n]*\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?")
_ERROR = re.compile(r"(?m)^Script error:\s?")
_SCRIPTS_OWN_ERROR = re.compile(r"\w{0,40}Error\b")
_FRAMED = re.compile(r"(?m)^(?=Exit code: -?\d+\nWall time)")
# As in `exit=0`, `SESSION_ID: 12`, or JSON that was cut short.
_PRINTED_CODE = re.compile(r"""(?i)\b(?:exit(?:[_ ]?code)?|rc)"?(?:[=:] ?|(?<=code) )(-?\d{1,10})\b""")
_PRINTED_PROCESS = re.compile(r"""(?i)\b(?:session(?:[_ ]?id)?|sid)"?[=: ] ?(\d{1,10})\b""")
_MAX_STEPS = 200


@dataclass(eq=False)
class Step:
    """One call in a script."""

    use: Use
    is_certain: bool = True
    raises: bool = True  # whether its failure stops the script
    result: Result = field(default_factory=Result)
    item_id: str | None = None
    call_id: str | None = None  # once it is recorded

    @property
    def is_known(self) -> bool:
        """Whether the text says what it ran or patched."""
        key = {SHELL: "command", PATCH: "file_path"}.get(self.use.name)
        return not key or bool(self.use.arguments.get(key))


class Script:
    def __init__(self, call_id: str, turn: str, source: str, started_at: datetime) -> None:
        self.call_id, self.turn, self.source, self.started_at = call_id, turn, source, started_at
        self.steps = _planned(source)
        self.cell: str | None = None  # while it runs in the background
        self.output = Result()
        self.is_recorded = False
        self._blocks: list[str] = []

    def expects(self, item: Item) -> bool:
        return any(not step.item_id and _is_same(step.use, item.use) for step in self.steps)

    def add_item(self, item: Item) -> Step:
        waiting = [step for step in self.steps if not step.item_id and _kind(step.use) == _kind(item.use)]
        exact = (step for step in waiting if _is_same(step.use, item.use))
        # A command that the text gives in full is that command or none.
        vague = (step for step in waiting if not step.is_known or "${" in str(step.use.arguments.get("command", "${")))
        step = next(exact, None) or next(vague, None)
        if step is None:
            self.steps.append(step := Step(item.use))
        elif item.use.name == SHELL or not step.is_known:
            step.use = item.use
        step.item_id, step.result = item.id, item.result
        return step

    def add_output(self, given: object) -> None:
        """From the script's own result, or from a wait for it."""
        blocks = [response_text([block]) for block in given] if isinstance(given, list) else [response_text(given)]
        header = _HEADER.match(blocks[0]) if blocks else None
        if header:
            blocks[0] = blocks[0][header.end() :]
        self._blocks += filter(None, blocks)
        state, self.cell = header.groups() if header else (None, None)
        self.output = records.result_of("\n".join(filter(None, blocks)))
        self.output.is_refused |= state == "failed" or bool(_ERROR.match(self.output.output))
        if not self.cell:
            self._assign_results(is_completed=state == "completed")

    def _assign_results(self, is_completed: bool) -> None:
        blocks, error = _before_error(self._blocks) if not is_completed else (self._blocks, None)
        commands = [step for step in self.steps if step.use.name in (SHELL, POLL)]
        printed = _printed_results(blocks, self.source) if any(not step.item_id for step in commands) else []
        if error is not None:
            self._assign_error(records.result_of(error), len(printed))
            commands = [step for step in commands if step in self.steps and not step.result.is_error]
        if len(commands) == 1:
            printed = printed[-1:] or [Result("\n".join(blocks))]
        for step, result in zip(commands, printed, strict=True) if len(commands) == len(printed) else ():
            step.result = step.result if step.item_id else result
        may_hide_errors = "catch" in self.source or "allSettled" in self.source
        for step in self.steps:
            if len(self.steps) == 1 and not step.result.output and not step.item_id and step not in commands:
                step.result.output = "\n".join(blocks)
            if is_completed and step.raises and step.is_certain and not may_hide_errors and not step.result.has_ended:
                step.result.exit_code = 0

    def _prints_as_it_goes(self) -> bool:
        """Then the number of results that it printed tells how far it got."""
        parts = self.source.split("tools.")
        is_in_turn = "Promise." not in self.source and "text(" in "".join(parts[:2])
        return is_in_turn and self.source.count("text(") >= len(parts) - 2

    def _assign_error(self, error: Result, printed: int) -> None:
        """The step that raised it, where that can be told. Those before it worked, and those after it never ran."""
        if error.output.startswith("SyntaxError"):
            self.steps = [step for step in self.steps if step.item_id]
        if not error.has_ended:  # in words that we do not know, so it may come from any tool
            if len(self.steps) == 1 and not self.steps[0].item_id and not _SCRIPTS_OWN_ERROR.match(error.output):
                self.steps[0].result = Result(error.output, is_refused=True)
            return
        kind = PATCH if error.output.startswith((PATCH, "patch ")) else SHELL
        suspects = [step for step in self.steps if step.use.name == kind and not step.item_id]
        if kind == PATCH:
            named = [step for step in suspects if any(_names(error, path) for path in step.use.arguments["files"])]
            suspects = (named or suspects)[:1]
        elif len(suspects) > 1 and self._prints_as_it_goes():
            suspects = suspects[printed : printed + 1]
        if len(suspects) != 1 or any(step.result.output == error.output for step in self.steps if step.item_id):
            return
        suspects[0].result = error
        if "Promise." not in self.source:
            place = next(number for number, step in enumerate(self.steps) if step is suspects[0])
            for step in self.steps[:place]:
                step.result.exit_code = 0 if step.raises and not step.item_id else step.result.exit_code
            self.steps[place + 1 :] = [step for step in self.steps[place + 1 :] if step.item_id]


def _planned(source: str) -> list[Step]:
    steps: list[Step] = []
    for call in tool_calls(source)[:_MAX_STEPS]:
        use = records.use_of(call.tool, {} if call.argument is None else call.argument)
        polls_own_command = use.name == POLL and "session_id" not in use.arguments and bool(steps)
        if not polls_own_command:
            steps.append(Step(use, call.is_certain, raises=call.tool not in ("exec_command", POLL)))
    return steps


def _before_error(blocks: list[str]) -> tuple[list[str], str | None]:
    for number, block in enumerate(blocks):
        if found := _ERROR.search(block):
            return [*blocks[:number], block[: found.start()]], block[found.end() :]
    return blocks, None


def _printed_results(blocks: list[str], source: str) -> list[Result]:
    results: list[Result] = []
    unlabelled: list[str] = []
    for block in blocks:
        found = [records.result_of(part) for part in _FRAMED.split(block)[1:]]
        found = found or _json_results(records.parsed(block) if block.startswith(("{", "[")) else None)
        if not found and (labelled := _labelled_result(block, source)):
            found = [labelled]
        for result in found:
            result.output = result.output or "\n".join(unlabelled)
        results += found
        unlabelled = [] if found else [*unlabelled, block]
    if len(results) == 1 and not results[0].output:  # the code was printed first
        results[0].output = "\n".join(unlabelled)
    return results


def _json_results(value: object, depth: int = 0) -> list[Result]:
    if isinstance(value, dict) and (isinstance(value.get("exit_code"), int) or "session_id" in value):
        result = records.ended(value.get("exit_code"), str(value.get("output") or ""))
        result.process = None if result.has_ended else str(value["session_id"])
        return [result]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [result for each in inner if depth < 3 for result in _json_results(each, depth + 1)]


def _labelled_result(block: str, source: str) -> Result | None:
    """Only a script that asks for the exit code or the process can have printed it."""
    ends, is_json = f"{block[:300]}\n{block[-300:]}", '{"chunk_id":' in block[:300]
    if "exit_code" in source and re.fullmatch(r"-?[0-9]{1,3}", block):
        return records.ended(int(block), "")
    for field_name, label in (("exit_code", _PRINTED_CODE), ("session_id", _PRINTED_PROCESS)):
        if (is_json or f".{field_name}" in source) and (numbers := label.findall(ends)):
            output = block if "\n" in block or is_json else ""
            return (
                records.ended(int(numbers[-1]), output) if label is _PRINTED_CODE else Result(output, None, numbers[-1])
            )
    return None


def _names(error: Result, path: str) -> bool:
    return re.split(r"[/\\]", path)[-1] in error.output.partition("\n")[0]


def _kind(use: Use) -> str:
    """A script spells an MCP tool's name in its own way."""
    return "mcp" if use.name.startswith("mcp__") else use.name


def _is_same(planned: Use, done: Use) -> bool:
    return planned.name == done.name == SHELL and planned.arguments == done.arguments
