"""Prices, and what is at stake. The expected figures are worked out by hand from the rules in the manual."""

import pytest
from machine import bash, read
from transcripts import Transcript

# Dollars per million tokens, chosen so that each kind shows in a sum.
PRICES = "[prices.test-model]\ninput = 10\noutput = 50\ncache_write = 12.5\ncache_write_1h = 20\ncache_read = 1"
SAVES = """-- due = "test"
-- message = "x"
FROM moment; SELECT 1; SELECT sequence_number, {!r} AS saving FROM later_calls() {}"""


def sized(transcript, tokens, **more):
    """Gives the latest response this context, all read from the cache, and 1,000 tokens of output."""
    responses = [line["message"] for line in transcript.lines if line["type"] == "assistant"]
    for message in responses:
        if message["id"] == responses[-1]["id"]:
            message["usage"] = {"input_tokens": 0, "cache_read_input_tokens": tokens, "output_tokens": 1000, **more}
    return transcript


def stopped(transcript, tokens):
    reply = {"type": "text", "text": "Done."}
    message = {"id": f"msg_{transcript.session_id}_{len(transcript.lines):012}", "model": transcript.model}
    return sized(transcript.line("assistant", message | {"content": [reply], "stop_reason": "end_turn"}), tokens)


@pytest.mark.quick
def test_dollars_follow_the_list_the_configuration_and_the_kind_of_cache(machine):
    split = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    for model in ("claude-opus-4-5-20251101", "anthropic/claude-opus-4-5", "test-model"):
        sized(Transcript(model.replace("/", "-"), model=model).turn(bash("ls")), 100_000, **split).save(machine)
    machine.run("import")
    listed = (100_000 * 0.5 + 1000 * 25 + 2000 * 6.25 + 1000 * 10) / 1e6
    dollars = "SELECT list(dollars ORDER BY model) FROM model_turns"
    assert machine.value(dollars) == [pytest.approx(listed), pytest.approx(listed), None]
    assert "No price is known for test-model" in machine.run("backtest").stderr

    machine.configure(PRICES)
    assert machine.value(dollars)[2] == pytest.approx((100_000 + 1000 * 50 + 2000 * 12.5 + 1000 * 20) / 1e6)


def test_a_turn_counts_if_all_its_calls_do_and_once_across_patterns(machine):
    machine.configure(PRICES)
    machine.pattern("a_merges", SAVES.format("merged", "WHERE did(actions, 'read')"))
    machine.pattern("b_removes", SAVES.format("gone", "WHERE file = 'b.py' OR command = 'pwd'"))
    transcript = Transcript(model="test-model")
    for calls in (
        [bash("pytest")],
        [bash("ls")],
        [bash("id")],
        [read("a.py")],
        [read("a.py"), bash("ls")],
        [bash("pwd")],
    ):
        sized(transcript.turn(*calls), 50_000)
    transcript.save(machine)
    machine.run("import")
    bulk = machine.rows("backtest", "--hits")
    assert [(row["turns_at_stake"], row["dollars_at_stake"]) for row in bulk] == [(1, 0.05), (1, 0.1)]
    assert machine.rows("replay", machine.user / ".claude") == bulk

    machine.pattern("b_removes", SAVES.format("merged", "WHERE did(actions, 'read')"))
    assert [row["turns_at_stake"] for row in machine.rows("backtest", "--hits")] == [1, 0]


def test_a_compaction_saves_until_the_real_one_and_has_a_cost(machine):
    machine.configure(PRICES)
    transcript = sized(Transcript(model="test-model").prompt("Go").turn(bash("ls")), 20_000)
    stopped(transcript, 250_000).prompt("More")
    for number in range(10):
        sized(transcript.turn(bash(f"echo {number}")), 260_000)
    transcript.line("system", None, subtype="compact_boundary")
    sized(transcript.turn(bash("pwd")), 200_000).save(machine)
    machine.run("import")
    [row] = machine.rows("backtest", "large_context", "--hits")
    kept = 20_000 + 30_000
    cost = 250_000 + 5000 * 50 + 30_000 * 12.5 + 3 * kept
    assert row["dollars_at_stake"] == pytest.approx((10 * (250_000 - kept) - cost) / 1e6)
    assert (row["moment"], row["listener"]) == ("stop", "person")
    assert "250k tokens ($0.25)" in row["message"]


def test_damaged_caches_stop_no_command_and_lose_no_price(machine):
    for day in (1, 2):
        sized(Transcript(f"s{day}", day=day, model=f"claude-opus-4-{4 + day}").turn(bash("ls")), 100_000).save(machine)
        machine.run("audit")
        for path in machine.home.cache.rglob("*.json"):
            path.write_text('{"torn')
    assert machine.value("SELECT count(dollars) FROM model_turns") == 2
    assert "was damaged" in machine.doctor()
