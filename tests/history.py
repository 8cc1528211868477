"""History to export, forget and tell apart."""

import subprocess

import duckdb
from machine import bash, edit, failed_edit, read
from transcripts import Transcript

MARKER = "zebrafinch"
SHOP = "/work/shop"
MISSING = bash("npm test", "Exit code 127\nsh: jest: command not found")


def work(machine, name, follows=True):
    agent = machine.session(name)
    agent.send("UserPromptSubmit", prompt=f"Mend the {MARKER}")
    after = [read(f"{MARKER}.py")] if follows else [bash(f"echo {MARKER} {number}") for number in range(5)]
    agent.turns(failed_edit(f"{MARKER}.py"), failed_edit(f"{MARKER}.py"), *after)
    return agent


def everything_in(folder):
    return str(
        [duckdb.sql("FROM read_parquet(?)", params=[str(path)]).fetchall() for path in folder.rglob("*.parquet")]
    )


def git(folder, *words):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    subprocess.run(["git", *who, "-C", folder, *words], check=True, capture_output=True, env={"HOME": str(folder)})


def checkout(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def worked(machine, name, cwd, command="ls", day=1, **fields):
    """A transcript with one call, not yet imported."""
    transcript = Transcript(name, cwd, day, **fields).prompt("Go on").turn(bash(command))
    transcript.save(machine)
    return transcript


def stored_sessions(machine):
    return sorted(name for (name,) in machine.sql("SELECT session_id FROM sessions"))


def stored_text(machine):
    """All that the state folder holds: its bytes, and the store's text, which may be compressed there."""
    with duckdb.connect(machine.home.database, read_only=True) as store:
        names = [name for (name,) in store.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
        rows = [store.execute(f"FROM {name}").fetchall() for name in names]
    return str(rows) + machine.stored_bytes().decode(errors="replace")


def shop_transcripts():
    """Those that the stores in fixtures/stores/ were made from."""
    calls = MISSING, bash("npm ci"), bash("npm test"), edit("basket.js"), bash("npm test")
    yield Transcript("imported", SHOP).prompt("Fix the basket").turns(*calls)
    yield Transcript("forgotten", SHOP, day=2).turn(bash("ls"))
