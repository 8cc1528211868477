"""What a shell command does."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine import CHECKOUT, FIXTURES, bash

from kibitzer.bundle import vocabulary
from kibitzer.derive.commands import CommandClassifier
from kibitzer.sources import shell
from kibitzer.sources.outcomes import error_signature
from kibitzer.sources.plain_shell import plain_commands
from kibitzer.sources.trim import trim_value

KNOWN_ACTIONS = set(vocabulary("commands")["commands"])
CLASSIFIER = CommandClassifier({})
LABELLED = [json.loads(line) for line in (FIXTURES / "commands.jsonl").read_text().splitlines()]


def actions(command):
    stored = trim_value({"command": command})["command"]
    return {action for step in CLASSIFIER.steps(stored) for action in step.actions}


@pytest.mark.parametrize("case", LABELLED, ids=lambda case: case["command"][:50])
def test_runs_tests(case):
    assert ("test" in actions(case["command"])) == case["runs_tests"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cargo fmt && cargo clippy -- -D warnings", "format lint"),
        ("npx tsc --noEmit", "lint"),
        ("tsc -p .", "build"),
        ("pnpm --filter web check:types", "lint"),
        ("make", "build"),
        ("make -j 4 lint test", "lint test"),
        ("yarn vitest run", "test"),
        ("sudo -u ci env A=1 timeout -s KILL 60 nice -n 5 pytest", "test"),
        ("uv run --with rich python -m pytest -- tests", "test"),
        ("bundle exec rspec spec/a_spec.rb", "test"),
        ("./scripts/run_tests.sh", "test"),
        ("(cd a; for p in 1 2; do go vet ./$p; done)", "lint"),
        ("pytest 2>&1 | grep FAIL | tail -3", "test"),
        ("find . -name '*.py' | xargs grep -n TODO", "search"),
        ("git -C sub grep -n needle", "search"),
        ("sed -n 1,5p a.py", "read"),
        ("sed -i.bak s/a/b/ a.py", "edit"),
        ("cat > a.py <<EOF\npytest\nEOF", "edit"),
        ("echo done > /dev/null", ""),
        ("check() { pytest; }", ""),
        ("git commit -m \"$(cat <<'EOF'\nit's done; pytest passes\nEOF\n)\" && git push", "commit push"),
        ("git commit --dry-run", ""),
        ("jetsam save -m done --execute", "commit"),
        ("blq run test", "test"),
        ("python app.py", "run"),
        ("pnpm nx affected -t test", "test"),
        ("clojure -M:test", "test"),
        ("npx prisma generate && chmod +x run", "prepare"),
        ("chmod 777 run", ""),
        ("./scripts/generate.sh", "prepare run"),
        ("ls | sort | head -3\npytest $(cat list) 2>&1 | tail", "list test read"),
        ("pytest 2>&1 | grep FAIL | head && git push", "test push"),
        ("rtk -u proxy npm test", "test"),
        ("rtk err cargo build", "build"),
        ("rtk summary 'go vet ./... && go test ./...'", "lint test"),
        ("rtk run -c 'pytest -q'", "test"),
        ("rtk test ./verify.bin", "test"),
        ("rtk test -f a.py", ""),
        ("rtk lint biome", "lint"),
        ("rtk read a.py -l aggressive", "read"),
        ("rtk rewrite 'pytest -q'", ""),
        ("/bin/zsh -lc 'cd web && rtk vitest run'", "test"),
        ("pwsh.exe -NoProfile -ExecutionPolicy Bypass -Command npm test", "test"),
        ("powershell -File ./scripts/lint.ps1", "lint"),
        ("cmd.exe /d /s /c 'npm run build && npm test'", "build test"),
        ("wsl -d Ubuntu bash -lc pytest", "test"),
        (r"'C:\Python313\python.exe' -m pytest", "test"),
        ("$env:CI='1'; npm.cmd test", "test"),
    ],
)
def test_actions(command, expected):
    assert actions(command) == set(expected.split())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"& 'C:\Program Files\nodejs\npx.CMD' vitest run 2>&1 | Select-String FAIL", "test"),
        (r".\gradlew.bat test", "test"),
        (r".\.venv\Scripts\python.exe -m pytest tests\a.py", "test"),
        ("npm run lint; if ($LASTEXITCODE -ne 0) { exit 1 }; $out = npm test", "lint test"),
        ("@'\npytest; it's\n'@ | Set-Content a.py", "edit"),
        (r"""Get-ChildItem "C:\a\"; get-content a.py -TotalCount 5""", "list read"),
        ("(Get-Content a.py).Count # pytest", "read"),
        ("Write-Output 'npm test'; 'pytest'", ""),
        ("dotnet `\n  test", "test"),
    ],
)
def test_powershell(command, expected):
    assert {action for step in CLASSIFIER.steps(command, True) for action in step.actions} == set(expected.split())


def test_a_command_after_a_huge_here_document_is_still_seen():
    assert actions("cat > big.txt <<'EOF'\n" + "line of text\n" * 400_000 + "EOF\npytest") == {"edit", "test"}


WORDS = st.sampled_from(
    [
        *"|&;()<>{}'\"`$\\\n #=-",
        "<<EOF",
        "EOF",
        "$(",
        "--",
        "-c",
        "bash",
        "uv",
        "run",
        "npm",
        "cd",
        "env",
        "make",
        "timeout",
        "é",
        "\0",
    ]
)


@given(st.lists(WORDS, max_size=40).map(" ".join) | st.lists(WORDS, max_size=40).map("".join) | st.text())
def test_any_text_gives_known_actions(command):
    assert actions(command) <= KNOWN_ACTIONS
    assert {action for step in CLASSIFIER.steps(command, True) for action in step.actions} <= KNOWN_ACTIONS


PLAIN = ["a", "./b.sh", "-x", "'c; d'", '"e | $F"', "G=1", "2>&1", "> out", "2>/dev/null", "|", "&&", "||", ";", "done"]


@given(st.lists(st.sampled_from(PLAIN), min_size=1, max_size=8).map(" ".join))
def test_a_plain_line_is_split_as_the_parser_would_split_it(line):
    assert plain_commands(line) in (None, shell.simple_commands(line))


def test_no_expression_repeats_a_group_possessively():
    """Python before 3.11.5, as in Debian 12, matches `(?:ab)*+` wrongly. `(?>(?:ab)*)` means the same."""
    paths = [*(CHECKOUT / "kibitzer").rglob("*.py"), *(CHECKOUT / "sql/vocabulary").iterdir()]
    possessive = re.compile(r"(?:(?<!\\)\)|[A-Z]\})(?:[*+?]|\{[\d,]+\})\+")
    assert [path.name for path in paths if possessive.search(path.read_text(encoding="utf-8"))] == []


def test_no_character_crashes_the_parser():
    for code in range(0xE000, 0x110000, 997):
        assert actions(f"pytest -k {{{chr(code)}") == {"test"}


@given(st.sampled_from([case["command"] for case in LABELLED if "\n" not in case["command"]]))
def test_a_quoted_command_is_not_run(command):
    assert "test" not in actions("echo '" + command.replace("'", "") + "'")


def test_a_users_rule_reaches_old_history_without_the_events_coming_again(machine):
    machine.session().turn(bash("bazelisk verify-all //..."))
    assert machine.sql("SELECT actions FROM tool_calls") == [(["shell"],)]
    machine.run("runner", "stop")
    for journal in machine.home.journals.iterdir():
        journal.unlink()

    machine.write(".kibitzer/config.toml", '[commands]\ntest = ["bazelisk verify-*"]')
    assert machine.sql("SELECT actions FROM tool_calls") == [(["shell", "test"],)]


@pytest.mark.parametrize(
    "line",
    [
        "** (RuntimeError) no key is configured",
        "app.rb:N:in 'load': uninitialized constant Shop (NameError)",
        "java.lang.IllegalStateException: no context",
        "dial tcp N.N.N.N:N: connect: connection refused",
        "make: *** No rule to make target 'gen.h'.  Stop.",
        "'jest' is not recognized as an internal or external command",
        "ERR_PNPM_OUTDATED_LOCKFILE",
    ],
)
def test_the_line_that_names_an_error_is_its_signature(line):
    assert error_signature(f"Exit code 1\nStarting\nPASS copes with an error: none\n{line}\nDone", None) == line
