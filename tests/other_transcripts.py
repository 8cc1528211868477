"""One made-up session in each format that Claude Code does not write, shaped like the real clients' files."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

START = 1_772_366_400_123  # milliseconds
FOLDER = "/work/app"


def iso(second):
    return datetime.fromtimestamp(START / 1000 + second, UTC).isoformat(timespec="milliseconds")


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _timed(records):
    return [{**record, "id": record.get("id", f"e{n}"), "timestamp": iso(n)} for n, record in enumerate(records)]


def copilot(per_response_tokens=True):
    def line(kind, agent=None, /, **data):
        return {"type": kind, "data": data} | ({"agentId": agent} if agent else {})

    def response(words="", agent=None, **request):
        usage = {"model": "m", "inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 60, "cacheWriteTokens": 30}
        own = {} if per_response_tokens else {"outputTokens": 10}
        message = line(
            "assistant.message", agent, model="m", content=words, toolRequests=[request] * bool(request), **own
        )
        return [line("session.usage_record", agent, usage=usage), message][not per_response_tokens :]

    def call(call_id, name, arguments, result, agent=None, success=True):
        outcome = {"result": {"content": result}} if success else {"error": {"message": result}}
        done = line("tool.execution_complete", agent, toolCallId=call_id, success=success, **outcome)
        return [*response("Next.", agent, toolCallId=call_id, name=name, arguments=arguments), done]

    context = {"cwd": FOLDER, "branch": "topic", "repository": "shop/app", "repositoryHost": "github.com"}
    totals = {"inputTokens": 700, "outputTokens": 70, "cacheReadTokens": 420, "cacheWriteTokens": 210}
    edit = {"path": f"{FOLDER}/a.py", "old_str": "x", "new_str": "y"}
    return _timed([
        line("session.start", sessionId="c1", context=context),
        line("user.message", content="Fix it"),
        *call("t1", "bash", {"command": "pytest"}, "1 failed\n<shellId: 0 completed with exit code 1>"),
        *call("t2", "edit", edit, "No match found", success=False),
        *call("t3", "task", {"prompt": "Look", "agent_type": "explore"}, "Started."),
        line("subagent.started", "helper", toolCallId="t3", agentName="explore"),
        line("user.message", "helper", content="Look", source="agent-c1"),
        *call("t4", "view", {"path": f"{FOLDER}/b.py"}, "x = 1", "helper"),
        *response("Seen.", "helper"),
        line("session.compaction_complete", success=True),
        *call("t5", "bash", {"command": "make"}, "<command started in background with shellId: 7>"),
        line("system.notification", kind={"type": "shell_completed", "shellId": "7", "exitCode": 2}),
        line("user.message", content="A shell has ended.", source="system"),
        *response("All done."),
        line("session.shutdown", modelMetrics={"m": {"usage": totals}}),
    ])  # fmt: skip


def pi(session_id="p1"):
    def message(role, content, **fields):
        return {"type": "message", "message": {"role": role, "content": content, **fields}}

    def response(block, stop):
        usage = {"input": 10, "output": 10, "cacheRead": 60, "cacheWrite": 30}
        return message("assistant", [block], model="m", usage=usage, stopReason=stop)

    def call(call_id, name, arguments, result, failed):
        asked = response({"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}, "toolUse")
        return [asked, message("toolResult", [{"type": "text", "text": result}], toolCallId=call_id, isError=failed)]

    return _timed([
        {"type": "session", "version": 3, "id": session_id, "cwd": FOLDER},
        message("user", [{"type": "text", "text": "Fix it"}]),
        *call("t1", "bash", {"command": "pytest"}, "1 failed\n\nCommand exited with code 1", True),
        *call("t2", "edit", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}, "Replaced.", False),
        {"type": "compaction", "summary": "So far", "tokensBefore": 100},
        *call("t3", "bash", {"command": "make"}, "\n\nCommand timed out after 5 seconds", True),
        *call("t4", "bash", {"command": "sleep 99"}, "Command aborted", True),
        response({"type": "text", "text": "All done."}, "stop"),
    ])  # fmt: skip


def _opencode_export(session_id, parent, start, messages):
    info = {"id": session_id, "directory": FOLDER, "time": {"created": START + start}}
    for number, message in enumerate(messages):
        created = {"created": START + start + 1000 * number}
        message["info"] |= {"id": f"msg_{session_id}{number:03}", "sessionID": session_id, "time": created}
    return {"info": info | ({"parentID": parent} if parent else {}), "messages": messages}


def opencode(session_id="ses_main"):
    """The exports of a session, its subagent and that one's subagent."""

    def user(words, agent="build", **fields):
        return {"info": {"role": "user", "agent": agent}, "parts": [{"type": "text", "text": words, **fields}]}

    def response(part, finish="stop", **fields):
        tokens = {"total": 110, "input": 10, "output": 6, "reasoning": 4, "cache": {"read": 60, "write": 30}}
        info = {"role": "assistant", "parentID": "msg_0", "modelID": "m", "tokens": tokens, "finish": finish}
        return {"info": info | fields, "parts": [{"type": "text", "text": part} if isinstance(part, str) else part]}

    def call(tool, arguments, status="completed", **state):
        state |= {"status": status, "input": arguments}
        return response({"type": "tool", "tool": tool, "callID": "REDACTED", "state": state}, "tool-calls")

    def look(name):
        return [user("Look", "explore"), call("read", {"filePath": f"{FOLDER}/{name}"}, output="x"), response("Seen.")]

    edit = {"filePath": f"{FOLDER}/a.py", "oldString": "x", "newString": "y"}
    main = [
        user("Fix it"),
        call("bash", {"command": "pytest", "workdir": f"{FOLDER}/web"}, output="1 failed", metadata={"exit": 1}),
        call("edit", edit, "error", error="Error: Could not find oldString in the file."),
        response("So far", summary=True),
        user("Continue", synthetic=True),
        call("bash", {"command": "make"}, output="ended after exceeding timeout 5 ms", metadata={"exit": None}),
        response("All done."),
    ]
    return [
        _opencode_export(session_id, None, 0, main),
        _opencode_export("ses_child", session_id, 2100, look("b.py")),
        _opencode_export("ses_grandchild", "ses_child", 2200, look("c.py")),
    ]


def opencode_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE session (id, parent_id, directory, time_created);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, data);
        """)
        for export in opencode():
            add_to_database(database, export)
    return path


def add_to_database(database, export):
    info = export["info"]
    row = [info["id"], info.get("parentID"), info["directory"], info["time"]["created"]]
    database.execute("INSERT INTO session VALUES (?, ?, ?, ?)", row)
    for message in export["messages"]:
        own = message["info"]
        row = [own["id"], info["id"], own["time"]["created"], json.dumps(own)]
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
        parts = [(number, own["id"], json.dumps(part)) for number, part in enumerate(message["parts"])]
        database.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)
    database.commit()


def gemini(project_hash="ab" * 32):
    def user(words):
        return {"type": "user", "content": [{"text": words}]}

    def response(words, **fields):
        tokens = {"input": 100, "output": 6, "thoughts": 4, "cached": 60}
        return {"type": "gemini", "content": words, "model": "m", "tokens": tokens, **fields}

    def call(number, name, arguments, output):
        result = [{"functionResponse": {"response": {"output": output}}}]
        done = {"id": f"t{number}", "name": name, "args": arguments, "status": "success", "result": result}
        return [response("Next.", id=f"m{number}"), response("Next.", id=f"m{number}", toolCalls=[done])]

    messages = _timed([
        user("Fix it"),
        *call(1, "enter_plan_mode", {}, "Switching to Plan mode."),
        *call(2, "exit_plan_mode", {}, "Plan rejected. No feedback provided."),
        *call(3, "read_file", {"file_path": f"{FOLDER}/src/a.py"}, "x = 1"),
        *call(4, "exit_plan_mode", {}, "Plan approved."),
        user("<state_snapshot>So far</state_snapshot>"),
        {"type": "gemini", "content": "Got it."},
        response("I will go on."),
        user("System: Please continue."),
        *call(5, "run_shell_command", {"command": "make"}, "Output: (empty)\nSignal: 15\nProcess Group PGID: 7"),
        response("All done."),
    ])  # fmt: skip
    return [{"sessionId": "g1", "projectHash": project_hash, "startTime": iso(0), "kind": "main"}, *messages]
