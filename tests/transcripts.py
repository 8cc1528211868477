"""Transcripts shaped like Claude Code's."""

import json
from datetime import UTC, datetime, timedelta


class Transcript:
    def __init__(self, session_id="s1", cwd="/work/app", day=1, model="claude-sonnet-5", **fields):
        self.session_id, self.model = session_id, model
        self.fields = {"sessionId": session_id, "cwd": str(cwd), **fields}
        self.at = datetime(2026, 3, 1, 12, tzinfo=UTC) + timedelta(days=day - 1)
        self.lines = []

    def line(self, kind, message, **fields):
        self.at += timedelta(seconds=1)
        name = f"{self.session_id}-{self.fields.get('agentId')}-{len(self.lines)}"
        parent = self.lines[-1]["uuid"] if self.lines else None
        stamp = {"uuid": name, "parentUuid": parent, "timestamp": self.at.isoformat().replace("+00:00", "Z")}
        self.lines.append({"type": kind, **self.fields, **stamp, "message": message, **fields})
        return self

    def prompt(self, text, **fields):
        return self.line("user", {"role": "user", "content": text}, **fields)

    def reply(self, text, stop_reason="end_turn", **fields):
        usage = {"input_tokens": 3, "output_tokens": 10, "cache_read_input_tokens": 100}
        message = {"id": f"msg_{self.session_id}_reply_{len(self.lines):08}", "model": self.model, "usage": usage}
        content = [{"type": "text", "text": text}]
        return self.line("assistant", message | {"content": content, "stop_reason": stop_reason} | fields)

    def turn(self, *calls):
        """One line per call, with growing usage, and then the results."""
        name = f"{self.session_id}_{self.fields.get('agentId')}_{len(self.lines):08}"
        ids = [call.get("tool_use_id", f"toolu_{name}_{number}") for number, call in enumerate(calls)]
        for number, (call_id, call) in enumerate(zip(ids, calls, strict=True), start=1):
            use = {"type": "tool_use", "id": call_id, "name": call["tool_name"], "input": call["tool_input"]}
            usage = {"input_tokens": 3, "output_tokens": 10 * number, "cache_read_input_tokens": 100}
            self.line("assistant", {"id": f"msg_{name}", "model": self.model, "content": [use], "usage": usage})
        for call_id, call in zip(ids, calls, strict=True):
            text = call["tool_response"]
            failed = text.startswith(("<tool_use_error>", "Exit code", "The user doesn't"))
            result = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
            self.line("user", {"role": "user", "content": [result]})
        return self

    def turns(self, *calls):
        for call in calls:
            self.turn(call)
        return self

    @property
    def text(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines)

    def save(self, machine, name=None):
        return machine.write(machine.user / ".claude/projects/app" / (name or f"{self.session_id}.jsonl"), self.text)
