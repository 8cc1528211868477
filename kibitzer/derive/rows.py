"""The rows of `tool_calls`, `moments` and `prompts`. The schema's comments describe each column."""

from datetime import datetime
from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct

from kibitzer.sources.events import Imported

Kind = Literal["session_start", "prompt", "after_turn", "stop"]
Listener = Literal["agent", "person"]


class Situation(Struct, omit_defaults=True, gc=False):
    """Where a thread stands. Calls and moments both record it, and take it by position, which is faster."""

    session_id: str
    agent_id: str | None
    thread: int
    prompt_number: int
    context_number: int
    host: str
    model: str | None
    mode: str
    mode_switches: int
    project: str | None
    open_todos: int
    offers: dict[str, str]
    permission_mode: str | None = None
    prompt: str | None = None
    context_tokens: int | None = None
    declared_test_command: str | None = None
    has_commit_hook: bool | None = None
    outside_check_at: datetime | None = None
    outside_failure: str | None = None
    git_branch: str | None = None
    git_dirty: bool | None = None


class ShellStep(Struct, gc=False):
    actions: tuple[str, ...]
    name: str
    text: str
    piped: bool
    partial: bool


class ToolCall(Situation, kw_only=True, omit_defaults=True, gc=False):
    sequence_number: int
    turn_number: int
    tool_use_id: str
    message_id: str | None
    called_at: datetime
    # What it did.
    tool_name: str
    arguments: dict[str, Any]
    input_hash: int
    actions: list[str]
    path: str | None = None
    file: str | None = None
    file_kind: str | None = None
    folder: str | None = None
    command: str | None = None
    bare_command: str | None = None
    steps: list[ShellStep] | None = None
    search_term: str | None = None
    read_range: str | None = None
    changed_lines: int | None = None
    renamed_from: str | None = None
    renamed_to: str | None = None
    added_text: str | None = None
    removed_text: str | None = None
    # How it ended.
    outcome: str
    failed: bool
    error_class: str | None = None
    error_signature: str | None = None
    output: str | None = None
    output_hash: int
    output_chars: int
    duration_ms: int | None = None
    waited_ms: int | None = None
    # The file on disk.
    fingerprint: int | None = None
    uses_tabs: bool | None = None
    test_file: str | None = None
    imports: list[Imported] | None = None
    mismatch: str | None = None
    tags: list[str] = []
    # Copied from the moment that follows the call, if one does.
    triggers: list[str] | None = None
    new_calls: int | None = None


class Moment(Situation, kw_only=True, omit_defaults=True, gc=False):
    moment_number: int
    moment: Kind
    happened_at: datetime
    sequence_number: int
    turn_number: int
    listeners: list[Listener]
    triggers: list[str]
    new_calls: int
    tool_use_id: str | None = None
    source: str | None = None
    agent_type: str | None = None
    last_reply: str | None = None
    background_jobs: int | None = None


class Prompt(Struct, gc=False):
    session_id: str
    prompt_number: int
    prompted_at: datetime
    text: str | None


class Rows(Struct, gc=False):
    """What some events made. A call replaces any earlier one with its thread and number."""

    tool_calls: list[ToolCall] = []
    moments: list[Moment] = []
    prompts: list[Prompt] = []

    def extend(self, other: "Rows") -> None:
        self.tool_calls += other.tool_calls
        self.moments += other.moments
        self.prompts += other.prompts

    def latest(self) -> "Rows":
        """Without the calls that were replaced."""
        calls = {(call.thread, call.sequence_number): call for call in self.tool_calls}
        return Rows([calls[key] for key in sorted(calls)], self.moments, self.prompts)


def thread_key(session_id: str, agent_id: str | None) -> int:
    return int.from_bytes(blake2b(f"{session_id}\0{agent_id or ''}".encode(), digest_size=8).digest()) >> 1
