"""Sixteen sessions with subagents, while everything around them goes wrong.

KIBITZER_SOAK_EVENTS=20000 gives the long form; -s shows its counts.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, product
from urllib.parse import urlsplit

import pytest
import synthetic
from machine import advice, bash, edit, failed_edit, notebook, read
from test_ui import ask, serving
from transcripts import Transcript

from kibitzer.engine.setup import Setups
from kibitzer.errors import KibitzerError

EVENTS = int(os.environ.get("KIBITZER_SOAK_EVENTS", 1600))
SESSIONS = 16
MOMENTS = ("session_start", "prompt", "after_turn", "stop")
LISTENERS = ("agent", "person")


def write_rules(machine):
    """One for each moment and listener. Each message names its moment, so no two in a thread are alike."""
    for moment, listener in product(MOMENTS, LISTENERS):
        header = f'-- on = "{moment}"\n-- to = "{listener}"\n-- once_per = "hit"\n'
        header += '-- due = "test"\n' if moment == "after_turn" else ""
        header += f'-- message = "For the {listener} of {{{{ session_id }}}} at {moment} {{{{ place }}}}"\n'
        query = "SELECT session_id, moment_number AS place FROM moment"
        machine.pattern(f"{listener}_{moment}", header + query)


def lines_in(reply):
    """Each with its listener. What the person is shown of the agent's advice is checked here, and left out."""
    to_agent = (advice(reply) or reply.get("reason") or "").splitlines()
    shown = reply.get("systemMessage", "").splitlines()
    told = [line for line in shown if line.startswith("[kibitzer] Told ")]
    assert bool(told) == bool(to_agent)
    return [("agent", line) for line in to_agent] + [("person", line) for line in shown if line not in told]


def work(machine, number):
    """Returns each event's mark, the advice heard, and the longest wait."""
    rng = random.Random(number)
    marks, heard, longest = [], [], 0
    while len(marks) < EVENTS // SESSIONS:
        agent_id = rng.choice([None, f"sub{len(marks) // 30}"])
        name = f"s{number}_{agent_id}.py"
        calls = [failed_edit(name), failed_edit(name), edit(name), read(name), bash("pytest")]
        event = machine.session(f"s{number}", agent_id=agent_id).batch(*rng.choices(calls, k=rng.choice([1, 1, 3])))
        if rng.random() < 0.2:
            fields = {"prompt": f"Go on {len(marks)}", "source": "resume", "last_assistant_message": "Done"}
            kind, agent_id = rng.choice(["SessionStart", "UserPromptSubmit", "Stop"]), None
            event = machine.session(f"s{number}").event(kind, **fields)
        marks.append((f"{number}-{len(marks)}", len(event.get("tool_calls", []))))
        started = time.monotonic()
        reply = machine.hook(event | {"reason": marks[-1][0]})
        longest = max(longest, time.monotonic() - started)
        heard += [(f"s{number}", agent_id, *line) for line in lines_in(reply or {})]
    return marks, heard, longest


def disturb_the_runner(machine, done, counts):
    rng = random.Random(1)
    while not done.wait(rng.uniform(1, 4)):
        with suppress(KibitzerError, ProcessLookupError):  # it may be in the middle of being replaced
            if not (pid := machine.runner_pid()):
                continue
            if counts["kills"] <= counts["freezes"]:
                os.kill(pid, signal.SIGKILL)
                counts["kills"] += 1
            else:
                os.kill(pid, signal.SIGSTOP)
                time.sleep(rng.uniform(0.5, 3))
                os.kill(pid, signal.SIGCONT)
                counts["freezes"] += 1


def use_the_store(machine, done, counts):
    while not done.is_set():
        synthetic.write_transcript(machine.project / "old", counts["imports"], machine.project, 50)
        machine.run("import", "old")
        counts["imports"] += 1
        Transcript(f"passing{counts['imports']}", "/work/other").turn(bash("ls")).save(machine)
        machine.run("audit")
        machine.run("forget", "--session", f"passing{counts['imports']}", "--yes")
        machine.run("report")
        counts["audits, forgets and reports"] += 1
        with suppress(ConnectionError), notebook(machine.home.database, read_only=counts["locks"] % 2 == 0):
            counts["locks"] += 1
            done.wait(3)


def browse(machine, done, counts):
    with serving(machine, "--no-open") as url:
        for view in cycle(["version", "", "version", "sessions", "version", "advice"]):
            status, text = ask(url, f"/{view}?{urlsplit(url).query}")
            assert status != 500, text
            counts[f"pages with status {status}"] += 1
            if done.wait(1):
                return


@pytest.mark.slow
@pytest.mark.as_installed
def test_soak(machine):
    machine.run("init")
    write_rules(machine)
    done, counts = threading.Event(), Counter()
    with ThreadPoolExecutor(SESSIONS + 3) as pool:
        troubles = [
            pool.submit(trouble, machine, done, counts) for trouble in (disturb_the_runner, use_the_store, browse)
        ]
        try:
            results = list(pool.map(lambda number: work(machine, number), range(SESSIONS)))
        finally:
            done.set()
        for trouble in troubles:
            trouble.result()
    marks = [mark for each, _, _ in results for mark in each]
    heard = [said for _, each, _ in results for said in each]
    longest = max(seconds for _, _, seconds in results)

    stored = machine.sql("SELECT payload->>'$.details.reason' FROM hook_events WHERE origin <> 'import'")
    assert sorted(stored) == sorted((mark,) for mark, _ in marks)
    calls = machine.sql("SELECT count(*), count(DISTINCT tool_use_id) FROM tool_calls WHERE session_id GLOB 's[0-9]*'")
    assert calls == [(sum(size for _, size in marks),) * 2]
    assert machine.value("SELECT count(*) FROM tool_calls WHERE session_id LIKE 'synthetic%'") == 50 * counts["imports"]

    assert not machine.sql("FROM hook_events WHERE session_id LIKE 'passing%'")

    given = machine.rows("sql", "FROM coach_suggestions")
    patterns = Setups(machine.home).current(None, None).patterns
    threads = Counter((row["session_id"], row["agent_id"], row["suggestion_type"]) for row in given)
    assert {patterns[kind].once_per for (*_, kind), times in threads.items() if times > 1} == {"hit"}
    assert set(heard) <= {
        (row["session_id"], row["agent_id"], row["listener"], line)
        for row in given
        for line in row["message"].splitlines()
    }
    own = [line for line in heard if "For the " in line[-1]]
    assert len(own) == len(set(own)) > SESSIONS
    assert all(f"For the {listener} of {session} at" in said for session, _, listener, said in own)
    assert {(said.split()[7], listener) for _, _, listener, said in own} == set(product(MOMENTS, LISTENERS))
    assert all(f"{session}_{agent}.py" in said for session, agent, _, said in heard if ".py" in said)
    assert counts["pages with status 200"]
    assert counts["kills"]
    print(f"\n{len(marks)} events, {calls[0][0]} calls, {len(heard)} suggestions heard of {len(given)} recorded,")
    print(f"longest hook {longest:.1f} s; {dict(counts)}")
