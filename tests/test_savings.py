"""The coach measures itself, on simulated agents whose response to advice is known."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from machine import edit

from kibitzer import tables
from kibitzer.bundle import sql
from kibitzer.coach.coach import LiveCoach
from kibitzer.sources.events import BATCH, Call, Event, Payload

PRICE = "[prices.claude-sonnet-5]\ninput = 10\ncache_read = 1\n"
SESSIONS = 130


def simulate(machine, needless_if_told):
    """Each agent makes four edits one by one, and then 8 to 12 more turns of edits, unless it has been told."""
    machine.configure(PRICE)
    rng, told = random.Random(1), 0
    with closing(LiveCoach(machine.home, pytest.fail)) as coach:
        for number in range(SESSIONS):
            session, start = coach.session(f"s{number}"), datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=number)

            def turn(index, session=session, start=start):
                calls = [Call("Edit", str(index), {"file_path": f"m{index}.txt"}, input_hash=index)]
                payload = Payload(tool_calls=calls, model="claude-sonnet-5", context_tokens=100_000)
                at = start + timedelta(seconds=index)
                return Event(f"{session.id}-{index}", session.id, None, BATCH, at, "claude", "hook", payload)

            heard = [coach.observe(session, turn(index)) for index in range(4)][-1]
            told += bool(heard)
            needless = rng.randint(8, 12) + (needless_if_told - 10 if heard else 0)
            for index in range(4, 5 + needless):
                session.record(turn(index))
    return told


@pytest.mark.slow
@pytest.mark.parametrize(
    ("needless_if_told", "reading", "goes_quiet"),
    [(4, "saves", False), (10, "no clear effect", True), (13, "costs", True)],
)
def test_a_known_effect_is_measured_and_useless_advice_goes_quiet(machine, needless_if_told, reading, goes_quiet):
    told = simulate(machine, needless_if_told)
    [row] = machine.rows("report", "savings")
    assert (row["suggestion_type"], row["said"], row["withheld"]) == ("one_edit_per_turn", told, SESSIONS - told)
    assert 0.1 < row["withheld"] / SESSIONS < 0.3
    assert row["reading"] == reading
    truth = told * (10 - needless_if_told)
    assert row["turns_saved_low"] <= truth <= row["turns_saved_high"]
    assert row["dollars_saved_low"] <= truth * 0.1 <= row["dollars_saved_high"]

    def replies(name, model="claude-sonnet-5"):
        agent = machine.session(name, model=model)
        return str([agent.send("SessionStart"), *(machine.hook(agent.batch(edit(f"m{n}.txt"))) for n in range(4))])

    machine.configure(PRICE + "[patterns.one_edit_per_turn]\nholdout = 0")
    first, second = replies("first"), replies("second")
    assert ("has gone quiet" in first, "has gone quiet" in second) == (goes_quiet, False)
    assert ("held only an edit" in second) != goes_quiet
    assert "held only an edit" in replies("other model", "claude-opus-5")
    machine.run("mute", "--undo", "one_edit_per_turn")
    assert "held only an edit" in replies("third")


def verdicts(effect, trials, threads):
    """Many users at once, with skewed counts like real ones. Returns the shares covered, and gone quiet."""
    rng = random.Random(effect)
    rows = [
        {
            "suggestion_type": f"p{trial}", "session_id": f"s{thread}", "holdout": 0.2, "model": "m",
            "status": "delivered" if said else "withheld",
            "followed": rng.random() < 0.1 + said * max(effect, 0),
            "turns_at_stake": round(rng.expovariate(0.1) * (1 - effect * said)),
        }
        for trial in range(trials) for thread in range(threads) for said in [rng.random() > 0.2]
    ]  # fmt: skip
    with tables.connect() as connection:
        connection.execute(
            "".join(sql(name) for name in ("schema/001_events", "schema/002_coach", "schema/003_lessons"))
        )
        connection.execute(sql("schema/004_moments") + sql("macros/statistics"))
        tables.insert(connection, "findings", [row | {"pattern_version": 1} for row in rows])
        [covered] = tables.fetch_column(
            connection,
            f"""WITH drawn AS (SELECT *, model AS slice FROM findings)
            SELECT avg((abs(turns_gain - {10 * effect}) <= turns_margin)::INTEGER) FROM holdout_comparison('drawn')""",
        )
        return covered, len(connection.execute(sql("store/no_gain")).fetchall()) / trials


@pytest.mark.parametrize(("effect", "least_quiet", "most_quiet"), [(0.4, 0, 0.02), (0, 0.85, 1), (-0.3, 0.9, 1)])
def test_intervals_cover_the_truth_and_only_useless_advice_goes_quiet(effect, least_quiet, most_quiet):
    covered, quiet = verdicts(effect, trials=100, threads=300)
    assert covered >= 0.9
    assert least_quiet <= quiet <= most_quiet
