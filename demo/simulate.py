"""Fills KIBITZER_HOME with ten weeks of simulated sessions: the first weeks with no coach, the rest with one.

The agents are dice: each does the advised thing with one probability if it heard the advice, and with another if
not. The coach, the holdout, the import and the store are the real ones.
"""

import os
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from agent import Agent

from kibitzer.home import Home
from kibitzer.runner.handler import RequestHandler
from kibitzer.store.sync import flush

SESSIONS, UNCOACHED = 64, 24
# Each project's share of the sessions, and its opening context.
PROJECTS = {"/work/shop": (6, 54_000), "/work/billing": (3, 24_000), "/work/docs-site": (1, 21_000)}
PARTS = ["cart", "tax", "invoice", "coupon", "refund", "address", "receipt", "stock"]
NOT_FOUND = "<tool_use_error>String to replace not found in file.</tool_use_error>"
NO_JEST = "Exit code 127\nsh: jest: command not found"


def shell(command, output="ok"):
    return "Bash", {"command": command}, output


def read(name):
    return "Read", {"file_path": f"src/{name}.ts"}, "1\ttext"


def edit(name, output="The file has been updated."):
    return "Edit", {"file_path": f"src/{name}.ts", "old_string": "a + 1", "new_string": "a + 2"}, output


def takes(agent, heard, without, with_advice):
    return agent.rng.random() < (with_advice if heard else without)


def change_many_files(agent, part):
    agent.turn(*map(read, agent.rng.sample(PARTS, 5)))
    heard = "".join(agent.turn(edit(f"{part}/{name}")) for name in ("model", "form", "view", "list"))
    rest = [edit(f"{part}/{name}") for name in ("api", "mail", "export", "search", "admin", "index")]
    for calls in [rest] if takes(agent, heard, 0.15, 0.7) else [[each] for each in rest]:
        agent.turn(*calls)
    agent.turn(shell("npm test", "42 passed"))


def miss_twice(agent, part):
    heard = [agent.turn(edit(part, NOT_FOUND)) for _ in range(2)][-1]
    if takes(agent, heard, 0.7, 0.8):
        agent.turn(read(part))
    else:
        for count in range(1, 6):
            agent.turn(shell(f"git log -{count}"))
    agent.turn(edit(part))
    agent.turn(shell("npm test", "42 passed"))


def meet_a_missing_tool(agent, part):
    if not takes(agent, agent.turn(shell("npm test", NO_JEST)), 0.45, 0.9):
        for command in ("ls node_modules", "cat package.json", "git status"):
            agent.turn(shell(command))
    agent.turn(shell("npm ci"))
    agent.turn(shell("npm test", "42 passed"))
    agent.turn(read(part), read(f"{part}.test"))


TASKS = {
    "Add a currency to the {} code, everywhere that it is shown": change_many_files,
    "Fix the rounding bug in {}.ts": miss_twice,
    "Find out whether the {} tests still pass": meet_a_missing_tool,
}


def work(agent):
    rng = agent.rng
    for prompt in rng.sample([*TASKS] * 4, rng.choice([2, 2, 2, 3, 3, 10])):
        part = rng.choice(PARTS)
        agent.prompt(prompt.format(part), after_minutes=rng.choice([1, 1, 2, 25]))
        TASKS[prompt](agent, part)
        if takes(agent, "compact" in agent.stop(f"The {part} work is done, and the tests pass."), 0, 0.3):
            agent.compact()
    agent.end()


def simulate(home, folder):
    rng = random.Random(7)
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    starts = sorted(today - timedelta(hours=rng.randint(12, 70 * 24)) for _ in range(SESSIONS))

    def run(numbers, coach):
        for number in numbers:
            [project] = rng.choices([*PROJECTS], [share for share, _ in PROJECTS.values()])
            work(Agent(rng, f"demo-{number:03}", project, starts[number], PROJECTS[project][1], folder, coach))

    home.prepare()
    (home.config / "config.toml").write_text("[coach]\nholdout = 0.4\n")
    run(range(UNCOACHED), None)
    subprocess.run([sys.executable, "-m", "kibitzer", "import", folder], check=True, capture_output=True)
    handler = RequestHandler(home, sys.exit)
    run(range(UNCOACHED, SESSIONS), handler)
    handler.coach.close()
    flush(home)


if __name__ == "__main__":
    if not os.environ.get("KIBITZER_HOME") or Home.locate().database.exists():
        sys.exit("Set KIBITZER_HOME to a new folder, so that simulated sessions stay apart from yours.")
    with tempfile.TemporaryDirectory() as transcripts:
        simulate(Home.locate(), Path(transcripts))
