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
PERMISSION_REQUEST = "PermissionRequest"
INTERRUPT = "Interrupt"
MODE_CHANGE = "ModeChange"


class Change(Struct, omit_defaults=True, gc=False):
    """What an edit did."""

    lines: int = 0
    renamed_from: str | None = None
    renamed_to: str | None = None
    added: str | None = None  # an excerpt of the lines that it added
    removed: str | None = None


class Disk(Struct, omit_defaults=True, gc=False):
    """A file as it was on disk right after the call."""

    modified_at: float | None = None
    fingerprint: int | None = None
    uses_tabs: bool = False
    test_file: str | None = None
    imports: list["Imported"] = []
    mismatch: str | None = None  # how the text of a failed edit differs from the file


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
    waited_ms: int | None = None  # for the person's permission; not part of duration_ms
    input_hash: int = 0
    response_hash: int = 0
    response_chars: int = 0
    change: Change | None = None
    disk: Disk | None = None
    cwd: str | None = None  # where it ran, if the call has a folder of its own
    job: str | None = None  # the host's id of the background job that it started
    is_pending: bool = False  # its result had not come yet
    late_results: list["Call"] = []  # what it tells of jobs that earlier calls started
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
    server_programs: list[str] = []  # what runs the MCP servers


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
    cache_write_1h_tokens: int | None = None  # the part of cache_write_tokens that is kept for an hour

    @property
    def context_tokens(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens


class Payload(Call, omit_defaults=True, gc=False):
    """As in the host's own payloads, a single call's fields stand at the top level."""

    tool_calls: list[Call] = []
    project: str | None = None
    root: str | None = None  # the worktree
    repository: str | None = None  # what names the repository across clones, such as its remote
    git_branch: str | None = None
    model: str | None = None
    message_id: str | None = None
    permission_mode: str | None = None
    agent_type: str | None = None
    prompt: str | None = None
    is_machine_made: bool = False  # of a prompt: the host says that no person typed it
    reply: str | None = None  # at a stop: the end of what the agent said
    context_tokens: int | None = None  # the latest response's input, cached or not
    responses: list[Usage] = []  # of a live event: those that the transcript has gained
    background_jobs: int | None = None  # at a stop: how many are still running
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
