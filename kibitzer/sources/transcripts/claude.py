"""Claude Code's transcripts. Only the fields named here are parsed, which is most of the speed."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kibitzer.bundle import vocabulary
from kibitzer.errors import KibitzerError
from kibitzer.sources import events, jobs
from kibitzer.sources.documents import read_document
from kibitzer.sources.events import Call, Workspace
from kibitzer.sources.raw import UUID, Environment, first_value, text, user_home
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import response_text

_MESSAGE = re.compile(
    rb'"type"\s*:\s*"(?:user|assistant|progress|summary|attachment|queue-operation|file-history-snapshot)"'
)
_LOG_SIGN = re.compile(rb'"_audit_timestamp"|"parent_tool_use_id"\s*:|"subtype"\s*:\s*"init"')
_NOT_PROMPTS = ("<local-command-", "<command-name>", "<bash-", "Caveat: The messages below")
_MACHINE_SOURCES = ("system", "loop_wakeup", "schedule_wakeup")
_MODE_FROM_ATTACHMENT = {"plan_mode": "plan", "plan_mode_exit": "default"}
_USED_ATTACHMENTS = frozenset({"queued_command", "deferred_tools_delta", *_MODE_FROM_ATTACHMENT})
# The client writes these once the agent has handed back.
_AFTER_A_STOP = ("stop_hook_summary", "turn_duration")
_USED_SUBTYPES = frozenset({"compact_boundary", *_AFTER_A_STOP})
# Requests within a response whose tokens its own counts leave out.
_SIDE_REQUESTS = ("advisor_message", "compaction")


class _Text(Struct, gc=False):
    text: str | None = None


class _Block(_Text, gc=False):
    type: str = ""
    id: str | None = None
    name: str = ""
    input: Any = None
    tool_use_id: str | None = None
    content: str | list[_Text | str] | dict[str, Any] | None = None
    is_error: bool | None = None


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class _Tokens(Struct, gc=False):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation: _CacheWrites | None = None
    iterations: "list[_Tokens] | None" = None
    type: str | None = None  # of an iteration
    model: str | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Tokens | None = None
    content: str | list[_Block] | None = None


class _Origin(Struct, gc=False):
    kind: str | None = None


class _Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None
    origin: _Origin | str | None = None
    added_names: list[str] | None = None
    removed_names: list[str] | None = None


class _Progress(Struct, rename="camel", gc=False):
    agent_id: str | None = None
    message: "_Line | str | None" = None


class _Line(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    cwd: str | None = None
    git_branch: str | None = None
    timestamp: Any = None
    permission_mode: str | None = None
    tool_use_id: str | None = None
    pr_url: str | None = None
    prompt_source: str | None = None
    origin: _Origin | str | None = None
    content: Any = None
    message: _Message | str | None = None
    data: _Progress | str | None = None
    attachment: _Attachment | None = None


_DECODER = msgspec.json.Decoder(_Line, strict=False)


def recognises(start: bytes) -> bool:
    has_ids = re.search(rb'"(?:sessionId|parentUuid|leafUuid|trackedFileBackups)"\s*:', start)
    is_json = start.startswith(b"{") or b'}\n{"' in start
    return is_json and bool(_MESSAGE.search(start)) and bool(has_ids or b'"role"' in start) and not is_a_log(start)


def is_a_log(start: bytes) -> bool:
    """Claude Desktop's audit.jsonl, or the output of `claude -p`."""
    return b'"session_id"' in start and b'"parentUuid"' not in start and bool(_LOG_SIGN.search(start))


def thread_of(path: Path, start: bytes) -> tuple[str, str | None] | None:
    name = path.name.partition(".")[0]
    if UUID.fullmatch(name):
        return name, None
    named = first_value(start, "sessionId")
    if name.startswith("agent-"):
        folders = (folder.parent.name for folder in path.parents[:3] if folder.name == "subagents")
        return named or next(folders, name), name.removeprefix("agent-")
    if not named and b'"role"' not in start:
        return None
    starts_in_a_subagent = re.search(rb'"isSidechain"\s*:\s*true', start.partition(b"\n")[0])
    return named or path.stem, first_value(start, "agentId") if starts_in_a_subagent else None


def usual_folders(environment: Environment) -> list[Path]:
    return [Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment) / ".claude").expanduser() / "projects"]


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader = _Reader(path, recorder)
    for line in recorder.records(path, _DECODER):
        reader.take(line)
        if recorder.is_full:
            yield
    reader.finish()


class _Reader:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self._recorder = recorder
        self._own_agent = recorder.agent_id
        self._inline_agents: dict[str | None, str] = {}
        self._started: set[tuple[str, str | None]] = set()
        self._mode_calls: dict[str, str] = {}
        self._mcp_tools: set[str] = set()
        self._queued: deque[Call] = deque(maxlen=200)
        self._last_tokens: tuple[str, _Tokens] | None = None
        if self._own_agent:
            try:
                if kind := text(read_document(path.with_name(f"agent-{self._own_agent}.meta.json")), "agentType"):
                    recorder.agent_types[self._own_agent] = kind
            except (KibitzerError, ValueError):
                recorder.skipped["unreadable .meta.json files"] += 1

    def take(self, line: _Line) -> None:
        recorder = self._recorder
        recorder.permission_mode = line.permission_mode or recorder.permission_mode
        agent_id = self._agent(line) if line.is_sidechain or self._own_agent else None
        if line.type == "progress":
            data = line.data if isinstance(line.data, _Progress) else None
            if data and isinstance(data.message, _Line) and data.agent_id not in recorder.agents_with_files:
                self._take_entry(line, data.message, data.agent_id or "unnamed")
        elif line.attachment:
            if line.attachment.type in _USED_ATTACHMENTS or not self._started:
                self._take_entry(line, line, agent_id)
        elif line.message or line.subtype in _USED_SUBTYPES:
            self._take_entry(line, line, agent_id)
        elif line.type == "call-started" and line.tool_use_id:
            recorder.set_time(line.timestamp)
            recorder.began(line.tool_use_id)
        elif line.type == "queue-operation" and isinstance(line.content, str):
            self._queued += jobs.notified(line.content)
        elif line.pr_url:
            recorder.note_remote(line.pr_url.partition("/pull/")[0])

    def finish(self) -> None:
        """A notice that stayed in the queue counts last, since a poll would also have given the job's output."""
        self._recorder.late(list(self._queued))

    def _take_entry(self, line: _Line, entry: _Line, agent_id: str | None) -> None:
        """`entry` is the line itself, or the subagent's line that it reports."""
        recorder = self._recorder
        recorder.session_id = (line.session_id or recorder.session_id)[:200]
        recorder.agent_id, recorder.line_id = agent_id, entry.uuid
        recorder.cwd = line.cwd or recorder.cwd
        recorder.git_branch = line.git_branch or recorder.git_branch
        recorder.set_time(entry.timestamp or line.timestamp)
        thread = recorder.session_id, agent_id
        if thread not in self._started and (not agent_id or entry.type == "assistant"):
            self._started.add(thread)
            recorder.start()
        if isinstance(entry.message, _Message):
            if entry.type == "assistant":
                self._response(entry.message, entry.uuid)
            elif entry.type == "user":
                self._user(entry, entry.message)
        elif entry.attachment:
            self._attachment(entry.attachment)
        elif entry.subtype == "compact_boundary":
            recorder.note(events.COMPACTION)
        elif entry.subtype in _AFTER_A_STOP:
            recorder.end_reply(handed_back=True)

    def _agent(self, line: _Line) -> str | None:
        if named := line.agent_id or self._own_agent:
            return named
        # The oldest layout names no agent: a chain of parents is one.
        agent_id = self._inline_agents.get(line.parent_uuid) if line.parent_uuid else None
        self._inline_agents[line.uuid] = agent_id = agent_id or (line.uuid or "unnamed")[:18]
        return agent_id

    def _attachment(self, attachment: _Attachment) -> None:
        recorder = self._recorder
        if attachment.command_mode:
            self._notice(words := response_text(attachment.prompt))
            if attachment.command_mode == "prompt" and words:
                recorder.prompt(words, _is_machine(attachment.origin))
        elif recorder.agent_id:
            return
        elif attachment.type in _MODE_FROM_ATTACHMENT:
            recorder.permission_mode = _MODE_FROM_ATTACHMENT[attachment.type]
        elif attachment.type == "deferred_tools_delta":
            self._mcp_tools.update(name for name in attachment.added_names or () if name.startswith("mcp__"))
            self._mcp_tools.difference_update(attachment.removed_names or ())
            servers = sorted({name.split("__")[1][:100] for name in self._mcp_tools})
            recorder.workspace = Workspace(servers=servers[:200])

    def _response(self, message: _Message, uuid: str | None) -> None:
        recorder = self._recorder
        message_id = message.id or uuid or recorder.at.isoformat()
        if message.usage and self._last_tokens != (message_id, message.usage):
            self._last_tokens = message_id, message.usage
            self._tokens(message_id, message.model, message.usage)
        model_name = None if message.model == "<synthetic>" else message.model
        blocks = _blocks(message)
        for block in blocks:
            if block.type == "tool_use" and block.id:
                arguments = {} if block.input is None else block.input
                recorder.call(message_id, model_name, block.id, block.name, arguments)
                if (mode := vocabulary("situation")["mode_after"].get(block.name)) and not recorder.agent_id:
                    self._mode_calls[block.id] = mode
                elif isinstance(arguments, dict) and isinstance(kind := arguments.get("subagent_type"), str):
                    recorder.expect_agent(str(arguments.get("prompt")), kind)
        if message.model == "<synthetic>":  # the client's own words, such as an API error
            recorder.end_reply(handed_back=False)
        elif message.stop_reason not in ("tool_use", "pause_turn"):
            words = "\n".join([block.text for block in blocks if block.text])
            if words or message.stop_reason == "end_turn":
                recorder.reply(message_id, words, is_final=message.stop_reason == "end_turn")

    def _tokens(self, message_id: str, model_name: str | None, tokens: _Tokens) -> None:
        self._recorder.usage(
            message_id,
            model_name,
            tokens.input_tokens,
            tokens.output_tokens,
            tokens.cache_creation_input_tokens,
            tokens.cache_read_input_tokens,
            one_hour=tokens.cache_creation.ephemeral_1h_input_tokens if tokens.cache_creation else None,
        )
        requests = tokens.iterations or []
        for number, request in enumerate(requests):
            if request.type in _SIDE_REQUESTS:
                self._tokens(f"{message_id}/{request.type}/{number}", request.model or model_name, request)
            elif len(requests) > 1:
                fresh, _, written, read = (each or 0 for each in msgspec.structs.astuple(request)[:4])
                self._recorder.responses.context_sizes[message_id] = min(max(fresh + written + read, 0), 2**31 - 1)

    def _user(self, line: _Line, message: _Message) -> None:
        recorder = self._recorder
        blocks, has_results = _blocks(message), False
        for block in blocks:
            if block.tool_use_id:
                has_results = True
                recorder.result(block.tool_use_id, _text(block.content), bool(block.is_error))
                if block.tool_use_id in self._mode_calls and not block.is_error:
                    recorder.permission_mode = self._mode_calls[block.tool_use_id]
        if has_results or line.is_compact_summary:
            return
        words = "\n".join(block.text for block in blocks if block.text)
        self._notice(words)
        if words.startswith("Stop hook feedback"):
            recorder.drop_reply()
        elif line.is_meta:
            return
        elif words.startswith("[Request interrupted"):
            recorder.note(events.INTERRUPT)
        elif words.startswith(_NOT_PROMPTS):
            recorder.end_reply(handed_back=True)
        elif words:
            if words.startswith("<command-message>"):
                words = " ".join(re.findall(r"<command-(?:name|args)>([^<]*)", words)).strip()
            recorder.prompt(words, _is_machine(line.origin) or line.prompt_source in _MACHINE_SOURCES)

    def _notice(self, words: str) -> None:
        if "-notification>" in words[:1000]:
            self._recorder.late(jobs.notified(words))


def _is_machine(origin: _Origin | str | None) -> bool:
    return (origin.kind if isinstance(origin, _Origin) else origin) not in (None, "human")


def _blocks(message: _Message) -> list[_Block]:
    return message.content if isinstance(message.content, list) else [_Block(message.content)]


def _text(content: str | list[_Text | str] | dict[str, Any] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part if isinstance(part, str) else part.text or "" for part in content)
    return str(content or "")
