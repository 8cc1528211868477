"""An event as it is journalled and stored. Claude Code's names are the common ones."""

from datetime import datetime
from typing import Any

from msgspec import Struct

BATCH = "PostToolBatch"
ANNOUNCEMENT = "PreToolUse"
CALL = "PostToolUse"
FAILURE = "PostToolUseFailure"
PROMPT = "UserPromptSubmit"
STOP = "Stop"
SESSION_START = "SessionStart"
SESSION_END = "SessionEnd"
SUBAGENT_START = "SubagentStart"
SUBAGENT_STOP = "SubagentStop"
BEFORE_COMPACTION = "PreCompact"
COMPACTION = "PostCompact"
MODE_CHANGE = "ModeChange"


class Change(Struct, omit_defaults=True, gc=False):
    """What an edit did, without the text."""

    lines: int = 0
    renamed_from: str | None = None
    renamed_to: str | None = None


class Disk(Struct, omit_defaults=True, gc=False):
    """A file as it was on disk right after the call."""

    modified_at: float | None = None
    fingerprint: int | None = None
    uses_tabs: bool = False
    test_file: str | None = None
    imports: list["Imported"] = []


class Imported(Struct, gc=False):
    path: str
    fingerprint: int


class Call(Struct, omit_defaults=True, gc=False):
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: dict[str, Any] = {}
    tool_response: str = ""  # an excerpt, and only of errors and shell output
    is_error: bool = False
    is_interrupt: bool = False
    duration_ms: int | None = None
    input_hash: int = 0
    response_hash: int = 0
    response_chars: int = 0
    change: Change | None = None
    disk: Disk | None = None
    id_is_ours: bool = False  # the host sent none


class Workspace(Struct, omit_defaults=True, gc=False):
    """What the agent had to work with. Transcripts do not say, so imported events have none."""

    default_mode: str | None = None
    servers: list[str] = []
    programs: list[str] = []
    test_command: str | None = None
    has_commit_hook: bool = False
    blq_commands: list[str] = []
    outside_check_at: datetime | None = None
    outside_failure: str | None = None
    git_branch: str | None = None
    git_dirty: bool | None = None


class Payload(Call, omit_defaults=True, gc=False):
    """As in the host's own payloads, a single call's fields stand at the top level."""

    tool_calls: list[Call] = []
    cwd: str | None = None
    project: str | None = None
    root: str | None = None  # the worktree
    model: str | None = None
    message_id: str | None = None
    permission_mode: str | None = None
    agent_type: str | None = None
    prompt: str | None = None
    source: str | None = None
    mode: str | None = None
    batched: bool | None = None  # whether a batch will follow a call's event, if the wiring says so
    silent_if_failed: bool = False  # of an announcement: the host reports this call only if it succeeds
    mute: bool = False  # the host would drop advice given in reply
    workspace: Workspace | None = None
    details: dict[str, Any] = {}

    @property
    def calls(self) -> list[Call]:
        return self.tool_calls or ([self] if self.tool_name else [])


class Event(Struct, tag="event", omit_defaults=True, gc=False):
    event_id: str
    session_id: str
    agent_id: str | None
    event_name: str
    received_at: datetime
    host: str
    origin: str  # "import", or how the hook was wired
    payload: Payload
    content_hash: int | None = None  # of the raw bytes, to notice one event sent by two wirings


class Usage(Struct, gc=False):
    """A row of `model_turns`."""

    turn_id: str
    session_id: str
    agent_id: str | None
    message_id: str
    model: str | None
    responded_at: datetime
    input_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
