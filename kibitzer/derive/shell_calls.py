"""What a row of `tool_calls` says of a shell command: its steps, its file and its search term."""

import posixpath
import re
from collections.abc import Sequence
from functools import cache
from zlib import crc32

from kibitzer.bundle import vocabulary
from kibitzer.derive.commands import Step
from kibitzer.derive.rows import ShellStep, ToolCall
from kibitzer.sources.patches import patched_files
from kibitzer.sources.paths import absolute, relative

_MAX_STEPS = 16
_ONLY_PRINT = ("echo", "true", "printf", "write-output", "write-host")
_CHECKS = frozenset({"test", "lint", "build", "check"})
# A pipeline with its redirections, and the single `&` that may end it.
_IN_BACKGROUND = re.compile(r"""((?>(?:[^;&\n'"]++|'[^']*+'|"[^"]*+"|(?<=>)&|&(?=>))+))(&(?!&))?""")


def describe(row: ToolCall, all_steps: Sequence[Step], cwd: str | None, root: str | None) -> str | None:
    """Returns the path of the file that it read or edited."""
    row.actions += {action: None for step in all_steps for action in step.actions}
    steps = [step for step in all_steps if step.actions or step.name not in _ONLY_PRINT]
    row.steps = [_stored_step(step, cwd, root) for step in steps[:_MAX_STEPS]]
    row.bare_command = "; ".join([step.text for step in row.steps])[:400] or None
    if (folder := _folder_of(steps[0], cwd) if steps else cwd) and folder != root:
        # The same command in another folder is another call.
        row.input_hash = crc32(folder.encode(errors="replace"), row.input_hash)
    if "search" in row.actions:
        row.search_term = _search_term(steps)
    return _touched_file(row, steps, cwd) if "edit" in row.actions or "read" in row.actions else None


def _search_term(steps: list[Step]) -> str | None:
    search = next((step for step in steps if "search" in step.actions and step.operands), None)
    if search is None or search.name != "find":
        return search.operands[0] if search else None
    has_one_name = sum(option in ("-name", "-iname") for option in search.options) == 1
    return search.operands[-1] if has_one_name and "-exec" not in search.options else None


def _touched_file(row: ToolCall, steps: list[Step], cwd: str | None) -> str | None:
    for step in [step for action in ("edit", "read") for step in steps if action in step.actions]:
        names = patched_files(row.command or "")[:1] if step.name == "apply_patch" else step.operands
        if not names:
            continue
        name = names[0] if step.name in _syntax("pipe_writers") else names[-1]
        if name.startswith(("$", "~")):
            return None
        if "read" in step.actions:
            row.read_range = "all" if len(steps) == 1 and _reads_whole_file(step) else (row.command or "")[:200]
        return absolute(name, _folder_of(step, cwd))
    return None


def _reads_whole_file(step: Step) -> bool:
    is_cut = step.piped or not _syntax("range_options").isdisjoint(step.options)
    return step.name in _syntax("whole_readers") and len(step.operands) == 1 and not is_cut


def leaves_a_check_running(command: str, steps: list[ShellStep]) -> bool:
    """As `pytest > log &` does, whose exit code says only that it started."""
    if "&" not in command.replace("&&", "").replace(">&", "") or any(step.name == "wait" for step in steps):
        return False
    names = {step.name.rpartition(" ")[2] for step in steps if not _CHECKS.isdisjoint(step.actions)}
    return any(name in found[1] for found in _IN_BACKGROUND.finditer(command) if found[2] for name in names)


def _folder_of(step: Step, cwd: str | None) -> str | None:
    """A hook reports the directory after the command, so its `cd` may have happened already."""
    if not step.folder or (cwd and cwd.endswith("/" + posixpath.normpath(step.folder))):
        return cwd
    return absolute(step.folder, cwd)


def _stored_step(step: Step, cwd: str | None, root: str | None) -> ShellStep:
    """With its text as it would run from the project's root."""
    text = step.text
    if root and len(root) > 1 and root in text:
        text = f"{text} ".replace(root + "/", "").replace(f" -C {root} ", " ").replace(f" {root} ", " . ")[:-1]
    folder = _folder_of(step, cwd)
    if folder and folder != root:
        text = f"cd {relative(folder, root) or step.folder or folder} && {text}"
    return ShellStep(step.actions, step.name[:80], text[:200], step.piped, _is_partial(step))


def _is_partial(step: Step) -> bool:
    whole = _syntax("whole_operands")
    for name in step.operands:
        if name.replace("\\", "/").removeprefix("./").rstrip("/") not in whole:
            return True
    return not _syntax("narrowing_options").isdisjoint(step.options)


@cache
def _syntax(name: str) -> frozenset[str]:
    return frozenset(vocabulary("commands")["syntax"][name])
