"""The real MCP server over its pipes."""

import json
import subprocess
import sys


class McpClient:
    def __init__(self, machine, **environment):
        command = [sys.executable, "-m", "kibitzer", "mcp"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(command, cwd=machine.project, env=machine.env | environment, **pipes)
        self.ask(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "test", "version": "1"},
        )
        self._send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=20)

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)

    def ask(self, method, **params):
        self._send(id=1, method=method, params=params)
        return json.loads(self._process.stdout.readline())["result"]

    def call(self, name, fails=False, **arguments):
        result = self.ask("tools/call", name=name, arguments=arguments)
        assert fails is None or bool(result.get("isError")) == fails, result
        return result["content"][0]["text"]

    def briefing(self):
        return json.loads(self.ask("resources/read", uri="kibitzer://briefing")["contents"][0]["text"])
