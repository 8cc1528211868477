"""Claude Code's transcripts. Only the fields named here are parsed, which is most of the speed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kibitzer.errors import KibitzerError
from kibitzer.sources import events, lines
from kibitzer.sources.documents import read_document
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import prompt_excerpt

_NOT_PROMPTS = ("<local-command-", "<command-name>", "<bash-", "Caveat: The messages below")
_MODE_AFTER = {"ExitPlanMode": "default", "EnterPlanMode": "plan"}
_MODE_FROM_ATTACHMENT = {"plan_mode": "plan", "plan_mode_exit": "default"}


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


class _Tokens(Struct, gc=False):
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Tokens | None = None
    content: str | list[_Block] | None = None


class _Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None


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
    message: _Message | str | None = None
    data: _Progress | str | None = None
    attachment: _Attachment | None = None


_DECODER = msgspec.json.Decoder(_Line, strict=False)


def session_of(path: Path) -> str:
    """The session that a file is part of, so that a session's files can be read together."""
    if "subagents" in path.parts[-4:-1]:
        return next(folder.parent.name for folder in path.parents if folder.name == "subagents")
    if path.name.startswith("agent-"):
        with path.open("rb") as file:
            if found := re.search(rb'"sessionId": ?"([\w-]+)"', file.read(20_000)):
                return found[1].decode()
    return path.stem


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    reader = _Reader(path, recorder)
    for line in lines.records(path, _DECODER, recorder.skipped):
        reader.take(line)
        if recorder.is_full:
            yield


class _Reader:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self._recorder = recorder
        self._own_agent = path.stem.removeprefix("agent-") if path.name.startswith("agent-") else None
        self._inline_agents: dict[str | None, str] = {}
        self._mode_calls: dict[str, str] = {}
        self._started: set[tuple[str, str | None]] = set()
        recorder.session_id, recorder.permission_mode = session_of(path), None
        if self._own_agent:
            try:
                if isinstance(kind := read_document(path.with_suffix(".meta.json")).get("agentType"), str):
                    recorder.agent_types[self._own_agent] = kind
            except KibitzerError:
                recorder.skipped["unreadable .meta.json files"] += 1

    def take(self, line: _Line) -> None:
        recorder = self._recorder
        recorder.permission_mode = line.permission_mode or recorder.permission_mode
        agent_id = self._agent(line)
        if line.type == "progress":
            if not (isinstance(line.data, _Progress) and isinstance(line.data.message, _Line)):
                return
            agent_id, inner = line.data.agent_id or "unnamed", line.data.message
        elif line.message or line.attachment or line.subtype == "compact_boundary":
            inner = line
        else:
            return
        recorder.session_id = (line.session_id or recorder.session_id)[:200]
        recorder.agent_id, recorder.line_id = agent_id, inner.uuid
        recorder.cwd = line.cwd or recorder.cwd
        recorder.git_branch = line.git_branch or recorder.git_branch
        recorder.set_time(inner.timestamp or line.timestamp)
        if not agent_id:
            self._start()
        if inner.subtype == "compact_boundary":
            recorder.note(events.COMPACTION)
        elif inner.attachment:
            self._attachment(inner.attachment)
        elif isinstance(inner.message, _Message) and inner.type == "assistant":
            self._start()
            self._response(inner.message, inner.uuid)
        elif isinstance(inner.message, _Message) and inner.type == "user":
            self._user(inner.message, is_typed=not inner.is_meta and not inner.is_compact_summary)

    def _start(self) -> None:
        if (thread := (self._recorder.session_id, self._recorder.agent_id)) not in self._started:
            self._started.add(thread)
            self._recorder.start()

    def _agent(self, line: _Line) -> str | None:
        if not line.is_sidechain and not self._own_agent:
            return None
        if named := line.agent_id or self._own_agent:
            return named
        # The oldest layout names no agent: a chain of parents is one.
        agent_id = self._inline_agents.get(line.parent_uuid) if line.parent_uuid else None
        self._inline_agents[line.uuid] = agent_id = agent_id or (line.uuid or "unnamed")[:18]
        return agent_id

    def _attachment(self, attachment: _Attachment) -> None:
        recorder = self._recorder
        if attachment.type in _MODE_FROM_ATTACHMENT and not recorder.agent_id:
            recorder.permission_mode = _MODE_FROM_ATTACHMENT[attachment.type]
        elif attachment.command_mode == "prompt" and isinstance(attachment.prompt, str):
            recorder.prompt(attachment.prompt)

    def _response(self, message: _Message, uuid: str | None) -> None:
        recorder = self._recorder
        message_id = message.id or uuid or recorder.at.isoformat()
        if tokens := message.usage:
            recorder.usage(message_id, message.model, *msgspec.structs.astuple(tokens))
        model_name = None if message.model == "<synthetic>" else message.model
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use" and block.id:
                arguments = {} if block.input is None else block.input
                recorder.call(message_id, model_name, block.id, block.name, arguments)
                if block.name in _MODE_AFTER:
                    self._mode_calls[block.id] = _MODE_AFTER[block.name]
                elif isinstance(arguments, dict) and isinstance(kind := arguments.get("subagent_type"), str):
                    recorder.agent_types[prompt_excerpt(str(arguments.get("prompt")))[:100]] = kind
        if message.stop_reason == "end_turn":
            blocks = message.content if isinstance(message.content, list) else [_Block(message.content)]
            if reply := "\n".join(block.text for block in blocks if block.text):
                recorder.stop(message_id, reply)

    def _user(self, message: _Message, is_typed: bool) -> None:
        recorder = self._recorder
        blocks = message.content if isinstance(message.content, list) else [_Block(message.content)]
        results = [block for block in blocks if block.tool_use_id]
        for block in results:
            assert block.tool_use_id
            recorder.result(block.tool_use_id, _text(block.content), bool(block.is_error))
            if block.tool_use_id in self._mode_calls and not block.is_error:
                recorder.permission_mode = self._mode_calls[block.tool_use_id]
        text = "" if results or not is_typed else "\n".join(block.text for block in blocks if block.text)
        if text.startswith("[Request interrupted"):
            recorder.note("Interrupt")
        elif text.startswith("<command-message>"):
            recorder.prompt(" ".join(re.findall(r"<command-(?:name|args)>([^<]*)", text)).strip())
        elif text and not text.startswith(_NOT_PROMPTS):
            recorder.prompt(text)


def _text(content: str | list[_Text | str] | dict[str, Any] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part if isinstance(part, str) else part.text or "" for part in content)
    return str(content or "")
