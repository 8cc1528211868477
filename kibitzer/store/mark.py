"""The person's word on a suggestion."""

from datetime import datetime

from msgspec import Struct


class Mark(Struct, tag="mark"):
    """It goes in its session's journal, so a locked store cannot lose it and `forget` takes it with the session."""

    session_id: str
    agent_id: str | None
    suggestion_type: str
    suggested_at: datetime
    is_wrong: bool
    note: str | None
    marked_at: datetime
