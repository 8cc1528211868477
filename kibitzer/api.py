"""Kibitzer for your own agent loop.

coach = Coach()
if suggestion := coach.observe(event):
    print(suggestion.message)
"""

import asyncio
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.hook import client, console

if TYPE_CHECKING:
    import duckdb

__all__ = ["Coach", "KibitzerError", "Suggestion", "open_store"]


@dataclass(frozen=True)
class Suggestion:
    suggestion_type: str
    message: str
    listener: Literal["agent", "person"] = "agent"  # whom the message is for
    moment: str = "after_turn"
    for_person: str | None = None  # all that the person should see, which includes what the agent was told


class Coach:
    """Sends events to the same runner as the hook, so a pattern can neither stall nor crash your process."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self._state = str(Home.locate(home).data)

    def observe(self, event: Mapping[str, Any]) -> Suggestion | None:
        """Record one hook event, shaped as Claude Code, Codex or Gemini CLI sends it."""
        names = [event.get(key) for key in ("session_id", "hook_event_name")] if isinstance(event, Mapping) else [None]
        if not all(name and isinstance(name, str) for name in names):
            raise KibitzerError("an event is a mapping with a session_id and a hook_event_name, both strings")
        reply = client.deliver(
            self._state,
            {"via": "api"},
            console.environment(),
            json.dumps(dict(event), default=str).encode(),
            console.recover,
        )
        return Suggestion(**json.loads(reply)) if reply else None

    async def hook(self, event: Mapping[str, Any], tool_use_id: str | None = None, context: object = None) -> Any:
        """A hook callback for the Claude Agent SDK."""
        suggestion = await asyncio.to_thread(self.observe, event)
        if suggestion is None:
            return {}
        from kibitzer.sources.hosts.registry import HOSTS  # slow to import, and seldom needed

        to_agent = suggestion.message if suggestion.listener == "agent" else None
        return HOSTS["claude"].reply(event["hook_event_name"], to_agent, suggestion.for_person)


@contextmanager
def open_store(home: str | os.PathLike[str] | None = None) -> Iterator["duckdb.DuckDBPyConnection"]:
    """A read-only connection with everything recorded so far. Nothing new is stored while it is open."""
    from kibitzer.analysis.queries import open_queries
    from kibitzer.store.scope import Scope  # DuckDB is slow to import, and `Coach` does without it

    with open_queries(Home.locate(home), Scope()) as runner:
        runner.provide_moment()
        yield runner.connection
