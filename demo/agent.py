"""A simulated Claude Code session: it writes a transcript with tokens and, if it is coached, calls the hook."""

import json
from datetime import timedelta

MODEL = "claude-sonnet-5"
CACHE_LIFE = timedelta(minutes=5)


class Agent:
    def __init__(self, rng, session_id, project, started_at, opening_tokens, folder, coach):
        self.rng, self.session_id, self.project, self.coach = rng, session_id, project, coach
        self.now = self.last_response_at = started_at
        self.opening_tokens = self.context = opening_tokens
        self.cached = self.lines = 0
        self.transcript = folder / f"{session_id}.jsonl"

    def prompt(self, text, after_minutes):
        self.now += timedelta(minutes=after_minutes)
        self._write("user", {"role": "user", "content": text})
        self._hook("UserPromptSubmit", prompt=text)

    def turn(self, *calls):
        """Each call is a tool, its input and its result. Returns the advice that the agent heard."""
        ids = [f"toolu_{self.session_id}_{self.lines}_{number}" for number in range(len(calls))]
        made = [{"tool_use_id": id_, "tool_name": tool, "tool_input": given, "tool_response": result}
                for id_, (tool, given, result) in zip(ids, calls, strict=True)]  # fmt: skip
        self._respond([_tool_use(call) for call in made], "tool_use")
        self._write("user", {"role": "user", "content": [_tool_result(call) for call in made]})
        self.context += sum(self.rng.randint(5000, 19000) if tool == "Read" else 900 for tool, *_ in calls)
        return self._hook("PostToolBatch", tool_calls=made)

    def stop(self, text):
        """Returns the advice that the person heard."""
        self._respond([{"type": "text", "text": text}], "end_turn")
        return self._hook("Stop", last_assistant_message=text)

    def compact(self):
        self._hook("PreCompact", trigger="manual")
        self._write("system", None, subtype="compact_boundary", compactMetadata={"trigger": "manual"})
        self.context, self.cached = self.opening_tokens + 25_000, 0
        self._hook("SessionStart", source="compact")

    def end(self):
        self._hook("SessionEnd")

    def _respond(self, content, stop_reason):
        cached = self.cached if self.now - self.last_response_at < CACHE_LIFE else 0
        usage = {
            "input_tokens": 3,
            "output_tokens": self.rng.randint(150, 700),
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": self.context - cached,
        }
        message = {"id": f"msg_{self.session_id}_{self.lines:08}", "model": MODEL, "usage": usage}
        self._write("assistant", message | {"content": content, "stop_reason": stop_reason})
        self.cached, self.last_response_at = self.context, self.now

    def _write(self, kind, message, **fields):
        self.now += timedelta(seconds=self.rng.randint(4, 20) if kind == "assistant" else 0.1)
        line = {
            "type": kind,
            "sessionId": self.session_id,
            "cwd": self.project,
            "uuid": f"{self.session_id}-{self.lines}",
            "parentUuid": f"{self.session_id}-{self.lines - 1}" if self.lines else None,
            "timestamp": self.now.isoformat(),
            "message": message,
        }
        self.lines += 1
        with self.transcript.open("a") as file:
            print(json.dumps(line | fields), file=file)

    def _hook(self, name, **fields):
        if not self.coach:
            return ""
        event = {"session_id": self.session_id, "cwd": self.project, "model": MODEL, "hook_event_name": name}
        event |= {"transcript_path": str(self.transcript), **fields}
        time = int(self.now.timestamp() * 10**6)
        header = {"id": f"{self.session_id}-{self.lines}-{name}", "time": time, "options": {}, "environment": {}}
        reply = self.coach.answer(header, json.dumps(event).encode())
        self.coach.finish()
        return reply.decode()


def _tool_use(call):
    return {"type": "tool_use", "id": call["tool_use_id"], "name": call["tool_name"], "input": call["tool_input"]}


def _tool_result(call):
    text = call["tool_response"]
    is_error = text.startswith(("<tool_use_error>", "Exit code"))
    return {"type": "tool_result", "tool_use_id": call["tool_use_id"], "content": text, "is_error": is_error}
