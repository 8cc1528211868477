"""Whether advice was followed. It is judged when a session is stored, off the hook's path."""

from collections.abc import Sequence

import msgspec

from kibitzer import problems, tables
from kibitzer.derive.rows import ToolCall, thread_key
from kibitzer.engine.bulk import BulkSandbox
from kibitzer.engine.calls import load_calls
from kibitzer.engine.sandbox import Hit
from kibitzer.engine.setup import put_aside, set_aside
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.store.journal import FollowUp
from kibitzer.tables import Connection


def judge_findings(
    home: Home, store: Connection, session_ids: Sequence[str], threads: dict[int, list[ToolCall]]
) -> None:
    findings = tables.fetch(
        store,
        "SELECT rowid, * FROM findings WHERE session_id IN (SELECT unnest(?::VARCHAR[])) AND follow_up IS NOT NULL",
        [session_ids],
    )
    if not findings:
        return
    current = ""

    def give_up(reason: str) -> None:
        # Or the same query would stop every later attempt to store this session.
        put_aside(home, digest(current), reason)
        exit_with(f"a follow query was set aside, since {reason}; run the command again")

    with BulkSandbox(give_up, seconds=1) as sandbox:
        for finding in findings:
            follow_up = msgspec.json.decode(finding["follow_up"], type=FollowUp)
            thread = thread_key(finding["session_id"], finding["agent_id"])
            place = thread, _end_of_turn(threads[thread], finding["sequence_number"])
            if digest(current := follow_up.query) in set_aside(home):
                continue
            try:
                follow = sandbox.compile_follow(follow_up.query)
                around = threads[place[0]][max(place[1] - follow.back, 0) : place[1] + follow.ahead]
                load_calls(sandbox.connection, around, follow.columns)
                followed = sandbox.followed(follow, {place: Hit(follow_up.hit, follow_up.hit_type)}).get(place)
            except KibitzerError as error:
                problems.record(home, f"follow query of {finding['suggestion_type']}", error)
                continue
            if followed != finding["followed"]:
                store.execute("UPDATE findings SET followed = ? WHERE rowid = ?", [followed, finding["rowid"]])


def _end_of_turn(calls: list[ToolCall], sequence_number: int) -> int:
    """Advice on one of several parallel calls is heard only after them all."""
    while sequence_number < len(calls) and calls[sequence_number].turn_number == calls[sequence_number - 1].turn_number:
        sequence_number += 1
    return sequence_number
