"""mute and wrong."""

import click

from kibitzer.analysis import marking, muting
from kibitzer.cli.output import printable
from kibitzer.engine.setup import Setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place


@click.command()
@click.argument("pattern_ids", metavar="[ID]...", nargs=-1)
@click.option("--undo", is_flag=True, help="Let it speak again, whether it was muted or went quiet by itself.")
@click.option("--here", is_flag=True, help="Only in this project, through its .kibitzer/config.toml.")
def mute(pattern_ids: tuple[str, ...], undo: bool, here: bool) -> None:
    """Stop a pattern's advice, in running sessions too. With no ID, list what is muted."""
    home, place = Home.locate(), current_place()
    setup = Setups(home).current(*place)
    if not pattern_ids:
        if undo:
            raise click.UsageError("name the pattern; `kibitzer mute` lists those that are muted")
        muted = [name for name in sorted(setup.patterns) if muting.is_muted(setup, name)]
        click.echo(printable("\n".join(muted)) or "Nothing is muted. `kibitzer patterns list` has the ids.")
    for name in [muting.find_pattern_id(setup, given) for given in pattern_ids]:
        path = muting.set_muted(home, place, name, not undo, here)
        if undo:
            click.echo(printable(f"Switched {name} on in {path}."))
        else:
            click.echo(printable(f"Muted {name} in {path}. To undo: kibitzer mute --undo {name}"))


@click.command()
@click.argument("pattern_id", metavar="[ID]", required=False)
@click.option("--session", help="The latest in this session. The start of its id is enough.")
@click.option("--note", help="Why it was wrong.")
@click.option("--undo", is_flag=True, help="Take back the latest mark.")
def wrong(pattern_id: str | None, session: str | None, note: str | None, undo: bool) -> None:
    """Mark the latest advice as wrong, or the latest of the pattern ID."""
    home = Home.locate()
    name = pattern_id and muting.find_pattern_id(Setups(home).current(*current_place()), pattern_id)
    wanted = marking.Wanted(name, session)
    which = (f" of {name}" if name else "") + (f" in a session that starts with {session!r}" if session else "")
    if not (suggestion := (marking.latest_marked if undo else marking.latest_advice)(home, wanted)):
        raise KibitzerError(
            f"no advice{which} is marked as wrong"
            if undo
            else f"no advice{which} has been given. What a backtest found can be marked in `kibitzer ui`"
        )
    marking.mark(home, suggestion, not undo, note)
    when = f"{suggestion.suggested_at.astimezone():%Y-%m-%d %H:%M}"
    about = f"{suggestion.suggestion_type}, {when}, session {suggestion.session_id}"
    if undo:
        click.echo(printable(f"No longer marked as wrong: {about}"))
    else:
        click.echo(printable(f"Marked as wrong: {about}\n  {suggestion.message}"))
        click.echo(printable(f"To undo: kibitzer wrong --undo. To stop it: kibitzer mute {suggestion.suggestion_type}"))
