"""What is true of a session and its threads after the events so far. It can be saved, and taken up again."""

from datetime import datetime

from msgspec import Struct, field

from kibitzer.bundle import vocabulary
from kibitzer.derive.classifier import Classifier
from kibitzer.derive.rows import Situation, ToolCall, thread_key
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event, Payload, Workspace
from kibitzer.sources.jobs import Jobs

# The largest n in recent_tool_calls(n), and how many calls a thread keeps at hand.
MAX_WINDOW = 500
_NO_WORKSPACE = Workspace()


class Thread(Struct):
    """One agent in one session."""

    key: int
    agent_id: str | None
    prompt_number: int
    prompt: str | None = None
    last_reply: str | None = None
    agent_type: str | None = None
    model: str | None = None
    permission_mode: str | None = None
    git_branch: str | None = None
    open_todos: int = 0
    providers_used: set[str] = set()
    context_number: int = 1
    context_tokens: int | None = None
    # Hosts report one compaction several times. Reports with no work between them are of the same one.
    just_compacted: bool = False
    # Its calls: the latest ones, and the ids of all.
    calls: list[ToolCall] = []
    numbered: set[str] = set()
    # Calls reported one by one: those waiting for their batch, and those numbered without one.
    waiting: dict[str, Event] = {}
    unbatched: dict[str, Payload] = {}
    announced: Event | None = None
    # Its moments: how many, and the latest context that has had its start.
    moments: int = 0
    started_context: int = 0


class SessionState(Struct):
    session_id: str
    threads: dict[str, Thread] = {}
    host: str = ""
    started_at: datetime | None = None
    project: str | None = None
    root: str | None = None
    workspace: Workspace = field(default_factory=Workspace)
    is_surveyed: bool = False  # a hook looked at the workspace, and knows more of it than a transcript
    prompts: int = 0
    turn_is_machine_made: bool = False
    mode_switches: int = 0
    chosen_mode: str | None = None
    sends_batches: bool = False
    # Of a live session: the commands still running, and the row of each by its job.
    jobs: Jobs = field(default_factory=Jobs)
    running_rows: dict[str, ToolCall] = {}

    @property
    def mode(self) -> str:
        return self.chosen_mode or self.workspace.default_mode or "free"

    def mode_of(self, thread: Thread) -> str:
        if thread.agent_type in vocabulary("situation")["session"]["read_only_subagents"]:
            return "explore"
        return str(vocabulary("situation")["permission_modes"].get(thread.permission_mode) or self.mode)

    def thread(self, agent_id: str | None) -> Thread:
        if (name := agent_id or "") not in self.threads:
            self.threads[name] = Thread(thread_key(self.session_id, agent_id), agent_id, self.prompts)
        return self.threads[name]

    def note_event(self, event: Event, thread: Thread) -> None:
        payload, name = event.payload, event.event_name
        self.host = event.host
        self.started_at = min(self.started_at or event.received_at, event.received_at)
        if payload.project:
            self.project, self.root = payload.project, payload.root
        if payload.workspace and (event.origin != "import" or not self.is_surveyed):
            self.workspace, self.is_surveyed = payload.workspace, event.origin != "import"
        thread.model = payload.model or thread.model
        thread.agent_type = payload.agent_type or thread.agent_type
        thread.permission_mode = payload.permission_mode or thread.permission_mode
        thread.git_branch = payload.git_branch or thread.git_branch
        thread.context_tokens = payload.context_tokens or thread.context_tokens
        if payload.mode:
            self._switch(payload.mode)
        if is_compaction(event):
            thread.context_number += not thread.just_compacted
            thread.just_compacted, thread.context_tokens = True, None
        elif name == events.SUBAGENT_START or (name == events.PROMPT and thread.agent_id):
            thread.prompt = payload.prompt or thread.prompt
        elif name == events.PROMPT:
            self._note_prompt(payload, thread)
        elif name == events.STOP:
            thread.last_reply, thread.just_compacted = payload.reply, False

    def note_calls(self, calls: list[Call], thread: Thread, classifier: Classifier) -> None:
        """What a turn's calls change. Its rows record the situation after all of them."""
        thread.just_compacted = False
        chosen_mode = None
        for call in calls:
            if not call.is_error:
                actions = classifier.tool_actions(call.tool_name)
                thread.providers_used.update(classifier.providers_of(call.tool_name))
                thread.open_todos = _open_todos(call, thread.open_todos)
                if "mode" in actions and isinstance(mode := call.tool_input.get("mode"), str):
                    chosen_mode = mode.strip().lower()
        if chosen_mode:
            self._switch(chosen_mode)

    def situation(self, thread: Thread, classifier: Classifier) -> Situation:
        """Without the prompt, of which calls and moments keep different amounts."""
        workspace = self.workspace
        return Situation(
            session_id=self.session_id,
            agent_id=thread.agent_id,
            thread=thread.key,
            prompt_number=thread.prompt_number,
            context_number=thread.context_number,
            host=self.host,
            model=thread.model,
            mode=self.mode_of(thread),
            mode_switches=self.mode_switches,
            project=self.project,
            open_todos=thread.open_todos,
            offers=self._offers(thread, classifier),
            permission_mode=thread.permission_mode,
            context_tokens=thread.context_tokens,
            declared_test_command=workspace.test_command,
            has_commit_hook=workspace.has_commit_hook or None,
            outside_check_at=workspace.outside_check_at,
            outside_failure=workspace.outside_failure,
            git_branch=thread.git_branch or workspace.git_branch,
            git_dirty=workspace.git_dirty,
        )

    def _note_prompt(self, payload: Payload, thread: Thread) -> None:
        machine_prompts = tuple(vocabulary("situation")["session"]["machine_prompts"])
        self.turn_is_machine_made = payload.is_machine_made or (payload.prompt or "").lstrip().startswith(
            machine_prompts
        )
        if not self.turn_is_machine_made:
            self.prompts += 1
            thread.prompt_number, thread.prompt = self.prompts, payload.prompt

    def _switch(self, mode: str) -> None:
        self.mode_switches += mode != self.mode
        self.chosen_mode = mode

    def _offers(self, thread: Thread, classifier: Classifier) -> dict[str, str]:
        equipped = vocabulary("situation")["session"]["fully_equipped_subagents"]
        found = self.workspace if thread.agent_id is None or thread.agent_type in equipped else _NO_WORKSPACE
        used = frozenset(thread.providers_used)
        servers = tuple(map(str.lower, found.servers + found.server_programs))
        return classifier.offers(self.host, servers, tuple(found.programs), tuple(found.blq_commands), used)


def is_compaction(event: Event) -> bool:
    if event.event_name == events.SESSION_START:
        return event.payload.source == "compact"
    return event.event_name in (events.BEFORE_COMPACTION, events.COMPACTION)


def _open_todos(call: Call, before: int) -> int:
    rules = vocabulary("situation")["todos"]
    for key in rules["lists"]:
        if isinstance(items := call.tool_input.get(key), list):
            return sum(isinstance(item, dict) and item.get("status") not in rules["closed"] for item in items)
    if call.tool_name in rules["update"] and call.tool_input.get("status") in rules["closed"]:
        return max(before - 1, 0)
    return before + (call.tool_name in rules["add"])
