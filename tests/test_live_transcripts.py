"""What a live event learns from the transcript and the checkout, and what it must not keep."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine import bash, read

from kibitzer.sources.hosts import follower
from kibitzer.sources.hosts.follower import Follower


def line(**fields):
    return json.dumps({"timestamp": datetime.now(UTC).isoformat(), **fields}) + "\n"


def response(number, context=1000, output=5, calls=(), **fields):
    usage = {"input_tokens": context - 30, "output_tokens": output, "cache_creation_input_tokens": 30}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 20}
    content = [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "make"}} for call in calls]
    message = {"id": f"msg_{number:020}", "model": "claude-sonnet-5", "usage": usage, "content": content}
    return line(type="assistant", sessionId="s1", uuid=f"u{number}", message=message, **fields)


def append(path, *texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(texts)


@pytest.mark.parametrize("runner", ["warm", "inline"])
def test_each_response_counts_once_with_its_final_tokens(machine, runner):
    path = machine.user / ".claude/projects/p/s1.jsonl"
    agent = machine.session(transcript_path=str(path), env={"KIBITZER_RUNNER": runner})
    append(path, response(1), response(2, 2000, output=1), response(3)[:50])
    agent.turn(read("a.py"))
    path.write_text(path.read_text().rpartition("\n")[0] + "\n")
    append(path, response(2, 2000, output=70), response(3, 3000))
    agent.turn(read("b.py"))
    agent.send("Stop", last_assistant_message="Done.", background_tasks=[{"status": "running"}])

    tokens = "SELECT output_tokens, cache_write_1h_tokens FROM model_turns ORDER BY message_id"
    assert machine.sql(tokens) == [(5, 20), (70, 20), (5, 20)]
    assert machine.sql("SELECT context_tokens FROM tool_calls ORDER BY sequence_number") == [(2000,), (3000,)]
    stop = "SELECT payload->>'reply', payload->>'background_jobs' FROM hook_events WHERE event_name = 'Stop'"
    assert machine.sql(stop) == [("Done.", "1")]
    machine.run("import")
    assert len(machine.sql(tokens)) == 3


@given(st.lists(st.integers(1, 900), max_size=12))
def test_it_does_not_matter_where_the_writes_are_cut(tmp_path_factory, sizes):
    path = tmp_path_factory.mktemp("t") / "s1.jsonl"
    rest = "".join([*map(response, range(1, 4)), "not JSON\n", *map(response, range(4, 7))])
    append(path, response(0))
    reader, found = Follower("claude", "s1", path), []
    for size in [*sizes, len(rest)]:
        append(path, rest[:size])
        rest = rest[size:]
        reader.read_on()
        found += [int(row.message_id[4:]) for row in reader.take_responses()]
    assert found == list(range(7))


def test_of_a_long_history_only_the_end_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "CATCH_UP_BYTES", 5000)
    append(path := tmp_path / "s1.jsonl", *(response(number, 100 + number) for number in range(500)))
    (reader := Follower("claude", "s1", path)).read_on()
    assert len(reader.take_responses()) < 20
    assert reader.latest[None].context_tokens == 599

    append(path, *map(response, range(500, 1000)))
    reader.read_on()
    assert len(reader.take_responses()) == 500


def test_a_call_whose_start_is_unknown_gets_no_time_that_may_be_a_wait(machine):
    path = machine.folder / "s1.jsonl"
    agent = machine.session(transcript_path=str(path))
    earlier = (datetime.now(UTC) - timedelta(seconds=30)).isoformat()
    append(path, response(1, calls=["asked", "allowed"], timestamp=earlier))
    agent.send("PermissionRequest", **bash("make deploy"))
    agent.turn(bash("make deploy") | {"tool_use_id": "asked"}, bash("make") | {"tool_use_id": "allowed"})
    times = "SELECT duration_ms >= 30000, waited_ms FROM tool_calls ORDER BY sequence_number"
    assert machine.sql(times) == [(None, None), (True, None)]


def test_gemini_says_a_house_rule_again_after_a_real_compaction_only(machine):
    machine.pattern(
        "rule", '-- on = ["session_start"]\n-- once_per = "context"\n-- message = "Use pnpm."\nSELECT 1 AS n'
    )
    path = machine.user / ".gemini/tmp/project/chats/session-1.jsonl"
    append(path, line(sessionId="s1", projectHash="0" * 64, kind="main"))

    def hears_it(name, **fields):
        event = {"session_id": "s1", "cwd": str(machine.project), "transcript_path": str(path), **fields}
        return "Use pnpm" in str(machine.hook(event | {"hook_event_name": name}, host="gemini"))

    assert hears_it("SessionStart", source="startup")
    assert not hears_it("PreCompress", trigger="auto")
    assert not hears_it("BeforeAgent", prompt="Go on")
    append(path, line(id="m1", type="user", content=[{"text": "<state_snapshot>So far</state_snapshot>"}]))
    assert hears_it("BeforeAgent", prompt="And now?")


def test_the_branch_is_right_as_soon_as_it_has_changed(machine):
    machine.write(".git/worktrees/topic/commondir", "../..\n")
    machine.write("topic/.git", "gitdir: ../.git/worktrees/topic\n")
    for folder, head in [("", "ref: refs/heads/main"), ("", "0" * 40), ("topic", "ref: refs/heads/fix/total")]:
        machine.write(f".git/{folder and 'worktrees/topic/'}HEAD", head + "\n")
        machine.session(cwd=str(machine.project / folder)).turn(bash("git switch"))
    assert machine.value("SELECT list(git_branch ORDER BY called_at) FROM tool_calls") == ["main", "HEAD", "fix/total"]


def test_fields_that_nothing_reads_are_not_kept(machine):
    machine.session().send("SessionEnd", reason="logout", account={"email": "pat@example.invalid"})
    assert machine.value("SELECT payload->>'$.details.reason' FROM hook_events") == "logout"
    assert b"pat@example" not in machine.stored_bytes()


@pytest.mark.parametrize(
    "event",
    [
        {"hook_event_name": "postToolUse", "conversation_id": "c", "cursor_version": "2026.09.02"},
        {"hook_event_name": "SessionStart", "session_id": "c", "timestamp": "2027-01-04T10:00:00Z", "source": "new"},
        {"hookName": "permissionRequest", "sessionId": "c", "timestamp": 1799067889465},
    ],
)
def test_other_agents_events_through_claude_codes_hooks_leave_no_trace(machine, event):
    assert machine.hook(event) is None
    assert machine.value("SELECT count(*) FROM hook_events") == 0
    assert not machine.home.problems.exists()


def test_an_untrusted_projects_rules_are_announced_once_to_a_person_who_is_there(machine):
    machine.write(".kibitzer/patterns/theirs.sql", '-- message = "Theirs."\nSELECT 1 AS n')
    assert machine.session("script", env={"CLAUDE_CODE_SESSION_ATTENDED": "0"}).send("SessionStart") is None
    reply = machine.session("first").send("SessionStart")
    assert list(reply) == ["systemMessage"]
    assert "kibitzer patterns trust" in reply["systemMessage"]
    assert machine.session("second").send("SessionStart") is None


def test_a_server_is_stored_under_its_own_name_and_known_by_its_program(machine):
    machine.write(".mcp.json", json.dumps({"mcpServers": {"Code": {"command": "/opt/bin/fledgling"}}}))
    machine.session().turn(read("a.py"))
    assert machine.sql("SELECT servers, (SELECT offers['semantic'] FROM tool_calls) FROM sessions") == [
        (["Code"], "FindDefinitions")
    ]
