"""Adds to an event what is true on this machine as it arrives."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from kibitzer import files, problems
from kibitzer.coach.session import Session
from kibitzer.engine.setup import Setup
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.runner.request import Request
from kibitzer.runner.transcripts import SessionTranscripts
from kibitzer.sources import events
from kibitzer.sources.events import Call, Event, Workspace
from kibitzer.sources.hosts.registry import configured_servers
from kibitzer.sources.paths import absolute
from kibitzer.sources.raw import Raw, lookup, tables
from kibitzer.sources.trim import PATH_KEYS
from kibitzer.sources.workspace import disk
from kibitzer.sources.workspace.outside_tools import OutsideTools
from kibitzer.sources.workspace.survey import current_branch, survey

_MAX_KEPT = 100


@dataclass
class _Survey:
    made_for: tuple[object, ...]
    workspace: Workspace


class Observer:
    def __init__(self, home: Home, wait_for_sources: float = 0) -> None:
        self._home = home
        self._wait_for_sources = wait_for_sources
        self._surveys: dict[str, _Survey] = {}
        self._sources: dict[str, OutsideTools] = {}
        self._transcripts: dict[str, SessionTranscripts] = {}
        self._active: OutsideTools | None = None

    def add_facts(self, request: Request, session: Session, setup: Setup) -> list[Event]:
        """Returns events that came before this one, and for which the host has no hook."""
        payload = request.event.payload
        unreported = self._add_transcript_facts(request, session)
        for call in (payload, *payload.tool_calls):
            session.timeline.jobs.remove_secrets(call)
        if payload.root:
            payload.git_branch = current_branch(payload.root)
            workspace = self._workspace(request, Path(payload.root), setup)
            if workspace != session.timeline.workspace:
                payload.workspace = workspace  # recorded only when it changes
        add_disk_facts(request.event, session, setup, request.raw)
        return unreported

    def poll_sources(self) -> None:
        """Between events."""
        for sources in self._sources.values():
            sources.refresh(agent_is_active=sources is self._active)
        self._active = None

    def _add_transcript_facts(self, request: Request, session: Session) -> list[Event]:
        transcripts = self._transcripts.pop(session.id, None) or SessionTranscripts()
        try:
            unreported = transcripts.add_facts(request, session.latest)
        except Exception as error:  # the event is worth keeping without them
            problems.record(self._home, "transcript", error)
            return []
        if request.event.event_name != events.SESSION_END:
            self._transcripts[session.id] = transcripts
        if len(self._transcripts) > _MAX_KEPT:
            del self._transcripts[next(iter(self._transcripts))]
        return unreported

    def _workspace(self, request: Request, root: Path, setup: Setup) -> Workspace:
        event, environment = request.event, request.environment
        made_for = (root, setup, files.stamp(f"{root}/.mcp.json"))
        known = self._surveys.get(event.session_id)
        if not known or known.made_for != made_for or event.event_name == events.SESSION_START:
            if len(self._surveys) >= _MAX_KEPT:
                self._surveys.clear()
                self._sources.clear()
            known = self._surveys[event.session_id] = _Survey(made_for, self._survey(request, root, setup))
        if str(root) not in self._sources:
            self._sources[str(root)] = OutsideTools(root, environment, partial(problems.record, self._home))
        self._active = sources = self._sources[str(root)]
        if self._wait_for_sources:
            sources.refresh(agent_is_active=True)
            sources.wait(self._wait_for_sources)
        return msgspec.structs.replace(known.workspace, **sources.facts) if sources.facts else known.workspace

    def _survey(self, request: Request, root: Path, setup: Setup) -> Workspace:
        servers = {"kibitzer": "kibitzer"} if request.event.origin.startswith("plugin") else {}
        try:
            servers |= configured_servers(
                request.host, root, request.environment, Path(request.event.payload.cwd or root)
            )
        except KibitzerError as error:
            problems.record(self._home, "tool discovery", error)
        try:
            return survey(root, servers, setup.settings, request.environment)
        except OSError as error:
            problems.record(self._home, "tool discovery", error)
            return Workspace(setup.settings["coach"]["default_mode"], sorted(servers))


def add_disk_facts(event: Event, session: Session, setup: Setup, raw: Raw | None = None) -> None:
    payload = event.payload
    earlier = session.timeline.thread(event.agent_id).calls
    for call in payload.calls:
        actions = setup.classifier.tool_actions(call.tool_name)
        path = next((call.tool_input[key] for key in PATH_KEYS if call.tool_input.get(key)), None)
        if isinstance(path, str) and not call.disk and ("read" in actions or "edit" in actions):
            sources = (each for each in earlier if "edit" in actions and each.file_kind == "code")
            seen = {each.path: each.fingerprint for each in sources if each.path and each.fingerprint}
            call.disk = disk.look_at(absolute(path, payload.cwd), payload.root, "edit" in actions, seen)
            if call.disk and call.is_error and "edit" in actions:
                arguments = _whole_arguments(raw or {}, call) or call.tool_input
                call.disk.mismatch = disk.mismatch_of(arguments, absolute(path, payload.cwd), payload.cwd)


def _whole_arguments(raw: Raw, call: Call) -> Raw:
    """As the host sent them; the call's own are cut short."""
    batched = (each for each in tables(raw.get("tool_calls")) if each.get("tool_use_id") == call.tool_use_id)
    return lookup(next(batched, raw), ("tool_input",))
