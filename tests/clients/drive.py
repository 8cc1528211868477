"""Runs a real client against the mock, and prints the requests that it made.

Standard input is JSON: kind, argv, turns, and optionally threads (turns for subagents, by a marker in their
prompt) and prompts (typed one by one into an interactive session, in tmux).
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

from mock_api import Mock

PERMISSION_QUESTION = "Do you want to proceed?"
SECONDS_TO_ALLOW = 3


def point_at_mock(kind, url, home, project):
    """Returns the client's environment, and writes its user-level files."""
    if kind == "codex":
        environment = {"MOCK_KEY": "dummy"}
        written = {
            ".codex/config.toml": 'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            f'[analytics]\nenabled = false\n[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\n'
            f'env_key = "MOCK_KEY"\n[projects."{project}"]\ntrust_level = "trusted"\n'
        }
    elif kind == "gemini":
        environment = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        written = {
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            },
            ".gemini/trustedFolders.json": {project: "TRUST_FOLDER"},
        }
    elif kind == "copilot":
        provider = {"TYPE": "anthropic", "BASE_URL": url, "API_KEY": "dummy"}
        environment = {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "claude-sonnet-4-5", "COPILOT_AUTO_UPDATE": "false"}
        environment |= {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
        written = {".copilot/config.json": {"trustedFolders": [project]}}
    elif kind == "opencode":
        environment = {"OPENCODE_DISABLE_MODELS_FETCH": "1"}
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}}}
        settings = {"provider": provider, "model": "anthropic/claude-sonnet-4-5", "autoupdate": False}
        written = {".config/opencode/opencode.json": settings}
    elif kind == "pi":
        environment = {"PI_OFFLINE": "1", "ANTHROPIC_API_KEY": "dummy"}
        written = {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url}}}}
    else:
        quiet = ["DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
        environment = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url, **dict.fromkeys(quiet, "1")}
        written = {
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
                "projects": {project: {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["kibitzer"]}},
            }
        }
    for name, content in written.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return os.environ | environment


def converse(argv, prompts, environment, server):
    """Each prompt waits for the client to fall quiet. A request for permission is allowed, after a while."""

    def tmux(*arguments):
        command = ["tmux", "-S", str(Path(os.environ["TMPDIR"], "tmux")), *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def wait_until_quiet(seconds):
        state, since = None, time.monotonic()
        deadline = since + 60
        while time.monotonic() - since < seconds and time.monotonic() < deadline:
            time.sleep(0.1)
            screen = tmux("capture-pane", "-p")
            if PERMISSION_QUESTION in screen:
                time.sleep(SECONDS_TO_ALLOW)
                tmux("send-keys", "Enter")
                time.sleep(0.5)
            if not screen.strip() or (now := (screen, len(server.requests))) != state:
                state, since = screen.strip() and now, time.monotonic()

    tmux("new-session", "-d", "-x", "140", "-y", "70", *argv)
    try:
        wait_until_quiet(4)
        for prompt in prompts:
            tmux("send-keys", "-l", prompt)
            wait_until_quiet(0.5)
            tmux("send-keys", "Enter")
            wait_until_quiet(2)
        return tmux("capture-pane", "-p", "-S", "-500")
    finally:
        tmux("kill-server")  # the private server started above


def main():
    run = json.load(sys.stdin)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    server.handle_error = lambda *_: None  # clients drop their connections when they exit
    server.requests, server.threads = [], {"main": run["turns"], **run.get("threads", {})}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = point_at_mock(run["kind"], f"http://127.0.0.1:{server.server_port}", Path.home(), str(Path.cwd()))
    if run.get("prompts"):
        output = converse(run["argv"], run["prompts"], environment, server)
    else:
        done = subprocess.run(run["argv"], env=environment, input="", capture_output=True, text=True, timeout=150)
        output = done.stdout + done.stderr
    json.dump(
        {"output": output, "requests": [each for each in server.requests if each["thread"] != "side"]},
        sys.stdout,
    )


if __name__ == "__main__":
    main()
