"""Rollouts shaped like Codex's."""

import json
from datetime import UTC, datetime, timedelta

PARENT = "0199aaaa-0000-7000-8000-000000000001"
CHILD = "0199bbbb-0000-7000-8000-000000000002"


def exited(code, output=""):
    return f"Chunk ID: a1\nWall time: 0.2 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def running(process, output=""):
    return f"Chunk ID: a1\nWall time: 0.2 seconds\nProcess running with session ID {process}\nOutput:\n{output}"


def framed(code, output=""):
    return f"Exit code: {code}\nWall time: 1 seconds\nOutput:\n{output}"


def chunk(output="", **fields):
    return json.dumps({"chunk_id": "a1", **fields, "output": output}, separators=(",", ":"))


def printed(*blocks, state="completed"):
    texts = [f"Script {state}\nWall time 0.1 seconds\nOutput:\n", *blocks]
    return [{"type": "input_text", "text": text} for text in texts]


def patch(path):
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"


def command_item(item_id, command, code, cwd="/work/app", **fields):
    words = ["/bin/bash", "-lc", command]
    item = {"type": "CommandExecution", "id": item_id, "command": words, "cwd": f"file://{cwd}", "exit_code": code}
    return {"type": "item_completed", "item": item | fields}


class Rollout:
    def __init__(self, thread=PARENT, cwd="/work/app", day=1, **meta):
        self.thread, self.lines, self.total = thread, [], 0
        self.at = datetime(2026, 3, day, 12, tzinfo=UTC)
        self.line("session_meta", id=thread, cwd=str(cwd), **meta)
        self.line("turn_context", cwd=str(cwd), model="gpt-5.5")

    def line(self, kind, **payload):
        self.at += timedelta(seconds=1)
        self.lines.append({"timestamp": self.at.isoformat(), "type": kind, "payload": payload})
        return self

    def event(self, **payload):
        return self.line("event_msg", **payload)

    def prompt(self, text, turn_id=None):
        if turn_id:
            self.event(type="task_started", turn_id=turn_id)
        return self.event(type="user_message", message=text)

    def tokens(self, count=100):
        self.total += count
        usage = {"total_token_usage": {"input_tokens": self.total}, "last_token_usage": {"input_tokens": count}}
        return self.event(type="token_count", info=usage)

    def begin(self, name, given):
        self.call_id = f"call_{self.thread[4:8]}Zq8w{len(self.lines):012}x"
        call = {"name": name, "call_id": self.call_id}
        if isinstance(given, str):
            return self.line("response_item", type="custom_tool_call", input=given, **call)
        return self.line("response_item", type="function_call", arguments=json.dumps(given), **call)

    def end(self, output):
        return self.line("response_item", type="function_call_output", call_id=self.call_id, output=output).tokens()

    def call(self, name, given, output, *events):
        self.begin(name, given)
        for event in events:
            self.event(**event)
        return self.end(output)

    def run(self, command, output, **more):
        return self.call("exec_command", {"cmd": command, **more}, output)

    def poll(self, process, output, chars=""):
        return self.call("write_stdin", {"session_id": process, "chars": chars}, output)

    def copy(self, parent):
        self.total = parent.total
        for line in parent.lines:
            self.line(line["type"], **line["payload"])
        return self

    def save(self, machine):
        name = f".codex/sessions/2026/03/{self.at:%d}/rollout-{self.thread}.jsonl"
        return machine.write(machine.user / name, "".join(json.dumps(line) + "\n" for line in self.lines))
