"""Claude Code, Codex, Gemini CLI and Copilot CLI from npm, against the loopback mock."""

import json

import pytest
from machine import CHECKOUT, NO_HABITS

pytestmark = pytest.mark.slow

SOURCE = "def f():\n    return 1\n"
ALLOWED = [
    "--permission-mode",
    "default",
    "--allowedTools",
    "Read,Edit,Write,Bash,Agent,ToolSearch,ReadMcpResourceTool,mcp__kibitzer",
]
HEADLESS = ["-p", "Fix the bug", "--model", "sonnet", *ALLOWED]
CODEX = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Fix the bug"]
GEMINI = ["-p", "Fix the bug", "--approval-mode", "yolo", "-m", "gemini-2.5-pro"]
COPILOT = ["-p", "Fix the bug", "--allow-all"]
CALLS = "SELECT tool_name, outcome FROM tool_calls ORDER BY sequence_number"
BY_THREAD = """
    SELECT agent_id IS NULL, list(tool_name || ' ' || outcome ORDER BY sequence_number)
    FROM tool_calls GROUP BY agent_id ORDER BY 1 DESC
"""
HOSTS = ["claude", "codex", "gemini", "copilot"]


def use(name, /, **arguments):
    return [{"name": name, "input": arguments}]


SERVERS_START = use("Bash", command="sleep 8")  # the client does not wait for its MCP servers


def edits(machine, count, start=0):
    """One a turn, with the advice about that switched off."""
    machine.configure(NO_HABITS)
    paths = [machine.write(f"m{number}.py", SOURCE) for number in range(start, start + count)]
    return [use("Edit", file_path=str(path), old_string="return 1", new_string="return 2") for path in paths]


def two_failed_edits_and_a_read(machine):
    path = str(machine.write("a.py", SOURCE))
    misses = [use("Edit", file_path=path, old_string=text, new_string="x") for text in ("nope", "nor this")]
    return [*misses, use("Read", file_path=path)]


def test_claude_code_hears_advice_after_two_failed_edits_and_follows_it(machine, drive):
    machine.run("init")
    conversation = drive("claude", HEADLESS, two_failed_edits_and_a_read(machine))

    assert conversation.first_with("[kibitzer] 2 edits of a.py failed") == 2
    suggestions = "SELECT suggestion_type, sequence_number, followed FROM coach_suggestions"
    assert machine.sql(suggestions) == [("repeated_edit_failure", 2, True)]
    calls = machine.sql(CALLS)
    assert calls == [("Edit", "error"), ("Edit", "error"), ("Read", "ok")]

    machine.run("import")
    assert machine.sql(CALLS) == calls
    assert machine.sql("SELECT max(prompt_number), (SELECT count(*) FROM model_turns) FROM tool_calls") == [(1, 4)]


def test_claude_code_per_call_hears_advice_after_five_edits(machine, drive):
    machine.run("init", "--per-call")
    conversation = drive("claude", HEADLESS, [*edits(machine, 5), use("Bash", command="python -m unittest")])

    assert conversation.first_with("[kibitzer] 5 edits to 5 files") == 5
    assert machine.sql("SELECT suggestion_type, followed FROM coach_suggestions") == [("edit_without_test", True)]


def test_a_subagent_hears_its_own_advice(machine, drive):
    machine.run("init")
    task = use("Agent", description="Fix", prompt="SUBTASK", subagent_type="general-purpose", run_in_background=False)
    conversation = drive("claude", HEADLESS, [task], threads={"SUBTASK": two_failed_edits_and_a_read(machine)})

    assert conversation.first_with("[kibitzer]") == 3
    assert "[kibitzer]" not in conversation.requests[-1]
    machine.run("import")
    assert machine.sql("SELECT agent_id IS NULL, count(*) FROM tool_calls GROUP BY ALL ORDER BY ALL") == [
        (False, 3),
        (True, 1),
    ]


def test_claude_code_calls_both_mcp_tools_and_docs_mode_silences_the_test_advice(machine, drive):
    machine.run("init", "--mcp")
    switch = use("mcp__kibitzer__ChangeToolMode", mode="docs", reason="writing the manual")
    turns = [SERVERS_START, switch, *edits(machine, 9), use("mcp__kibitzer__GetFeedback")]
    conversation = drive("claude", HEADLESS, turns)

    assert conversation.first_with(r"\"previous_mode\": \"free\", \"new_mode\": \"docs\"") == 2
    assert conversation.first_with(r"\"mode\": \"docs\", \"mode_switches\": 1") == 12
    assert conversation.first_with("[kibitzer]") is None
    assert conversation.first_with("log_lesson") is None
    assert machine.sql("SELECT DISTINCT mode FROM tool_calls WHERE tool_name = 'Edit'") == [("docs",)]


def test_the_plugin_is_valid_and_coaches_and_with_init_doubles_nothing(machine, drive):
    for folder in (CHECKOUT, CHECKOUT / "plugin"):
        assert "Validation passed" in drive("claude", ["plugin", "validate", str(folder)]).output
    drive("claude", ["plugin", "marketplace", "add", str(CHECKOUT)])
    drive("claude", ["plugin", "install", "kibitzer@kibitzer"])
    assert drive("claude", HEADLESS, two_failed_edits_and_a_read(machine)).first_with("[kibitzer]") == 2
    assert "the plugin" in machine.doctor()

    machine.run("init", "--mcp")
    both = drive("claude", HEADLESS, [SERVERS_START, *two_failed_edits_and_a_read(machine)])
    assert both.requests[-1].count("[kibitzer] 2 edits") == 1
    assert both.requests[-1].count("__ChangeToolMode") == 1
    counts = "SELECT DISTINCT event_name, count(*) FROM hook_events GROUP BY session_id, event_name ORDER BY ALL"
    assert machine.sql(counts) == [
        ("PostToolBatch", 3),
        ("PostToolBatch", 4),
        ("SessionEnd", 1),
        ("SessionStart", 1),
        ("Stop", 1),
        ("UserPromptSubmit", 1),
    ]


def script(code):
    return [{"name": "exec", "input": f"text(await {code})"}]


def patch(old):
    text = f"*** Begin Patch\n*** Update File: a.py\n@@\n-{old}\n+def h():\n*** End Patch"
    return script(f"tools.apply_patch({json.dumps(text)})")


def test_codex_hears_advice_after_two_failed_patches(machine, drive):
    machine.write("a.py", SOURCE)
    machine.run("init", "--host", "codex", "--mcp")
    assert "run /hooks" in machine.doctor()
    shell = [script(f"tools.exec_command({{cmd: {json.dumps(command)}}})") for command in ("cat a.py", "exit 3")]
    conversation = drive("codex", CODEX, [patch("nope"), patch("nor this"), *shell, patch("def f():")])

    assert conversation.first_with("[kibitzer] 2 edits of a.py failed") == 2
    calls = [
        ("apply_patch", "error"),
        ("apply_patch", "error"),
        ("Bash", "ok"),
        ("Bash", "error"),
        ("apply_patch", "ok"),
    ]
    assert machine.sql(CALLS) == calls
    assert machine.sql("SELECT host, followed FROM coach_suggestions") == [("codex", True)]
    assert "run /hooks" not in machine.doctor()
    machine.run("import")
    assert machine.sql(CALLS) == calls


def test_gemini_hears_advice_on_the_first_call_that_can_carry_it(machine, drive):
    path = str(machine.write("a.py", SOURCE))
    machine.run("init", "--host", "gemini")
    misses = [
        use("replace", file_path=path, old_string=old, new_string="x", instruction="fix") for old in ("no", "nor")
    ]
    conversation = drive(
        "gemini",
        GEMINI,
        [*misses, use("run_shell_command", command="exit 3"), use("read_file", file_path="a.py")],
    )

    assert conversation.first_with("[kibitzer] 2 edits of a.py failed") == 3
    calls = [("replace", "error"), ("replace", "error"), ("run_shell_command", "error"), ("read_file", "ok")]
    assert machine.sql(CALLS) == calls
    assert machine.sql("SELECT sequence_number, followed, model FROM coach_suggestions") == [
        (3, True, "gemini-2.5-pro")
    ]
    machine.run("import")
    assert machine.sql(CALLS) == calls
    assert machine.value("SELECT max(prompt_number) FROM tool_calls") == 1


def test_copilot_hears_advice_once_though_it_also_runs_claude_codes_hooks(machine, drive):
    path = str(machine.write("a.py", SOURCE))
    for options in (["--host", "claude"], ["--host", "copilot"], ["--host", "copilot", "--user"]):
        machine.run("init", *options)
    misses = [use("edit", path=path, old_str=old, new_str="x") for old in ("nope", "nor this")]
    task = use("task", description="Look", prompt="SUBTASK", agent_type="general-purpose", name="look", mode="sync")
    turns = [*misses, use("view", path=path), use("bash", command="exit 3", description="Fail"), task]
    conversation = drive("copilot", COPILOT, turns, threads={"SUBTASK": [use("glob", pattern="*.py")]})

    assert conversation.first_with("[kibitzer] 2 edits of a.py failed") == 2
    assert conversation.requests[-1].count("[kibitzer] 2 edits") == 1
    assert machine.sql("SELECT host, followed FROM coach_suggestions") == [("copilot", True)]
    for _ in ("live", "merged with the transcript"):
        assert machine.sql("SELECT host, prompts FROM sessions") == [("copilot", 1)]
        assert machine.sql(BY_THREAD) == [
            (True, ["edit error", "edit error", "view ok", "bash error", "task ok"]),
            (False, ["glob ok"]),
        ]
        assert machine.value("SELECT count(*) FROM model_turns") == len(conversation.requests)
        machine.run("import")


@pytest.mark.parametrize("kind", ["codex", "copilot"])
def test_the_mcp_server_switches_the_callers_mode(machine, drive, kind):
    machine.run("init", "--host", kind, "--mcp")
    switch = {
        "codex": script('tools.mcp__kibitzer__ChangeToolMode({mode: "docs"})'),
        "copilot": use("kibitzer-ChangeToolMode", mode="docs"),
    }[kind]
    arguments, wait = shell(kind, "sleep 8")
    conversation = drive(kind, arguments, [wait, switch, shell(kind, "ls")[1]])

    assert conversation.first_with("previous_mode") == 2, conversation.output
    assert machine.value("SELECT arg_max(mode, sequence_number) FROM tool_calls") == "docs"


def test_gemini_started_in_plan_mode_explores(machine, drive):
    machine.write("a.py", SOURCE)
    machine.run("init", "--host", "gemini")
    drive("gemini", [word.replace("yolo", "plan") for word in GEMINI], [use("read_file", file_path="a.py")])
    assert machine.value("SELECT mode FROM tool_calls") == "explore"


def test_a_gemini_subagent_is_a_thread_of_its_own(machine, drive):
    machine.write("a.py", SOURCE)
    machine.run("init", "--host", "gemini")
    read = use("read_file", file_path="a.py")
    delegated = [use("invoke_agent", agent_name="generalist", prompt="Look"), read]
    drive("gemini", GEMINI, [read, *delegated, use("complete_task", result={"response": "Fine"})])

    for _ in ("live", "merged with the transcript"):
        assert machine.sql(BY_THREAD) == [
            (True, ["read_file ok", "invoke_agent ok"]),
            (False, ["read_file ok", "complete_task ok"]),
        ]
        machine.run("import")


def shell(kind, command):
    """A host's headless arguments, and a turn that runs a command there."""
    return {
        "claude": (HEADLESS, use("Bash", command=command)),
        "codex": (CODEX, script(f"tools.exec_command({{cmd: {json.dumps(command)}}})")),
        "gemini": (GEMINI, use("run_shell_command", command=command)),
        "copilot": (COPILOT, use("bash", command=command, description="Run")),
    }[kind]


@pytest.mark.parametrize("kind", HOSTS)
def test_tokens_and_times_are_known_live_and_import_adds_no_response(machine, drive, kind):
    machine.run("init", "--host", kind, "--shared")
    arguments, sleep = shell(kind, "sleep 1")
    drive(kind, arguments, [shell(kind, "sleep 0.3")[1], sleep, "All fixed."])

    responses = "SELECT turn_id, input_tokens, output_tokens, cache_read_tokens FROM model_turns ORDER BY ALL"
    live = machine.sql(responses)
    assert len(live) == 3
    [(context, duration)] = machine.sql("SELECT context_tokens, duration_ms FROM tool_calls WHERE sequence_number = 2")
    assert context == (420 if kind in ("claude", "copilot") else 100)
    # Codex gives its own figure, and starts its clock after the process: on a busy machine that is well under 1,000.
    assert duration > 500 if kind == "codex" else duration >= 900
    machine.run("import")
    assert machine.sql(responses) == live


@pytest.mark.parametrize("kind", ["codex", "gemini", "copilot"])
def test_parallel_calls_that_are_reported_one_by_one_are_one_turn(machine, drive, kind):
    names = [machine.write(f"m{number}.py", SOURCE).name for number in range(6)]
    machine.run("init", "--host", kind)
    if kind == "codex":
        reads = [f"tools.exec_command({{cmd: 'cat {name}'}})" for name in names]
        conversation = drive(kind, CODEX, [script(f"Promise.all([{', '.join(reads[:5])}])"), script(reads[5])])
    else:
        paths = [str(machine.project / name) for name in names]
        reads = [
            (use("view", path=path) if kind == "copilot" else use("read_file", file_path=path))[0] for path in paths
        ]
        conversation = drive(kind, COPILOT if kind == "copilot" else GEMINI, [reads[:5], reads[5:]])

    assert conversation.first_with("[kibitzer]") is None
    for _ in ("live", "merged with the transcript"):
        assert machine.value("SELECT list(turn_number ORDER BY sequence_number) FROM tool_calls") == [1] * 5 + [2]
        machine.run("import")


INTERACTIVE = {
    "claude": ["--model", "sonnet", *ALLOWED],
    "codex": ["--dangerously-bypass-hook-trust"],
    "gemini": GEMINI[2:],
    "copilot": ["--allow-all-tools"],
}


def always(machine, moment, listener):
    header = [f'on = ["{moment}"]', f'to = "{listener}"', 'once_per = "context"', f'message = "{moment}-{listener}"']
    header += ['due = ["shell"]'] * (moment == "after_turn")
    machine.pattern(f"{moment}_{listener}", "".join(f"-- {line}\n" for line in header) + "SELECT 1 AS found")


@pytest.mark.parametrize("kind", HOSTS)
def test_each_moment_reaches_its_listener_and_the_persons_lines_cost_nothing(machine, drive, kind):
    machine.run("init", "--host", kind)
    for moment in ("session_start", "prompt", "after_turn"):
        always(machine, moment, "agent")
    for moment in ("session_start", "stop"):
        always(machine, moment, "person")
    conversation = drive(kind, INTERACTIVE[kind], [shell(kind, "echo hi")[1], "All fixed."], prompts=["one", "two"])

    def first(text):
        """Codex also asks its model for a title."""
        requests = [request for request in conversation.requests if "session_start-agent" in request]
        return next((number for number, request in enumerate(requests) if text in request), None), len(requests)

    heard = [first(f"[kibitzer] {moment}-agent") for moment in ("session_start", "prompt", "after_turn")]
    assert heard == [(0, 3), (0, 3), (1, 3)], conversation.output
    assert conversation.first_with("-person") is conversation.first_with("Told the agent") is None
    for line in ("session_start-person", "stop-person", "Told the agent (prompt_agent)", "(after_turn_agent)"):
        assert line in conversation.output


@pytest.mark.parametrize("kind", HOSTS)
def test_advice_for_the_agent_at_the_stop_costs_one_turn(machine, drive, kind):
    machine.run("init", "--host", kind)
    always(machine, "stop", "agent")
    conversation = drive(kind, shell(kind, "")[0], ["All fixed."])

    assert (conversation.first_with("[kibitzer] stop-agent"), len(conversation.requests)) == (1, 2)
    assert machine.value("SELECT prompts FROM sessions") == 1


@pytest.mark.parametrize("kind", ["claude", "codex", "copilot"])
def test_a_house_rule_is_said_again_after_a_compaction(machine, drive, kind):
    machine.run("init", "--host", kind)
    always(machine, "session_start", "agent")
    conversation = drive(kind, INTERACTIVE[kind], prompts=["one", "two", "/compact", "three"])

    assert "[kibitzer] session_start-agent" in conversation.requests[-1], conversation.output
    assert machine.value("SELECT count(*) FROM coach_suggestions") == 2


def test_the_wait_for_permission_is_kept_apart_in_claude_code(machine, drive):
    machine.run("init")
    arguments = ["--model", "sonnet", "--permission-mode", "default"]
    drive("claude", arguments, [use("Bash", command="sleep 1; touch made")], prompts=["go"])

    [(waited, duration)] = machine.sql("SELECT waited_ms, duration_ms FROM tool_calls")
    assert waited >= 2500
    assert 900 <= duration < waited


EAGER = "[lessons]\nenabled = true\nnudge_every = 2\nmin_gap_minutes = 0\n"


def test_lessons_in_an_interactive_claude_code(machine, drive):
    machine.write("pyproject.toml", "")
    machine.run("init", "--lessons")
    machine.configure(EAGER)
    work = [use("Bash", command=f"python -c 'raise {kind}Error'") for kind in ("Key", "Value", "Type", "Index")]
    briefing = use("ReadMcpResourceTool", server="kibitzer", uri="kibitzer://briefing")
    card = use("mcp__kibitzer__log_lesson", topic="python", title="Missing keys", body="Use dict.get.")
    turns = [
        "one",
        *(work[0], briefing, card, "two, with the card"),  # primed, and taught
        "three",
        *(work[1], "four", use("mcp__kibitzer__skip_lesson"), "skipped"),  # cued, and skipped
        "five",
        *(work[2], "six", "ignored"),  # cued, and ignored
        "seven",
        *(work[3], "eight", "ignored again"),  # cued again two stops later
    ]
    conversation = drive("claude", ["--model", "sonnet", *ALLOWED], turns, prompts=[f"task {n}" for n in range(1, 9)])

    def requests_that_add(text):
        counts = [0, *(request.count(text) for request in conversation.requests)]
        return [number for number in range(len(counts) - 1) if counts[number + 1] > counts[number]]

    assert len(conversation.requests) == len(turns), conversation.output
    assert requests_that_add("one is due once this task is done") == [1, 6, 11, 15]
    assert requests_that_add("one is due: python") == [8, 13, 17]
    assert conversation.first_with("pitfall: KeyError") == 3
    assert machine.sql("SELECT topic, level, angle FROM lessons") == [("python", "junior", "pitfall: KeyError")]


@pytest.mark.parametrize("kind", HOSTS)
def test_lessons_stay_silent_in_a_headless_run(machine, drive, kind):
    machine.write("pyproject.toml", "")
    machine.run("init", "--lessons", "--host", kind)
    machine.configure(EAGER.replace("= 2", "= 1"))
    arguments, call = shell(kind, "python -V")
    conversation = drive(kind, arguments, [call])

    assert conversation.first_with("lessons switched on") is None
    assert machine.value("SELECT count(*) FROM hook_events WHERE event_name = 'Stop'") == 1
