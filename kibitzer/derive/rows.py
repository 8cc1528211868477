"""A row of `tool_calls`. The schema's comments describe each column."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from kibitzer.sources.events import Imported


class ShellStep(Struct, gc=False):
    actions: tuple[str, ...]
    name: str
    text: str
    piped: bool
    partial: bool


class ToolCall(Struct, kw_only=True, omit_defaults=True, gc=False):
    # Where it stands.
    session_id: str
    agent_id: str | None
    thread: int
    sequence_number: int
    turn_number: int
    prompt_number: int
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
    # How it ended.
    outcome: str
    failed: bool
    error_class: str | None = None
    error_signature: str | None = None
    output: str | None = None
    output_hash: int
    output_chars: int
    duration_ms: int | None = None
    # The file on disk.
    fingerprint: int | None = None
    uses_tabs: bool | None = None
    test_file: str | None = None
    imports: list[Imported] | None = None
    # The situation.
    host: str
    model: str | None
    mode: str
    permission_mode: str | None
    mode_switches: int
    project: str | None
    prompt: str | None
    open_todos: int
    offers: dict[str, str]
    declared_test_command: str | None = None
    has_commit_hook: bool | None = None
    outside_check_at: datetime | None = None
    outside_failure: str | None = None
    git_branch: str | None = None
    git_dirty: bool | None = None
    # When patterns are due.
    tags: list[str] = []
    # Set on the last call of a turn after which advice can be heard.
    triggers: list[str] | None = None
    new_calls: int | None = None
    context_number: int = 1
    context_tokens: int | None = None
    added_text: str | None = None
    removed_text: str | None = None
    mismatch: str | None = None
    waited_ms: int | None = None


def thread_key(session_id: str, agent_id: str | None) -> int:
    return int.from_bytes(blake2b(f"{session_id}\0{agent_id or ''}".encode(), digest_size=8).digest()) >> 1
