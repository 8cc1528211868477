"""OpenCode's SQLite database, which holds all its sessions, and the JSON that `opencode export` writes of one."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kibitzer.errors import KibitzerError
from kibitzer.home import digest
from kibitzer.sources import events, lines
from kibitzer.sources.patches import as_edit
from kibitzer.sources.raw import Environment, Raw, count, first_value, lookup, renamed, tables, text, user_home
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.transcripts.results import Result, exited, killed, timed_out

_SQLITE = b"SQLite format 3\0"
_EXPORT = re.compile(rb'(?:Exporting session: \w*\s*)?\{\s*"(?:info|messages)"\s*:')
_ARGUMENT_NAMES = {
    "filePath": "file_path",
    "oldString": "old_string",
    "newString": "new_string",
    "replaceAll": "replace_all",
}
_THREADS = """
    WITH RECURSIVE threads AS (
        SELECT id AS root, id, parent_id, directory, time_created FROM session
        WHERE parent_id IS NULL OR parent_id NOT IN (SELECT id FROM session)
        UNION
        SELECT root, child.id, child.parent_id, child.directory, child.time_created
        FROM session AS child JOIN threads ON child.parent_id = threads.id
    )
    SELECT coalesce(top.parent_id, root), threads.id, threads.directory, threads.time_created
    FROM threads JOIN session AS top ON top.id = root
    ORDER BY top.time_created, root, threads.time_created
"""


def recognises(start: bytes) -> bool:
    return start.startswith(_SQLITE) or bool(_EXPORT.match(start) and re.search(rb'"ses_\w+"', start))


def thread_of(path: Path, start: bytes) -> tuple[str, str | None] | None:
    if start.startswith(_SQLITE):
        with _database(path) as database:
            names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        return (str(path), None) if names >= {"session", "message", "part"} else None
    # A message has a parentID too, which names another message.
    parent = re.search(rb'"parentID"\s*:\s*"(ses_\w{1,100})"', start.partition(b'"messages"')[0])
    own_id = first_value(start, "sessionID") or first_value(start, "id") or path.stem
    return (parent[1].decode(), own_id) if parent else (own_id, None)


def usual_folders(environment: Environment) -> list[Path]:
    folder = Path(environment.get("XDG_DATA_HOME") or user_home(environment) / ".local/share") / "opencode"
    return sorted(folder.glob("opencode*.db")) or [folder / "opencode.db"]


def read_transcript(path: Path, recorder: Recorder) -> Iterator[None]:
    if lines.start_of(path, len(_SQLITE)) != _SQLITE:
        for export in lines.document(path, lines.ANY_TABLE):
            messages = ((lookup(each, ("info",)), tables(each.get("parts"))) for each in tables(export.get("messages")))
            yield from _read_thread(lookup(export, ("info",)), messages, recorder)
        return
    with _database(path) as database:
        for root, own_id, folder, created in database.execute(_THREADS).fetchall():
            recorder.session_id, recorder.agent_id = str(root), None if root == own_id else str(own_id)
            session = {"directory": folder, "time": {"created": created}}
            yield from _read_thread(session, _stored_messages(database, own_id, recorder.skipped), recorder)


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    with path.open("rb") as file:
        is_compressed = file.read(len(_SQLITE)) != _SQLITE
    try:
        address = ":memory:" if is_compressed else f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            if is_compressed:
                content = bytearray(lines.whole(path))
                content[18:20] = b"\1\1"  # a database in memory cannot be in WAL mode
                database.deserialize(content)
            yield database
    except sqlite3.Error as error:
        raise KibitzerError(str(error)) from None


def _stored_messages(
    database: sqlite3.Connection, session_id: str, skipped: lines.Skipped
) -> Iterator[tuple[Raw, list[Raw]]]:
    messages = (
        "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? AND data NOTNULL ORDER BY time_created, id"
    )
    parts = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? AND data NOTNULL ORDER BY id"
    for message_id, content in database.execute(messages, [session_id]):
        for message in lines.decoded(content, lines.ANY_TABLE, skipped):
            rows = database.execute(parts, [message_id])
            yield message, [part for (row,) in rows for part in lines.decoded(row, lines.ANY_TABLE, skipped)]


def _read_thread(session: Raw, messages: Iterable[tuple[Raw, list[Raw]]], recorder: Recorder) -> Iterator[None]:
    recorder.cwd, recorder.permission_mode = text(session, "directory", 2000), None
    for number, (message, parts) in enumerate(messages):
        recorder.set_time(lookup(message, ("time",)).get("created") or lookup(session, ("time",)).get("created"))
        recorder.cwd = text(lookup(message, ("path",)), "cwd", 2000) or recorder.cwd
        agent = text(message, "agent") or text(message, "mode")
        if agent and message.get("summary") is not True:
            recorder.permission_mode = "plan" if agent == "plan" else "default"
            if recorder.agent_id:
                recorder.agent_types.setdefault(recorder.agent_id, agent)
        if message.get("role") == "assistant":
            _response(message, parts, recorder)
        else:
            _prompt(parts, recorder, is_first=number == 0)
        if recorder.is_full:
            yield


def _prompt(parts: list[Raw], recorder: Recorder, is_first: bool) -> None:
    if is_first and not recorder.agent_id:
        recorder.start()
    if typed := _words([part for part in parts if not part.get("synthetic")]):
        recorder.prompt(typed)
    elif added := _words(parts):
        recorder.prompt(added, is_machine_made=True)


def _response(message: Raw, parts: list[Raw], recorder: Recorder) -> None:
    tokens, model, words = lookup(message, ("tokens",)), text(message, "modelID"), _words(parts)
    calls = [part for part in parts if part.get("type") == "tool"]
    # A fork gives its copies new ids, so a response is known by its time and content.
    message_id = digest(recorder.at, recorder.cwd, words, *(call.get("callID") for call in calls))
    fresh, output = count(tokens, "input"), count(tokens, "output")
    written, read = (count(lookup(tokens, ("cache",)), name) for name in ("write", "read"))
    # Some versions count reasoning in the output, and some beside it.
    if count(tokens, "total") > fresh + output + written + read:
        output += count(tokens, "reasoning")
    if fresh or output or read:
        recorder.usage(message_id, model, fresh, output, written, read)
    ids = [str(call.get("callID")) for call in calls]
    repeats = len(set(ids)) < len(ids)
    for number, (call_id, call) in enumerate(zip(ids, calls, strict=True)):
        _call(message_id, model, f"{call_id}-{number}" if repeats else call_id, call, recorder)
    recorder.set_time(lookup(message, ("time",)).get("completed"))
    if lookup(message, ("error",)).get("name") == "MessageAbortedError":
        recorder.note(events.INTERRUPT)
    elif message.get("summary") is True:
        if message.get("finish"):
            recorder.note(events.COMPACTION)
    elif words or message.get("finish") == "stop":
        recorder.reply(message_id, words, is_final=message.get("finish") in ("stop", "length"))


def _call(message_id: str, model: str | None, call_id: str, part: Raw, recorder: Recorder) -> None:
    name, state = str(part.get("tool")), lookup(part, ("state",))
    arguments = renamed(lookup(state, ("input",)), _ARGUMENT_NAMES)
    if patch := text(arguments, "patchText", lines.MAX_LINE_BYTES):
        arguments = as_edit(patch)
    recorder.set_time(lookup(state, ("time",)).get("start"))
    recorder.call(message_id, model, call_id, name, arguments, text(arguments, "workdir", 2000))
    recorder.set_time(lookup(state, ("time",)).get("end"))
    if state.get("status") == "error":
        recorder.result(call_id, str(state.get("error")).removeprefix("Error: "), True)
    elif state.get("status") == "completed":
        recorder.result(call_id, *_result(name, str(state.get("output") or ""), lookup(state, ("metadata",))))


def _result(name: str, output: str, metadata: Raw) -> Result:
    if name != "bash" or "exit" not in metadata:
        return Result(output, is_error=name == "invalid")
    if metadata["exit"] is not None:
        return exited(count(metadata, "exit"), output)
    return timed_out(output) if "exceeding timeout" in output[-500:] else killed(output)


def _words(parts: list[Raw]) -> str:
    return "\n".join(str(part.get("text") or "") for part in parts if part.get("type") == "text").strip()
