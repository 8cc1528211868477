"""Queries that run side by side."""

import threading
from contextlib import closing

import pytest

from kibitzer.engine import workers
from kibitzer.engine.bulk import bulk_connection
from kibitzer.engine.sandbox import Sandbox
from kibitzer.engine.watchdog import Runaway
from kibitzer.engine.workers import Blame, Job, Workers


@pytest.fixture
def run(monkeypatch):
    """Runs each named piece of work as a job, and returns the errors by name."""
    monkeypatch.setattr(workers, "CORES", 2)
    with Sandbox(bulk_connection()) as sandbox, closing(Workers(sandbox.connection)) as pool:

        def run(**work):
            errors = {}
            blames = {name: Blame(lambda error, name=name: errors.update({name: str(error)}), print) for name in work}
            pool.run([Job(work[name], blames[name]) for name in work])
            return errors

        yield run


def asking(query):
    def work(worker):
        with worker.limited() as connection:
            connection.execute(query).fetchall()

    return work


def test_a_query_that_fails_stops_only_itself(run):
    errors = run(broken=asking("SELECT error('no')"), sound=asking("SELECT did(['edit'], 'edit')"))
    assert errors.keys() == {"broken"}


def test_a_worker_is_as_sealed_as_its_sandbox(run):
    errors = run(reads=asking(f"FROM read_text('{__file__}')"), unseals=asking("SET enable_external_access = true"))
    assert errors.keys() == {"reads", "unseals"}


def test_only_a_job_that_also_runs_away_alone_is_blamed(run):
    both_running, tries = threading.Barrier(2, timeout=60), []

    def short_of_memory(name):
        tries.append(name)
        if is_first_try := tries.count(name) == 1:
            both_running.wait()
        if is_first_try or name == "greedy":
            raise Runaway("it needed too much memory")

    errors = run(greedy=lambda _: short_of_memory("greedy"), modest=lambda _: short_of_memory("modest"))
    assert errors == {"greedy": "it needed too much memory"}
