"""What `import` reads from each host's files, and how it tells files apart."""

import gzip
import hashlib
import json
import lzma
import os
import sqlite3
import zipfile
from contextlib import closing

import msgspec
import other_transcripts as made
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from machine import FIXTURES, bash, read
from transcripts import Transcript

from kibitzer.sources import events
from kibitzer.store.transcripts import Skips, by_session, find_transcripts, read_session

CALLS = (
    "SELECT agent_id, coalesce(command, file, tool_name), outcome FROM tool_calls "
    "ORDER BY agent_id NULLS FIRST, sequence_number"
)
TOKENS = (
    "SELECT sum(input_tokens), sum(output_tokens), sum(cache_write_tokens), sum(cache_read_tokens) FROM model_turns"
)
SESSIONS = "SELECT session_id, host, project, prompts FROM sessions"
STOPS = "SELECT payload ->> 'reply', (payload ->> 'context_tokens')::INT FROM hook_events WHERE event_name = 'Stop'"
COMPACTIONS = "SELECT count(*) FROM hook_events WHERE event_name = 'PostCompact'"
SAMPLES = {
    "claude": Transcript().prompt("Fix it").turns(read("a.py"), bash("ls")).reply("Done.").text,
    "codex": (FIXTURES / "transcripts/rollout-direct.jsonl").read_text(),
    "gemini": made.as_lines(made.gemini()),
    "gemini document": (FIXTURES / "transcripts/session-gemini.json").read_text(),
    "copilot": made.as_lines(made.copilot()),
    "opencode": json.dumps(made.opencode()[0], indent=2),
    "pi": made.as_lines(made.pi()),
}
PACKERS = {"gzip": gzip.compress, "xz": lzma.compress, "zstd": zstandard.compress}
PACKERS["pzstd"] = lambda content: b"P*M\x18\4\0\0\0size" + zstandard.compress(content)


def read_all(*paths):
    """The events, the rows of tokens, and what was skipped."""
    skips = Skips()
    parts = [part for group in by_session(find_transcripts(paths, skips)) for part in read_session(group, skips, [])]
    return [each for part in parts for each in part[0]], [row for part in parts for row in part[1]], dict(skips.counts)


def read_text(folder, text, name="s1.jsonl"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return read_all(folder)


def named(found, event_name):
    return [event for event in found if event.event_name == event_name]


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_transcript_reads_the_same_under_any_name_and_however_it_was_saved(tmp_path, kind):
    content = SAMPLES[kind].encode()
    expected = read_text(tmp_path / "plain", SAMPLES[kind])
    assert {event.host for event in expected[0]} == {kind.split()[0]}
    assert named(expected[0], events.BATCH)
    forms = {name: pack(content) for name, pack in PACKERS.items()}
    forms["two frames"] = zstandard.compress(content[:99]) + zstandard.compress(content[99:])
    forms["windows"] = b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n")
    forms["no last newline"] = content.rstrip()
    for name, saved in forms.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "Notes.TXT").write_bytes(saved)
        assert read_all(tmp_path / name) == expected, name


@pytest.mark.parametrize(
    "first", ["x" * 3_000_000, '{"type":"session_meta","projectHash":"ab"}'], ids=["long", "quote"]
)
def test_what_a_first_line_holds_does_not_hide_the_format(tmp_path, first):
    transcript = Transcript().turn(bash("ls"))
    transcript.lines.insert(0, {"type": "queue-operation", "content": first})
    assert [event.host for event in named(read_text(tmp_path, transcript.text)[0], events.BATCH)] == ["claude"]


def test_files_of_other_kinds_are_named_and_make_no_session(machine):
    audit = {"type": "user", "session_id": "s", "message": {"role": "user", "content": "Go"}, "_audit_timestamp": ""}
    kinds = {
        "cursor.jsonl": (json.dumps({"role": "user", "message": {"content": []}}), "Cursor's transcripts"),
        "audit.jsonl": (json.dumps(audit), "audit"),
        "history.jsonl": (json.dumps({"display": "Fix it", "sessionId": "s", "timestamp": 1}), "no known agent's"),
        "log.txt": (json.dumps({"type": "user", "message": "logged in"}), "no known agent's"),
        "unused.jsonl": (made.as_lines(made.gemini()[:1]), "no messages"),
        "empty.jsonl": ("\n", "empty files"),
        "wide.jsonl": (SAMPLES["claude"].encode("utf-16"), "UTF-16"),
        "cut.jsonl.gz": (gzip.compress(SAMPLES["claude"].encode())[:60], "damaged or cut short"),
        "cut.jsonl.zst": (zstandard.compress(SAMPLES["claude"].encode())[:-9], "cut short"),
        "cut.json": (SAMPLES["opencode"][:-9], "not valid JSON"),
    }  # fmt: skip
    for name, (content, reason) in kinds.items():
        [skipped] = read_all(machine.write(f"{name}-folder/{name}", content).parent)[2]
        assert reason in skipped, name
    with zipfile.ZipFile(machine.project / "backup.zip", "w") as archive:
        archive.writestr("s1.jsonl", SAMPLES["claude"])
    os.mkfifo(machine.project / "pipe")
    (machine.project / "loop").symlink_to(machine.project)
    assert "archives (unpack them first): 1" in machine.run("import", ".").stderr
    assert machine.sql(SESSIONS) == []


def replies(tmp_path, transcript):
    return [event.payload.reply for event in named(read_text(tmp_path, transcript.text)[0], events.STOP)]


@pytest.mark.parametrize("stop_reason", ["end_turn", None])
def test_claude_stops_once_for_each_hand_back(tmp_path, stop_reason):
    transcript = (
        Transcript().prompt("Fix it").reply("First a look.", None, id="msg_s1_None_00000002").turn(read("a.py"))
    )
    transcript.reply("", stop_reason, id="m1").reply("Fixed.", stop_reason, id="m1").prompt("More")
    transcript.reply("Not yet.", stop_reason).prompt("Stop hook feedback: go on", isMeta=True).turn(bash("ls"))
    transcript.reply("Tested.", stop_reason).line("system", None, subtype="turn_duration").prompt("Again")
    transcript.reply("I was about to", None).prompt("[Request interrupted by user]").prompt("No")
    transcript.reply("API Error: 500", "stop_sequence", model="<synthetic>").prompt("Retry").reply("Done.", stop_reason)
    assert replies(tmp_path, transcript) == ["Fixed.", "Tested.", "Done."]


def test_a_stop_has_the_time_and_context_size_of_its_response(tmp_path):
    transcript = Transcript().prompt("Fix it").reply("Done.", None)
    answered_at = transcript.at
    [stop] = named(read_text(tmp_path, transcript.prompt("More").text)[0], events.STOP)
    assert (stop.received_at, stop.payload.context_tokens) == (answered_at, 103)


def test_claude_tokens_of_advisors_and_one_hour_writes(tmp_path):
    requests = [
        {"type": "message", "input_tokens": 100},
        {"type": "advisor_message", "input_tokens": 9000, "model": "wise"},
        {"type": "message", "input_tokens": 120},
    ]
    usage = {"input_tokens": 220, "cache_creation_input_tokens": 50, "iterations": requests}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 30}
    transcript = Transcript(model="m").reply("", id="m1", usage=usage).reply("Done.", id="m1", usage=usage)
    found, rows, _ = read_text(tmp_path, transcript.text)
    assert [(row.model, row.input_tokens, row.cache_write_1h_tokens) for row in rows] == [
        ("m", 220, 30), ("wise", 9000, None),
    ]  # fmt: skip
    assert named(found, events.STOP)[0].payload.context_tokens == 120


def test_a_claude_subagent_that_begins_with_its_parents_history_adds_only_its_own(tmp_path):
    main = Transcript().prompt("Fix it").turn(read("a.py")).reply("Done.")
    fork = Transcript(isSidechain=True, agentId="fork", day=2)
    fork.lines = [line | fork.fields for line in main.lines]
    fork.line("system", None, subtype="compact_boundary").turn(read("b.py"))
    read_text(tmp_path, fork.text, "s1/subagents/agent-fork.jsonl")
    found, rows, _ = read_text(tmp_path, main.text)
    assert [(each.agent_id, each.event_name) for each in found if "Start" not in each.event_name] == [
        (None, events.PROMPT), (None, events.BATCH), (None, events.STOP),
        ("fork", events.COMPACTION), ("fork", events.BATCH),
    ]  # fmt: skip
    assert [row.agent_id for row in rows] == [None, None, "fork"]


def test_claude_machine_prompts_late_results_and_servers(machine):
    notice = "<task-notification>\n<task-id>b1</task-id>\n<status>failed</status>\n</task-notification>"
    tools = {"type": "deferred_tools_delta", "addedNames": ["WebFetch", "mcp__blq__run", "mcp__blq__status"]}
    transcript = Transcript().line("attachment", None, attachment=tools).prompt("Fix it", origin={"kind": "human"})
    transcript.turn(bash("pytest", "Command running in background with ID: b1")).prompt(notice)
    transcript.prompt("Check the build", promptSource="system").prompt("Hello", origin={"kind": "peer"}).save(machine)
    machine.run("import")
    assert machine.sql("SELECT prompts, outcome FROM sessions, tool_calls") == [(1, "error")]
    assert machine.value("SELECT max(payload ->> '$.workspace.servers') FROM hook_events") == '["blq"]'


@pytest.mark.parametrize(
    ("address", "repository"),
    [
        ("github.com:shop/App.git", "github.com/shop/app"),
        ("https://me:hunter2@git.example.com/shop/web/app.git", "git.example.com/shop/web/app"),
        ("ssh://git@example.com:22/shop/app", "example.com/shop/app"),
        ("github.com:shop/library.git", None),
        ("../backups/app", None),
    ],
)
def test_git_or_a_pull_request_names_the_repository_if_it_is_the_folders(tmp_path, address, repository):
    pushed = Transcript().turn(bash("git push", f"To {address}\n   1a2b..3c4d  main -> main")).reply("Pushed.")
    opened = Transcript().prompt("Go").line("pr-link", None, prUrl=f"{address}/pull/7").reply("Opened.")
    fetched = Transcript().turn(bash("git pull", f"From {address}\n   1a2b..3c4d  main -> origin/main"))
    listed = Transcript().turn(bash("git remote -v", f"origin\t{address} (fetch)"))
    for transcript in (pushed, opened, fetched, listed):
        found = read_text(tmp_path, transcript.prompt("Now there", cwd="/work/other").text)[0]
        named = {(event.payload.cwd, event.payload.repository) for event in found if event.payload.repository}
        assert named == ({("/work/app", repository)} if repository else set())


def test_a_fetch_from_another_remote_does_not_name_the_repository(tmp_path):
    fetched = bash("git fetch upstream", "From github.com:them/app\n   1a2b..3c4d  main -> upstream/main")
    assert {event.payload.repository for event in read_text(tmp_path, Transcript().turn(fetched).text)[0]} == {None}


@pytest.mark.parametrize("call_id", ["call_0", "functions.run_command:0"])
@pytest.mark.parametrize("has_times", [True, False])
def test_ids_that_repeat_within_and_between_sessions_lose_no_call(machine, call_id, has_times):
    for name in ("one", "two"):
        transcript = Transcript(name).turns(*(bash(f"echo {name} {n}") | {"tool_use_id": call_id} for n in range(2)))
        for line in transcript.lines:
            del line["uuid"], line["timestamp" if not has_times else "parentUuid"]
        transcript.save(machine)
        transcript.save(machine, f"copy-of-{name}.jsonl")
    machine.run("import")
    assert machine.sql("SELECT count(*), count_if(outcome = 'ok' AND year(called_at) > 2000) FROM tool_calls") == [
        (4, 4)
    ]


def test_gemini_plan_mode_compaction_and_a_folder_known_by_its_hash(machine):
    header, *messages = made.gemini(hashlib.sha256(made.FOLDER.encode()).hexdigest())
    machine.run("import", machine.write("chat.json", json.dumps(header | {"messages": messages})))
    assert machine.sql(SESSIONS) == [("g1", "gemini", made.FOLDER, 1)]
    assert machine.sql("SELECT mode, outcome FROM tool_calls WHERE sequence_number IN (3, 5) ORDER BY ALL") == [
        ("explore", "ok"), ("free", "cancelled"),
    ]  # fmt: skip
    assert (machine.sql(STOPS), machine.value(COMPACTIONS)) == ([("All done.", 100)], 1)


def test_a_gemini_chat_that_names_no_path_has_the_folder_of_another_with_its_hash(machine):
    header, *messages = made.gemini(hashlib.sha256(made.FOLDER.encode()).hexdigest())
    machine.write("chats/b.jsonl", made.as_lines([header, *messages]))
    machine.write("chats/a.jsonl", made.as_lines([header | {"sessionId": "g2"}, messages[0] | {"content": "Hi"}]))
    machine.write("chats/0.json", '{"projectHash": "' + header["projectHash"] + '", "cut short')
    machine.run("import", "chats")
    assert sorted(machine.sql(SESSIONS)) == [(name, "gemini", made.FOLDER, 1) for name in ("g1", "g2")]


@pytest.mark.parametrize("per_response_tokens", [True, False])
def test_copilot(machine, per_response_tokens):
    text = made.as_lines(made.copilot(per_response_tokens))
    machine.write(machine.user / ".copilot/session-state/c1/events.jsonl", text)
    machine.write(machine.user / ".copilot/session-state/c1/rewind-file-snapshots/tracking.json", '{"a": 1}')
    assert "Skipped" not in machine.run("import").stderr
    assert machine.sql(SESSIONS) == [("c1", "copilot", made.FOLDER, 1)]
    assert machine.sql(CALLS) == [
        (None, "pytest", "error"), (None, "a.py", "error"), (None, "task", "ok"), (None, "make", "error"),
        ("helper", "b.py", "ok"),
    ]  # fmt: skip
    assert machine.sql(TOKENS) == [(70, 70, 210, 420)]
    assert machine.sql(STOPS) == [("All done.", 100 if per_response_tokens else None)]
    assert machine.value(COMPACTIONS) == 1


def test_pi_and_its_fork(machine):
    machine.write(machine.user / ".pi/agent/sessions/app/a.jsonl", made.as_lines(made.pi()))
    machine.run("import")
    assert machine.sql(SESSIONS) == [("p1", "pi", made.FOLDER, 1)]
    machine.run("import", machine.write("fork.jsonl", made.as_lines(made.pi("fork"))))
    assert machine.sql(CALLS) == [
        (None, "pytest", "error"), (None, "a.py", "ok"), (None, "make", "error"), (None, "sleep 99", "cancelled"),
    ]  # fmt: skip
    assert machine.sql(TOKENS) == [(50, 50, 150, 300)]
    assert (machine.sql(STOPS), machine.value(COMPACTIONS)) == ([("All done.", 100)], 1)


def test_opencode_exports_database_and_fork_count_once(machine):
    for number, export in enumerate(made.opencode()):
        machine.write(f"exports/{number}.json", f"Exporting session: ses_x\n{json.dumps(export, indent=2)}")
    database = made.opencode_database(machine.project / "opencode.db")
    fork = machine.write("fork.json", json.dumps(made.opencode("ses_fork")[0]))
    for path in ("exports", database, fork):
        assert "Skipped" not in machine.run("import", path).stderr
        assert machine.sql(f"{SESSIONS} WHERE calls > 0") == [("ses_main", "opencode", made.FOLDER, 1)]
        assert machine.sql(CALLS) == [
            (None, "pytest", "error"), (None, "a.py", "error"), (None, "make", "error"),
            ("ses_child", "b.py", "ok"), ("ses_grandchild", "c.py", "ok"),
        ]  # fmt: skip
        assert machine.sql(TOKENS) == [(90, 90, 270, 540)]
    assert machine.value("SELECT folder FROM tool_calls WHERE command = 'pytest'") == "web"
    assert (machine.sql(STOPS), machine.value(COMPACTIONS)) == ([("All done.", 100)], 1)


def test_an_opencode_database_reads_like_its_exports_also_when_compressed(tmp_path):
    for number, export in enumerate(made.opencode()):
        expected = read_text(tmp_path / "exports", json.dumps(export), f"{number}.json")
    database = made.opencode_database(tmp_path / "a #1?.db")
    (tmp_path / "packed").write_bytes(gzip.compress(database.read_bytes()))
    assert read_all(database) == read_all(tmp_path / "packed") == expected


def test_what_a_running_opencode_has_written_is_imported(machine):
    path = made.opencode_database(machine.project / "opencode.db")
    machine.run("import", path)
    later = made.opencode("ses_later")[0]
    for message in later["messages"]:
        message["info"]["time"]["created"] += 60_000
    with closing(sqlite3.connect(path)) as database:
        made.add_to_database(database, later)
        assert machine.rows("import", path)[0]["calls"] == 3


ODD_VALUES = [None, 0, -1, 10**30, 1e308, "", "9999-12-31T23:59:59.999999Z", "x", "\ud800", [], {}, [[]], [None], True]


def mutated(random, value):
    if random.randrange(40) == 0:
        return random.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: mutated(random, item) for key, item in value.items()}
    return [mutated(random, item) for item in value] if isinstance(value, list) else value


def assert_can_be_stored(found, rows, skipped):
    assert found or skipped
    for row in (*found, *rows):
        assert msgspec.json.decode(msgspec.json.encode(row), type=type(row)).session_id
    assert all(event.received_at.year > 1970 for event in found)


@pytest.mark.parametrize("kind", SAMPLES)
@given(random=st.randoms(use_true_random=True))
def test_any_value_in_any_field_gives_events_that_can_be_stored(tmp_path_factory, kind, random):
    text = SAMPLES[kind]
    records = map(json.loads, [text] if kind in ("opencode", "gemini document") else text.splitlines())
    path = tmp_path_factory.getbasetemp() / "mutated.jsonl"
    path.write_text(made.as_lines(mutated(random, record) for record in records))
    assert_can_be_stored(*read_all(path))


@pytest.fixture(scope="module")
def sample_bytes(tmp_path_factory):
    database = made.opencode_database(tmp_path_factory.mktemp("sample") / "opencode.db").read_bytes()
    plain = [database, *(text.encode() for text in SAMPLES.values())]
    return plain + [pack(content) for content in plain[:2] for pack in PACKERS.values()]


@given(random=st.randoms(use_true_random=True))
def test_damaged_bytes_are_read_or_reported(tmp_path_factory, sample_bytes, random):
    content = bytearray(random.choice(sample_bytes))
    for _ in range(random.randrange(6)):
        content[random.randrange(len(content))] = random.randrange(256)
    path = tmp_path_factory.mktemp("damaged") / "damaged"
    path.write_bytes(content[: random.choice([None, random.randrange(len(content))])])
    assert_can_be_stored(*read_all(path))
