"""Fills KIBITZER_HOME with ten weeks of simulated sessions.

The agents are dice: each does the advised thing with one probability if it heard the advice, and with another if
not. The coach, the holdout and the store are the real ones.
"""

import itertools
import json
import random
import sys
from datetime import UTC, datetime, timedelta

from kibitzer.home import Home
from kibitzer.runner.handler import RequestHandler
from kibitzer.store.sync import flush

SESSIONS = 120
NOT_FOUND = "<tool_use_error>String to replace not found in file.</tool_use_error>"
NO_JEST = "Exit code 127\nsh: jest: command not found"


def shell(command, output="ok"):
    return "Bash", {"command": command}, output


def read(name):
    return "Read", {"file_path": f"src/{name}.ts"}, "1\ttext"


def edit(name, output="The file has been updated."):
    return "Edit", {"file_path": f"src/{name}.ts", "old_string": "1", "new_string": "2"}, output


def elsewhere(count):
    return [shell(f"git log -{number + 1}") for number in range(count)]


# What leads to the advice, the advised thing, something else, and the chances without and with advice.
EPISODES = [
    ([edit("cart", NOT_FOUND)] * 2, [read("cart")], elsewhere(5), 0.75, 0.8),
    ([shell("npm test", NO_JEST)], [shell("npm ci"), shell("npm test")], elsewhere(3), 0.45, 0.9),
    ([edit("tax"), shell("npm test"), shell("git commit -am tax")], [shell("npm run lint")], elsewhere(3), 0.15, 0.7),
]


def simulate(home):
    rng, numbers = random.Random(7), itertools.count()
    home.prepare()
    (home.config / "config.toml").write_text("[coach]\nholdout = 0.4\n")
    desk = RequestHandler(home, sys.exit)

    def send(session, at, name, **fields):
        event = {
            "session_id": f"demo-{session:03}",
            "cwd": "/work/shop",
            "model": "claude-sonnet-5",
            "hook_event_name": name,
        }
        number = next(numbers)
        header = {"id": str(number), "time": int(at.timestamp() + number) * 10**6, "options": {}, "environment": {}}
        reply = desk.answer(header, json.dumps(event | fields).encode())
        desk.finish()
        return bool(reply)

    def call(session, at, tool, arguments, output):
        made = {
            "tool_name": tool,
            "tool_input": arguments,
            "tool_use_id": f"call_{next(numbers)}",
            "tool_response": output,
        }
        return send(session, at, "PostToolBatch", tool_calls=[made])

    starts = sorted(
        datetime(2026, 10, 5, 9, tzinfo=UTC) + timedelta(days=rng.triangular(0, 69, 50)) for _ in range(SESSIONS)
    )
    for session, at in enumerate(starts):
        for lead, advised, other, without, with_advice in rng.sample(EPISODES, rng.choice([2, 3])):
            send(session, at, "UserPromptSubmit", prompt="Take the next ticket")
            heard = [call(session, at, *step) for step in lead][-1]
            for step in advised if session < 3 or rng.random() < (with_advice if heard else without) else other:
                call(session, at, *step)
            call(session, at, *shell("git status"))
        send(session, at, "SessionEnd")
    desk.coach.close()
    flush(home)


if __name__ == "__main__":
    simulate(Home.locate())
