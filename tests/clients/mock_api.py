"""A scripted model behind the Anthropic, OpenAI and Gemini APIs.

A turn is a text, or a list of tool calls made in parallel. After the last turn the model says "Done."
"""

import itertools
import json
import time
from http.server import BaseHTTPRequestHandler

IDS = itertools.count(1)


def anthropic_events(turn, body):
    usage = dict(input_tokens=100, cache_creation_input_tokens=20, cache_read_input_tokens=300, output_tokens=1)
    yield dict(
        type="message_start",
        message=dict(
            id=f"msg_{next(IDS):04}",
            type="message",
            role="assistant",
            model=body["model"],
            content=[],
            stop_reason=None,
            stop_sequence=None,
            usage=usage,
        ),
    )
    blocks = [turn] if isinstance(turn, str) else turn
    for i, b in enumerate(blocks):
        if isinstance(b, str):
            start, delta = dict(type="text", text=""), dict(type="text_delta", text=b)
        else:
            start = dict(type="tool_use", id=f"toolu_{next(IDS):04}", name=b["name"], input={})
            delta = dict(type="input_json_delta", partial_json=json.dumps(b["input"]))
        yield dict(type="content_block_start", index=i, content_block=start)
        yield dict(type="content_block_delta", index=i, delta=delta)
        yield dict(type="content_block_stop", index=i)
    stop = "tool_use" if any(isinstance(b, dict) for b in blocks) else "end_turn"
    yield dict(type="message_delta", delta=dict(stop_reason=stop, stop_sequence=None), usage=dict(output_tokens=42))
    yield dict(type="message_stop")


def openai_events(turn, body):
    rid = f"resp_{next(IDS):04}"
    yield dict(type="response.created", response=dict(id=rid))
    for b in [turn] if isinstance(turn, str) else turn:
        n = next(IDS)
        if isinstance(b, str):
            item = dict(type="message", id=f"msg_{n}", role="assistant", content=[dict(type="output_text", text=b)])
        elif isinstance(b["input"], str):
            item = dict(type="custom_tool_call", call_id=f"call_{n}", name=b["name"], input=b["input"])
        else:
            item = dict(type="function_call", call_id=f"call_{n}", name=b["name"], arguments=json.dumps(b["input"]))
        yield dict(type="response.output_item.done", item=item)
    yield dict(
        type="response.completed",
        response=dict(id=rid, usage=dict(input_tokens=100, output_tokens=42, total_tokens=142)),
    )


def gemini_events(turn, body):
    parts = [
        dict(text=b) if isinstance(b, str) else dict(functionCall=dict(name=b["name"], args=b["input"]))
        for b in ([turn] if isinstance(turn, str) else turn)
    ]
    yield dict(
        candidates=[dict(content=dict(role="model", parts=parts), finishReason="STOP")],
        usageMetadata=dict(promptTokenCount=100, candidatesTokenCount=42, totalTokenCount=142),
    )


class Mock(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def reply(self, text, ctype="application/json", status=200):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", ctype)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.reply("", status=404)

    do_HEAD = do_GET

    def do_POST(self):
        now, srv = time.time(), self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if "count_tokens" in self.path or "countTokens" in self.path:
            return self.reply('{"input_tokens": 100, "totalTokens": 100}')
        first = json.dumps(body.get("messages", [])[:1])
        thread = next((m for m in srv.threads if m != "main" and m in first), "main")
        if not body.get("tools") and "/responses" not in self.path:
            thread = "side"  # titles, classifiers and the like do not use up a turn
        queue = srv.threads.get(thread)
        turn = queue.pop(0) if queue else "Done."
        srv.requests.append(dict(t=now, path=self.path, thread=thread, body=body))
        if ":generateContent" in self.path:
            return self.reply(json.dumps(next(gemini_events(turn, body))))
        make = (
            openai_events
            if "/responses" in self.path
            else gemini_events
            if "GenerateContent" in self.path
            else anthropic_events
        )
        self.reply(
            "".join(
                (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
                for e in make(turn, body)
            ),
            "text/event-stream",
        )
        return None
