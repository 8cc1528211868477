"""Input at and past the stated size limits, under a cap on memory and processor time."""

import json
import shlex
import subprocess
import sys

import pytest
from machine import bash, edit, read
from transcripts import Transcript

from kibitzer.engine.header import MAX_SQL_BYTES
from kibitzer.files import MAX_TEXT_BYTES
from kibitzer.hook.client import MAX_EVENT_BYTES

NEARLY = MAX_EVENT_BYTES - 1_000_000
CAP = "ulimit -d 1000000; ulimit -t 20"
HUGE_CALLS = {
    "command": lambda: bash("a && " * (NEARLY // 5)),
    "here-documents": lambda: bash("cat <<A\nb\nA\n" * (NEARLY // 15)),
    "secrets": lambda: bash("ls", "Exit code 1\n" + "password=" * (NEARLY // 9)),
    "edit": lambda: edit("a.py", old="a\n" * (NEARLY // 6), new="b\n" * (NEARLY // 6)),
    "arguments": lambda: read("a.py", ranges=[1] * (NEARLY // 3)),
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


def capped(machine, *arguments, input=b""):
    command = f"{CAP}; exec {shlex.join([sys.executable, '-m', 'kibitzer', *arguments])}"
    environment = machine.env | {"KIBITZER_RUNNER": "inline"}
    return subprocess.run(command, shell=True, input=input, capture_output=True, cwd=machine.project, env=environment)


@pytest.mark.parametrize("shape", HUGE_CALLS)
def test_a_call_just_under_the_limit_is_stored_from_a_hook_and_from_a_transcript(machine, shape):
    call = HUGE_CALLS[shape]()
    Transcript("imported").turn(call).save(machine)
    event = json.dumps(machine.session("live").batch(call)).encode()
    for done in (capped(machine, "hook", input=event), capped(machine, "import")):
        assert (done.returncode, done.stderr) == (0, b"")
    assert machine.sql("SELECT session_id FROM tool_calls ORDER BY ALL") == [("imported",), ("live",)]
    assert machine.value("SELECT max(length(payload)) FROM hook_events") < 20_000


def test_redacting_and_masking_take_linear_time_on_repetitive_text():
    """Quadratic work on any of these would take minutes, and pass the cap on processor time."""
    script = """if True:
        from kibitzer.sources.outgoing import is_harmless
        for unit in ["password", "token=", "a://", "-a ", "mysql ", "PRIVATE KEY-----", 'key="', "a=", "Zq8xV3mK9p/"]:
            is_harmless(unit * (100_000 // len(unit)))
    """
    subprocess.run(f"{CAP}; exec {shlex.join([sys.executable, '-c', script])}", shell=True, check=True)


@pytest.mark.parametrize(("name", "limit"), [("config.toml", MAX_TEXT_BYTES), ("patterns/large.sql", MAX_SQL_BYTES)])
def test_a_file_past_its_limit_is_refused_unread(machine, name, limit):
    with machine.write(machine.state / name, "").open("wb") as file:
        file.truncate(5_000_000_000)  # sparse, and five times the cap
    done = capped(machine, "patterns", "list")
    assert f"limit of {limit // 1000:,} kB".encode() in done.stdout + done.stderr
