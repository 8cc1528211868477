"""A rollout's lines, one at a time, into a recorder."""

from kibitzer.sources import events
from kibitzer.sources.raw import Raw, lookup, text
from kibitzer.sources.transcripts.codex import records
from kibitzer.sources.transcripts.codex.calls import Calls
from kibitzer.sources.transcripts.codex.records import Line
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.trim import reply_excerpt, response_text
from kibitzer.sources.workspace.remotes import repository_name

_UNUSED = ("reasoning", "agent_reasoning", "agent_message")
_TOKEN_NAMES = ("input_tokens", "output_tokens", "cache_write_input_tokens", "cached_input_tokens")


class Reader:
    def __init__(self, recorder: Recorder) -> None:
        self._context_tokens: int | None = None
        self._recorder = recorder
        self._calls = Calls(recorder)
        self._thread_id = recorder.agent_id or recorder.session_id
        self._has_meta = self._is_automatic = False
        # A response has no id of its own, and goes by its first call's.
        self._turn = ""
        self._turn_has_results = True
        self._total_tokens: object = None
        self._prompt: tuple[str, str] | None = None  # the latest, and the kind of line that told of it
        self._reply = ""

    def take(self, line: Line, is_copy: bool = False) -> None:
        payload = line.payload
        if not line.type or payload.get("type") in _UNUSED:
            return
        if line.type == "turn_context":
            self._context(payload)
        if is_copy:
            self._total_tokens = lookup(payload, ("info",)).get("total_token_usage", self._total_tokens)
            return
        self._recorder.set_time(line.timestamp)
        if line.type == "response_item":
            self._response_item(payload)
        elif line.type == "event_msg":
            self._event(payload)
        elif line.type == "token_usage_record" and self._turn:  # written before the calls run
            self._usage(self._turn, lookup(payload, ("usage",)))
        elif line.type == "compacted":
            self._recorder.note(events.COMPACTION)
        elif line.type == "session_meta" and not self._has_meta:
            self._meta(payload)

    def finish(self) -> None:
        self._calls.finish()

    def _meta(self, payload: Raw) -> None:
        recorder, git = self._recorder, lookup(payload, ("git",))
        self._has_meta = True
        self._is_automatic = isinstance(payload.get("source"), dict) or (
            payload.get("thread_source") in ("subagent", "automation", "memory_consolidation")
        )
        recorder.cwd = text(payload, "cwd", 2000)
        remote = text(git, "repository_url", 2000)  # which may hold a password
        recorder.git_branch, recorder.repository = text(git, "branch"), remote and repository_name(remote)
        if not recorder.agent_id:
            recorder.start()
        elif kind := text(payload, "agent_role") or text(lookup(payload, ("source",)), "subagent"):
            recorder.agent_types[recorder.agent_id] = kind

    def _context(self, payload: Raw) -> None:
        self._calls.model = text(payload, "model") or self._calls.model
        self._recorder.cwd = text(payload, "cwd", 2000) or self._recorder.cwd
        self._recorder.permission_mode = _mode_in(payload) or "default"

    def _response_item(self, payload: Raw) -> None:
        kind, call_id = payload.get("type"), str(payload.get("call_id"))
        if kind in records.CALLS:
            if self._turn_has_results:
                self._turn, self._turn_has_results = f"{self._thread_id}/{call_id}", False
                if self._recorder.agent_id and not self._prompt:  # a subagent's prompt is its start, if it has one
                    self._recorder.start()
            self._calls.begin(self._turn, call_id, payload)
        elif kind in records.RESULTS:
            self._turn_has_results = True
            self._calls.end(call_id, payload.get("output"))
        elif kind == "message" and payload.get("role") == "assistant":
            self._reply = response_text(payload.get("content"))

    def _event(self, payload: Raw) -> None:
        kind = payload.get("type")
        if kind == "token_count":
            self._token_count(lookup(payload, ("info",)))
        elif kind == "user_message":
            self._note_prompt(str(payload.get("message", "")), kind)
        elif kind == "item_completed" and (item := lookup(payload, ("item",))).get("type") == "UserMessage":
            self._note_prompt(response_text(item.get("content")), kind)
        elif kind == "task_started":
            self._recorder.permission_mode = _mode_in(payload) or self._recorder.permission_mode
        elif kind in ("task_complete", "turn_complete"):
            self._stop(str(payload.get("last_agent_message") or self._reply))
        elif kind == "turn_aborted":
            self._recorder.note(events.INTERRUPT)
        elif finished := records.item_of(payload):
            self._calls.add_item(finished)

    def _note_prompt(self, prompt: str, kind: str) -> None:
        earlier, self._prompt, self._reply = self._prompt, (prompt, kind), ""
        if earlier and earlier[0] == prompt and earlier[1] != kind:
            self._prompt = None  # one prompt, told in both ways
        else:
            self._recorder.prompt(prompt, is_machine_made=self._is_automatic)

    def _stop(self, reply: str) -> None:
        name = events.SUBAGENT_STOP if self._recorder.agent_id else events.STOP
        self._recorder.note(name, reply=reply_excerpt(reply) or None, context_tokens=self._context_tokens)

    def _token_count(self, info: Raw) -> None:
        total, last = info.get("total_token_usage"), lookup(info, ("last_token_usage",))
        if not last or (total and total == self._total_tokens):
            return  # repeated with each update of the rate limits
        self._total_tokens = total
        self._usage(self._turn or f"{self._thread_id}/{self._recorder.at.isoformat()}", last)
        self._turn, self._turn_has_results = "", True

    def _usage(self, message_id: str, tokens: Raw) -> None:
        given, output, written, read = (count if isinstance(count := tokens.get(n), int) else 0 for n in _TOKEN_NAMES)
        if given or output:  # after a compaction Codex writes only its estimate of the context
            self._context_tokens = given if 0 < given < 2**40 else None
            self._recorder.usage(message_id, self._calls.model, given - read - written, output, written, read)


def _mode_in(payload: Raw) -> str | None:
    """The permission mode that a turn's start or context states."""
    mode = payload.get("collaboration_mode_kind") or lookup(payload, ("collaboration_mode",)).get("mode")
    return ("plan" if mode == "plan" else "default") if mode else None
