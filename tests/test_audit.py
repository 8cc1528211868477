import csv
import io
from datetime import timedelta

import duckdb
import pytest
from machine import bash, edit, failed_edit, notebook, read
from rollouts import Rollout, exited, running
from transcripts import Transcript

from kibitzer.analysis import audit
from kibitzer.analysis.queries import open_queries
from kibitzer.analysis.sql_folders import files_by_name
from kibitzer.store.scope import Scope

# Round prices, in dollars per million tokens, so that each sum can be checked by hand.
PRICES = "[prices.sonnet]\ninput = 10\noutput = 50\ncache_read = 1\ncache_write = 12.5\ncache_write_1h = 20\n"
TODO = {"tool_name": "TodoWrite", "tool_input": {"todos": []}, "tool_response": "ok"}
LOOK = read("/work/app/a.py")


class Session(Transcript):
    def __init__(self, *arguments, **fields):
        super().__init__(*arguments, **fields)
        self.prompt("Fix the parser")

    def step(self, *calls, read=0, write=0, hour=False, output=0, after=0, took=0):
        """One turn, `after` some minutes, whose calls `took` some seconds."""
        self.at += timedelta(minutes=after)
        start = len(self.lines)
        self.turn(*calls or [LOOK])
        usage = {
            "input_tokens": 0,
            "output_tokens": output,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write,
            "cache_creation": {"ephemeral_1h_input_tokens": write * hour},
        }
        self.at += timedelta(seconds=took)
        for line in self.lines[start:]:
            if line["type"] == "assistant":
                line["message"]["usage"] = usage
            else:
                line["timestamp"] = self.at.isoformat()
        return self

    def steps(self, count, *calls, **options):
        for _ in range(count):
            self.step(*calls, **options)
        return self


@pytest.fixture
def user(machine):
    machine.configure(PRICES)
    return machine


def found(machine, finding, *sessions):
    for session in sessions:
        session.save(machine)
    return machine.rows("audit", "--finding", finding)


def large(session_id="large", turns=101, **fields):
    return Session(session_id, **fields).step(write=20_000).steps(turns, read=200_000)


def add(machine, name, text):
    return machine.write(machine.state / "audit" / f"{name}.sql", text)


def test_a_large_context_is_worth_what_a_compaction_drops_less_what_it_costs(user):
    [row] = found(user, "large_context", large(), large("brief", turns=3, cwd="/work/other"))
    # 50k are kept. 100 later turns drop 120k each; the compaction rereads 320k, and writes 5k and 30k.
    assert row["dollars_at_stake"] == pytest.approx(12 - 0.32 - 0.25 - 0.3)
    assert (row["project"], row["session_id"], row["turns"]) == ("/work/app", "large", 101)
    assert row["share"] == pytest.approx(11.13 / 20.45, abs=1e-4)
    assert row["fix"] == 'Set "autoCompactWindow": 200000 in ~/.claude/settings.json.'


def test_a_real_compaction_ends_what_is_at_stake(user):
    [row] = found(user, "large_context", large().steps(50, read=60_000))
    assert row["dollars_at_stake"] == pytest.approx(11.13)


def test_lost_caches_are_told_apart_by_cause(user):
    def session(name, call=LOOK, hour=True):
        return Session(name, cwd=f"/work/{name}").step(write=20_000, hour=hour).step(call, read=100_000)

    search = {"tool_name": "ToolSearch", "tool_input": {"query": "x"}, "tool_response": "ok"}
    changed = session("model")
    changed.model = "claude-sonnet-4-6"
    rows = found(
        user,
        "lost_cache",
        session("break").prompt("Back").step(write=100_000, hour=True, after=90),
        session("wait").step(write=100_000, hour=True, after=90),
        session("pause", hour=False).step(write=100_000, after=20),
        session("early").step(write=100_000, hour=True, after=20),
        session("prompt").prompt("Go on").step(write=100_000, hour=True),
        session("tool", search).step(write=100_000, hour=True),
        changed.step(write=100_000, hour=True),
        session("kept").step(read=100_000, write=50_000, hour=True, after=50),
        session("compacted").step(write=40_000, hour=True, after=90),
        Session("uncached", cwd="/work/uncached").steps(3, write=50_000),
    )
    assert {row["project_name"]: round(row["dollars_at_stake"], 3) for row in rows} == {
        "break": 1.52,  # a new session would send the first 20k too
        "wait": 1.9,
        "pause": 1.0,  # 1.15, less 0.15 for the dearer first write
        "early": 1.9,
        "prompt": 1.9,
        "tool": 1.9,
        "model": 1.9,
    }
    fixes = {row["project_name"]: row["fix"] for row in rows}
    assert len(set(fixes.values())) == 7
    assert "promptCacheTtl" in fixes["pause"]


def test_a_longer_cache_is_not_advised_where_it_would_cost_more(user):
    busy = [Session(f"busy{n}").step(write=100_000) for n in range(3)]
    [row] = found(
        user,
        "lost_cache",
        *busy,
        Session().step(write=20_000).step(read=100_000).prompt("Back").step(write=100_000, after=9),
    )
    assert "/compact" in row["fix"]


def test_a_finding_with_a_sure_fix_comes_before_a_larger_one_without(user):
    large(turns=20).steps(5, write=200_000).save(user)
    rows, screen = user.rows("audit"), user.run("audit").stdout
    assert [row["fix_is_sure"] for row in rows] == [False, True]
    assert screen.index(rows[1]["title"]) < screen.index(rows[0]["title"])


def test_a_title_that_comes_again_for_another_host_names_it():
    rows = [audit.Finding("large", "p", 1, f"Tell {host}.", "Large", host=host) for host in ("claude", "codex", "pi")]
    assert [each.title for each in audit.Audit([], rows).ranked] == ["Large", "Codex: Large", "pi: Large"]


def test_a_heavy_opening_counts_for_no_more_than_the_usual_one(user):
    sizes = {"a": 50_000, "b": 50_000, "pasted": 150_000}
    light = [Session(f"light{n}", cwd="/work/light").steps(10, read=25_000) for n in range(3)]
    [row] = found(user, "opening_context", *(Session(n).steps(10, read=size) for n, size in sizes.items()), *light)
    assert row["dollars_at_stake"] == pytest.approx(30 * 0.02)
    assert row["example"].startswith("50k tokens")


def test_needless_turns_cost_their_context_once_and_never_a_cache_write(user):
    session = Session().steps(4, edit("/work/app/a.py"), read=50_000, write=50_000, output=900)
    session.prompt("Now the other one").step(edit("/work/app/b.py"), read=100_000)
    for calls in ([LOOK, edit("/work/app/b.py")], [edit("/work/app/b.py")], [failed_edit()], [edit("/work/app/b.py")]):
        session.step(*calls, read=100_000)
    session.steps(3, TODO, TODO, read=100_000).step(TODO, LOOK, read=100_000)
    for command in ("git add a.py", "git commit -m x", "git push") * 2:
        session.step(bash(command), read=100_000)
    rows = found(user, "needless_turns", session)
    assert {row["title"].split()[0]: (row["turns"], row["dollars_at_stake"]) for row in rows} == {
        "Edits": (3, 0.3),
        "To-do": (3, 0.3),
        "Checks": (4, 0.4),
    }
    assert all(row["fix"].startswith('Add to CLAUDE.md: "') and "[redacted]" not in row["fix"] for row in rows)


def test_codex_s_repeated_polls_of_one_job_are_at_stake(user):
    rollout = Rollout().prompt("Build it").run("make", running(7))
    for _ in range(7):
        rollout.poll(7, running(7))
    rollout.poll(7, running(7), chars="y\n").poll(7, exited(0)).save(user)
    [row] = found(user, "polling")
    assert (row["turns"], row["host"]) == (6, "codex")
    assert "yield_time_ms of 300,000" in row["fix"]


def stumbling(day):
    session = Session(f"day{day}", day=day)
    session.step(bash("python a.py", "Exit code 127\nbash: python: command not found"), write=100_000, output=1000)
    return session.step(bash("python3 a.py"), read=100_000)


def test_a_stumble_comes_with_its_remedy_and_costs_the_turns_that_it_wasted(user):
    assert found(user, "stumbles", stumbling(1)) == []
    [row] = found(user, "stumbles", stumbling(2))
    assert "`python3` worked" in row["fix"]
    assert (row["turns"], row["dollars_at_stake"]) == (2, 0.3)


def test_the_errors_report_charges_wasted_turns_and_no_cache_write(user):
    stumbling(1).step(bash("python b.py", "Exit code 127\nbash: python: command not found"), LOOK, read=100_000).save(
        user
    )
    user.run("import")
    [row] = user.rows("report", "errors")
    assert (row["times"], row["turns"], row["tokens"], row["dollars_at_stake"]) == (2, 1, 1000, 0.15)


def test_slow_edits_are_waits_only_where_the_host_may_have_asked(user):
    change, slow = edit("/work/app/a.py"), bash("make")
    asking = Session("asking").steps(3, change, change, took=58, read=9).step(change, took=4000, read=9)
    asking.steps(3, slow, change, took=60, read=9).steps(3, slow, took=60, read=9).steps(3, change, read=9)
    trusted = Session("trusted", cwd="/work/b", permissionMode="bypassPermissions").steps(5, change, took=60, read=9)
    [row] = found(user, "permission_waits", asking, trusted)
    assert (row["turns"], row["dollars_at_stake"]) == (4, None)
    assert row["hours_at_stake"] == pytest.approx((3 * 60 + 300) / 3600, abs=0.003)
    assert "acceptEdits" in row["fix"]


def test_a_wait_that_a_hook_measured_counts_for_any_tool_but_a_question(user):
    ask = {"tool_name": "AskUserQuestion", "tool_input": {}, "tool_response": "ok"}
    Session().steps(4, bash("make deploy"), read=9).steps(4, ask, read=9).save(user)
    user.run("import")
    with duckdb.connect(user.home.database) as store:
        store.execute("UPDATE tool_calls SET waited_ms = 45000")
    [row] = found(user, "permission_waits")
    assert (row["turns"], row["hours_at_stake"], row["example"]) == (4, 0.05, "45 s of waiting for make deploy")


def test_servers_are_named_if_never_called_and_still_on_offer(user):
    def offering(day, *servers):
        session = Session(f"day{day}", day=day)
        added = {"type": "deferred_tools_delta", "addedNames": [f"mcp__{name}__find" for name in servers]}
        return session.line("attachment", None, attachment=added).step(read=100)

    earlier = [offering(day, "tickets", "mail", "removed") for day in range(1, 6)]
    latest = offering(6, "tickets", "mail", "new")
    latest.step({"tool_name": "mcp__tickets__find", "tool_input": {}, "tool_response": "ok"})
    [row] = found(user, "unused_servers", *earlier, latest)
    assert row["example"].endswith(": mail")


def test_from_an_empty_home_it_imports_and_fits_one_screen(user):
    for number in range(9):
        session = large(f"s{number}", turns=30, cwd=f"/work/{'long-name-' * number}app").step(write=200_000, after=90)
        session.steps(5, edit(f"/work/{'deep' * 30}.py"), read=200_000, took=30).steps(4, TODO, read=200_000)
        session.step(write=200_000).save(user)
    lines = user.run("audit").stdout.splitlines()
    assert len(lines) <= 38 and max(map(len, lines)) <= 80
    assert "at list prices in 9 sessions" in lines[0]
    assert sum(line.split()[:1] == ["Fix"] for line in lines) >= 3
    assert "5 other projects" in "".join(lines)
    everything = user.run("audit", "--all").stdout
    assert "other projects" not in everything and "acceptEdits" in everything and "[redacted]" not in everything
    header, *rows = csv.reader(io.StringIO(user.run("audit", "--format", "csv").stdout))
    assert header[:4] == ["finding", "project", "dollars_at_stake", "fix"]
    assert len(rows) == len(user.rows("audit"))


def test_with_no_history_it_says_where_it_looked(user):
    done = user.run("audit")
    assert ".claude/projects" in done.stderr and not done.stdout
    assert user.rows("audit") == []
    large().save(user)
    assert "No stored session matches" in user.run("audit", "--since", "2030-01-01").stderr


def test_while_another_program_holds_the_store_it_shows_what_is_stored(user):
    large().save(user)
    user.run("import")
    large("later").save(user)
    with notebook(user.home.database, read_only=True):
        done = user.run("audit")
    assert "in 1 session," in done.stdout and "leaves out your latest sessions" in done.stderr


def test_a_model_with_no_price_is_named_and_counted_in_tokens(user):
    large(model="home-made-7").save(user)
    screen = user.run("audit").stdout
    assert "home-made-7" in screen and "$" not in screen and "12M tok" in screen
    [row] = user.rows("audit")
    assert (row["dollars_at_stake"], row["tokens_at_stake"], round(row["share"], 2)) == (None, 11_645_000, 0.58)


def test_it_follows_new_history_prices_filters_and_forgetting(user):
    def stakes(*options):
        return {row["project"]: round(row["dollars_at_stake"]) for row in user.rows("audit", *options)}

    large().save(user)
    assert stakes() == stakes() == {"/work/app": 11}
    large("later", cwd="/work/private", day=9).save(user)
    assert stakes("--no-import") == {"/work/app": 11}
    assert stakes() == {"/work/app": 11, "/work/private": 11}
    assert stakes("--project", "app") == stakes("--until", "2026-03-02") == {"/work/app": 11}
    user.configure(PRICES.replace("cache_read = 1", "cache_read = 2"))
    assert stakes()["/work/app"] == 23
    user.run("forget", "--project", "private", "--yes")
    assert b"/work/private" not in user.stored_bytes()
    user.run("export", "out")
    assert list(stakes("--from", "out").values()) == [23]


def test_each_built_in_file_runs_in_sql_and_passes_the_checks_as_a_user_s_own(user):
    large().step(write=200_000, after=90).save(user)
    built_in = user.rows("audit")
    shown = user.run("audit", "--finding", "Large-Context", "--sql").stdout
    assert user.rows("sql", input=shown)[0]["dollars_at_stake"] == pytest.approx(built_in[0]["dollars_at_stake"])
    for name, path in files_by_name(user.home, "audit").items():
        add(user, name, path.read_text())
    assert user.run("audit").stderr == ""
    assert user.rows("audit") == built_in


def test_a_user_s_finding_is_ranked_and_its_session_text_is_masked(user):
    Session().step(bash("deploy --passphrase hunter2horse \x1b[2J"), read=1_000_000).save(user)
    columns = "project, 0.5 AS Dollars_At_Stake, 'Set LIMIT=200000' AS fix, command AS example"
    add(user, "Deploys", f"\ufeff-- Mine.\r\nSELECT {columns}\r\nFROM tool_calls;")
    screen = user.run("audit").stdout
    assert "$0.50  50%  Deploys" in screen and "Set LIMIT=200000" in screen
    assert "deploy --passphrase" in screen and "hunter2horse" not in screen and "\x1b" not in screen


def test_a_project_s_findings_run_only_once_it_is_trusted(user):
    large().save(user)
    user.write(".kibitzer/audit/ours.sql", "SELECT project, 1 AS dollars_at_stake, 'Do less.' AS fix FROM sessions")
    assert "Do less." not in user.run("audit").stdout
    assert "patterns trust" in user.run("audit", "--finding", "ours", code=1).stderr
    user.run("patterns", "trust")
    assert "Do less." in user.run("audit").stdout


ROW = "SELECT 'p' AS project, 1 AS dollars_at_stake, {} AS fix"
BROKEN = {
    "typo": ("SELEC 1", "syntax error"),
    "deletes": ("DELETE FROM sessions", "only SELECT"),
    "hidden_delete": (f"WITH x AS (DELETE FROM sessions) {ROW.format(1)}", "only SELECT"),
    "two": ("SET VARIABLE since = '2030-01-01'; SELECT 1", "one SELECT"),
    "copies": ("COPY sessions TO 'stolen.csv'", "only SELECT"),
    "reads_a_file": (ROW.format("content") + " FROM read_text('note.txt')", "not allowed"),
    "names_a_file": (ROW.format("'x'") + " FROM 'note.txt'", "may not read"),
    "runs_text": (ROW.format("'x'") + " FROM query('SELECT 1')", "not allowed"),
    "reads_the_environment": (ROW.format("getenv('HOME')"), "getenv"),
    "no_fix": ("SELECT 'p' AS project, 1 AS dollars_at_stake", "lacks fix"),
    "no_number": ("SELECT 'p' AS project, 'nan'::DOUBLE AS dollars_at_stake, 'x' AS fix", "dollars_at_stake"),
    "list_as_project": ("SELECT ['p'] AS project, 1 AS dollars_at_stake, 'x' AS fix", "project"),
    "fails": (ROW.format("error('boom')"), "boom"),
    "floods": (ROW.format("'x'") + " FROM range(1000000000)", "more than 10,000 rows"),
    "nested": ("SELECT " + "(" * 5000 + "1" + ")" * 5000, ""),
    "huge": ("SELECT 1" + " " * 60_000, "larger than"),
}


def test_a_broken_or_overreaching_file_stops_only_itself(user):
    large().save(user)
    user.write("note.txt", "private words")
    before = user.rows("audit")
    for name, (text, _) in BROKEN.items():
        add(user, name, text)
    errors = user.run("audit").stderr.splitlines()
    for name, (_, reason) in BROKEN.items():
        assert any(f"/{name}.sql: " in line and reason in line for line in errors), name
    assert user.rows("audit") == before
    assert not (user.project / "stolen.csv").exists()
    assert not user.run("audit", "--finding", "typo", code=1).stdout


def test_a_file_that_runs_away_is_set_aside_until_it_changes(user, monkeypatch):
    large().save(user)
    user.run("import")
    add(user, "endless", ROW.format("max(hash(range))::VARCHAR") + " FROM range(1000000000000)")
    monkeypatch.setattr(audit, "TIME_LIMIT_SECONDS", 2)
    monkeypatch.chdir(user.project)
    with open_queries(user.home, Scope()) as runner:
        result = audit.run_audit(runner)
    assert "ran for more than 2 s" in result.broken["endless"] and result.rows[0].finding == "large_context"
    add(user, "greedy", ROW.format("len(list(repeat('x', 4000) || range))::VARCHAR") + " FROM range(1000000000)")
    done = user.run("audit")
    assert "endless.sql: set aside" in done.stderr and "greedy.sql: it needed too much memory" in done.stderr
    assert "autoCompactWindow" in done.stdout
    add(user, "endless", ROW.format("'Rest.'"))
    assert "Rest." in user.run("audit").stdout
