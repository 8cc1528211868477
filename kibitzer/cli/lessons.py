"""The `lessons` commands. Those that need DuckDB import it late, so that the others start quickly."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from kibitzer.cli.options import format_option
from kibitzer.cli.output import counted, note, print_rows, printable
from kibitzer.engine.setup import Setups
from kibitzer.errors import unknown_name
from kibitzer.home import Home
from kibitzer.lessons import notebook, records, transfer
from kibitzer.sources.workspace.project import current_place
from kibitzer.store import lesson_log, live_sessions

_COLUMNS = ["lesson_id", "taught_at", "topic", "level", "title", "feedback", "starred", "shared_by"]
_FILE_TO_READ = click.Path(exists=True, dir_okay=False, path_type=Path)
_FILE_TO_WRITE = click.Path(dir_okay=False, path_type=Path)


@click.group(invoke_without_command=True)
@format_option
@click.pass_context
def lessons(context: click.Context, output_format: str) -> None:
    """Your lessons and profile. A lesson's ID may be shortened, or be `last`."""
    if not context.invoked_subcommand:
        context.invoke(list_, output_format=output_format)


def _print_lessons(words: Sequence[str], starred: bool, output_format: str) -> None:
    found = [
        msgspec.structs.asdict(lesson)
        for lesson in reversed(lesson_log.read(Home.locate()).lessons)
        if lesson.starred or not starred
        if all(word.casefold() in f"{lesson.topic} {lesson.title} {lesson.body}".casefold() for word in words)
    ]
    print_rows(found, _COLUMNS, output_format)
    if not found and not words:
        note("No lessons yet. `kibitzer lessons why` says when the next one comes.")


@lessons.command("list")
@click.option("--starred", is_flag=True, help="Only starred ones.")
@format_option
def list_(starred: bool, output_format: str) -> None:
    """List lessons, newest first."""
    _print_lessons([], starred, output_format)


@lessons.command()
@click.argument("words", nargs=-1, required=True)
@format_option
def search(words: Sequence[str], output_format: str) -> None:
    """List the lessons that hold all these WORDS."""
    _print_lessons(words, False, output_format)


@lessons.command()
@click.argument("lesson_id", metavar="ID", default="last")
def show(lesson_id: str) -> None:
    """Print a lesson's card."""
    lesson = records.find(lesson_log.read(Home.locate()), lesson_id)
    sender = f", shared by {lesson.shared_by}" if lesson.shared_by else ""
    click.echo(printable(f"# {lesson.title}\n{lesson.topic}, {lesson.level}{sender}\n\n{lesson.body.expandtabs(4)}"))


@lessons.command()
@click.argument("lesson_id", metavar="ID")
@click.option("--remove", is_flag=True, help="Take the star away.")
def star(lesson_id: str, remove: bool) -> None:
    """Star a lesson."""
    with lesson_log.changing(Home.locate()) as log:
        lesson = records.find(log, lesson_id)
        lesson.starred = not remove
    click.echo(f"{'Unstarred' if remove else 'Starred'} {lesson.lesson_id}.")


@lessons.command()
@click.argument("lesson_id", metavar="ID")
@click.argument(
    "answer",
    type=click.Choice(["know", "dont-know", "dont_know"], case_sensitive=False),
    metavar="know|dont-know",
)
def feedback(lesson_id: str, answer: str) -> None:
    """Say whether you knew a lesson. That moves its topic's confidence by one."""
    click.echo(
        records.give_feedback(Home.locate(), lesson_id, "know" if answer == "know" else "dont_know", datetime.now(UTC))
    )


def renew_profile() -> None:
    from kibitzer.lessons.profile import learn_profile

    home, place = Home.locate(), current_place()
    stacks = learn_profile(home, Setups(home).current(*place).settings, place.project)
    topics = {topic for stack in stacks.values() for topic in stack}
    found = f"{counted(len(topics), 'topic')} from {counted(len(stacks), 'project')}"
    note(f"Your profile has {found}. The notebook is {notebook.path(home)}")


@lessons.command()
@click.argument("topic", required=False)
@click.argument("confidence", type=click.IntRange(0, 10), required=False)
@click.option("--remove", is_flag=True, help="Take TOPIC out of the profile.")
@click.option("--refresh", is_flag=True, help="Add what your history shows by now. Your own changes stay.")
@format_option
def profile(topic: str | None, confidence: int | None, remove: bool, refresh: bool, output_format: str) -> None:
    """Show your topics, or set a TOPIC's CONFIDENCE from 0 to 10."""
    from kibitzer.lessons import topics

    home = Home.locate()
    name = topic and records.topic_name(topic)
    if refresh or not lesson_log.log_path(home).exists():
        renew_profile()
    if name and confidence is not None:
        names = topics.names(Setups(home).current(*current_place()).settings)
        if name not in names:
            note(f"No lesson comes on it until `[topics]` gives it signals: {unknown_name('topic', name, names)}")
    if name and (remove or confidence is not None):
        with lesson_log.changing(home) as log:
            log.inferred[name] = -1  # never equal to a confidence, so history leaves this topic alone
            log.profile.pop(name, None)
            log.profile |= {} if remove or confidence is None else {name: confidence}
    known = sorted(lesson_log.read(home).profile.items(), key=lambda item: (-item[1], item[0]))
    rows = [{"topic": each, "confidence": value} for each, value in known if name in (None, each)]
    print_rows(rows, ["topic", "confidence"], output_format)


@lessons.command()
@click.argument("lesson_id", metavar="ID")
@click.argument("path", metavar="FILE", type=_FILE_TO_WRITE)
@click.option("--sender", default="anonymous", help="The name that the recipient sees.")
def share(lesson_id: str, path: Path, sender: str) -> None:
    """Write a lesson to a FILE for someone else, without its session, project or paths."""
    transfer.share(records.find(lesson_log.read(Home.locate()), lesson_id), sender, path)
    click.echo(f"Wrote {path}. The card is the model's text: read it before you send it.")


@lessons.command("import")
@click.argument("path", metavar="FILE", type=_FILE_TO_READ)
def import_(path: Path) -> None:
    """Add a lesson that someone shared. It counts as taught, but not against the limit."""
    lesson, is_new = transfer.import_shared(Home.locate(), path, datetime.now(UTC))
    click.echo(
        printable(
            f"{'Added' if is_new else 'You already have'} {lesson.lesson_id}, {lesson.title}, from {lesson.shared_by}."
        )
    )


@lessons.command()
@click.argument("path", metavar="FILE", type=_FILE_TO_WRITE)
def backup(path: Path) -> None:
    """Write lessons, profile and notebook to one FILE."""
    transfer.backup(Home.locate(), path)
    click.echo(f"Wrote {path}")


@lessons.command()
@click.argument("path", metavar="FILE", type=_FILE_TO_READ)
def restore(path: Path) -> None:
    """Read a backup. Lessons that you have now are kept."""
    added, before = transfer.restore(Home.locate(), path, datetime.now(UTC))
    click.echo(f"Restored the profile and the notebook, and added {counted(added, 'lesson')}.")
    click.echo(f"What you had before is backed up in {before}")


@lessons.command()
@click.option("--session", "session_id", help="This session, not the one last active in this project.")
def why(session_id: str | None) -> None:
    """Say why the next stop will or will not cue a lesson."""
    from kibitzer.coach.session import open_session
    from kibitzer.lessons.teacher import Teacher

    home, place = Home.locate(), current_place()
    running = live_sessions.current(home, place.project, session_id)
    session = open_session(home, running) if running else None
    click.echo(Teacher(home).outlook(session, Setups(home).current(*place).settings, datetime.now(UTC)))
