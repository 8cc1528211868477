"""What a pattern found, as it is journalled and stored."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from kibitzer.derive.rows import Kind, Listener, Moment
from kibitzer.home import digest

Status = Literal["delivered", "withheld", "trial", "deferred"]


class FollowUp(Struct, frozen=True):
    """All that is needed to judge a finding later, whatever becomes of the pattern's file."""

    query: str
    hit: str
    hit_type: str
    saves: str | None = None


class Position(Struct, kw_only=True, gc=False):
    """What a finding keeps of its moment."""

    session_id: str
    agent_id: str | None
    sequence_number: int
    turn_number: int
    tool_use_id: str | None
    model: str | None
    project: str | None
    host: str
    suggested_at: datetime
    moment: Kind = "after_turn"
    moment_number: int = 0
    prompt_number: int = 0
    context_number: int = 1
    context_tokens: int | None = None

    @staticmethod
    def of(moment: Moment) -> "Position":
        shared = {name: getattr(moment, name) for name in Position.__struct_fields__ if name != "suggested_at"}
        return Position(**shared, suggested_at=moment.happened_at)


class Finding(Position, tag="finding", kw_only=True, gc=False):
    suggestion_type: str
    pattern_version: int
    status: Status
    holdout: float
    message: str = ""
    follow_up: FollowUp | None = None
    listener: Listener = "agent"
    # What it is said once for: a context, a prompt or a hit. Empty for the whole thread.
    occasion: str = ""
    found_at: int = 0  # the moment's number; a deferred finding is said at a later one

    @property
    def is_held_out(self) -> bool:
        """One draw per thread and pattern, so that a thread is never on both sides of a comparison."""
        return (
            int(digest("holdout", self.session_id, self.agent_id, self.suggestion_type)[:8], 16) / 2**32 < self.holdout
        )
