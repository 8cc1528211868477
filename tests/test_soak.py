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

import pytest
import synthetic
from machine import advice, bash, edit, failed_edit, notebook, read

from kibitzer.errors import KibitzerError
from kibitzer.sources.hosts.registry import HOSTS

EVENTS = int(os.environ.get("KIBITZER_SOAK_EVENTS", 1600))
SESSIONS = 16


def work(machine, number):
    """Returns each event's mark, the advice heard, and the longest wait."""
    rng = random.Random(number)
    marks, heard, longest = [], [], 0
    while len(marks) < EVENTS // SESSIONS:
        agent_id = rng.choice([None, f"sub{len(marks) // 30}"])
        agent = machine.session(f"s{number}", agent_id=agent_id)
        name = f"s{number}_{agent_id}.py"
        calls = [failed_edit(name), failed_edit(name), edit(name), read(name), bash("pytest")]
        event = agent.batch(*rng.choices(calls, k=rng.choice([1, 1, 3])))
        if rng.random() < 0.05:
            event = machine.session(f"s{number}").event(rng.choice(["UserPromptSubmit", "Stop"]), prompt="Go on")
        marks.append((f"{number}-{len(marks)}", len(event.get("tool_calls", []))))
        started = time.monotonic()
        if said := advice(machine.hook(event | {"reason": marks[-1][0]})):
            heard.append((f"s{number}", agent_id, said))
        longest = max(longest, time.monotonic() - started)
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
        machine.run("report")
        counts["reports"] += 1
        with suppress(ConnectionError), notebook(machine.home.database, read_only=counts["locks"] % 2 == 0):
            counts["locks"] += 1
            done.wait(3)


@pytest.mark.slow
@pytest.mark.as_installed
def test_soak(machine):
    machine.run("init")
    done, counts = threading.Event(), Counter()
    with ThreadPoolExecutor(SESSIONS + 2) as pool:
        troubles = [pool.submit(trouble, machine, done, counts) for trouble in (disturb_the_runner, use_the_store)]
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

    given = machine.sql("SELECT session_id, agent_id, message, suggestion_type FROM coach_suggestions")
    assert len({(session, agent, kind) for session, agent, _, kind in given}) == len(given)
    assert len(heard) == len(set(heard)) > SESSIONS
    assert set(heard) <= {row[:3] for row in given}
    assert all(f"{session}_{agent}.py" in said for session, agent, said in heard if ".py" in said)
    assert longest < HOSTS["claude"].facts.timeout
    assert counts["kills"]
    print(f"\n{len(marks)} events, {calls[0][0]} calls, {len(heard)} suggestions heard of {len(given)} recorded,")
    print(f"longest hook {longest:.1f} s; {dict(counts)}")
