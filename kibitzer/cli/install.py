"""init, uninstall and doctor."""

from pathlib import Path

import click

from kibitzer.cli.lessons import renew_profile
from kibitzer.cli.options import HOST_CHOICE, format_option
from kibitzer.cli.output import note, print_rows, printable

_user_option = click.option("--user", is_flag=True, help="For all your projects, not only this one.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")


@click.command()
@click.option("--host", "host_name", type=HOST_CHOICE, default="claude", help="The agent to coach; claude by default.")
@_user_option
@click.option("--per-call", is_flag=True, help="Hook each call, not each turn: for Claude Code before 2.1.124.")
@click.option("--mcp", is_flag=True, help="Also register the MCP server.")
@click.option("--lessons/--no-lessons", default=None, help="Teach you short lessons. They spend your tokens.")
@_dry_run_option
def init(host_name: str, user: bool, per_call: bool, mcp: bool, lessons: bool | None, dry_run: bool) -> None:
    """Wire the coach into this project, and trust the project's own patterns."""
    from kibitzer.config.trust import set_trust
    from kibitzer.home import Home
    from kibitzer.install import wiring
    from kibitzer.install.edits import Edits
    from kibitzer.sources.hosts.registry import HOSTS
    from kibitzer.sources.workspace.project import current_place

    home, place, host = Home.locate(), current_place(), HOSTS[host_name]
    target = wiring.Target(host, None if user else Path(place.root))
    edits = Edits()
    wiring.add_hooks(edits, home, target, per_call)
    if mcp or lessons:
        wiring.add_server(edits, home, target)
    if lessons is not None:
        wiring.set_lessons(edits, home, target, lessons)
    if dry_run:
        return click.echo(printable(edits.diff()) or "Nothing would change.")

    home.prepare()
    for path in edits.commit(private=home.config):
        click.echo(f"{'Wrote' if path.exists() else 'Removed'} {path}")
    if not user:
        set_trust(home, place.project, True)
    if not home.database.exists():
        from kibitzer.store.sync import bring_up_to_date

        bring_up_to_date(home)
    if lessons:
        renew_profile()
    click.echo(
        f"Kibitzer coaches {host.title} in {'all your projects' if user else place.root}, from its next session on."
    )
    return click.echo(host.after_init or "`kibitzer doctor` checks the wiring.")


@click.command()
@click.option("--host", "host_name", type=HOST_CHOICE, help="Only this agent; all by default.")
@_user_option
@_dry_run_option
def uninstall(host_name: str | None, user: bool, dry_run: bool) -> None:
    """Take out what `init` added. Your history stays."""
    from kibitzer.home import Home
    from kibitzer.hook.control import stop_runners
    from kibitzer.install import wiring
    from kibitzer.install.edits import Edits
    from kibitzer.sources.hosts.registry import HOSTS
    from kibitzer.sources.workspace.project import current_place

    here = Path(current_place().root)
    targets = [wiring.Target(HOSTS[name], None if user else here) for name in ([host_name] if host_name else HOSTS)]
    edits = Edits()
    for target in targets:
        if wiring.mentions_us(target.hooks_file):
            wiring.remove_hooks(edits, target)
        if wiring.mentions_us(target.server_table.path):
            wiring.remove_server(edits, target)
        edits.write_text(target.skill_file, None)
    if dry_run:
        return click.echo(printable(edits.diff()) or "Nothing would change.")

    home = Home.locate()
    changed = edits.commit(private=home.config)
    for path in changed:
        click.echo(f"Took Kibitzer out of {path}")
    for target in targets:
        if target.hooks_file in changed:
            wiring.remove_empty_folders(target)
    stop_runners(home)
    if not changed:
        note("Nothing of Kibitzer's was wired here.")
    for target in targets:
        other = wiring.Target(target.host, here if user else None).hooks_file
        if wiring.mentions_us(other) and wiring.registered_hooks(other):
            note(f"{other} still has hooks; `kibitzer uninstall{'' if user else ' --user'}` takes them out.")
    return click.echo(f"Your history stays in {home.data}; delete that folder to remove it.")


@click.command()
@click.option("--host", "host_name", type=HOST_CHOICE, help="Only this agent's wiring.")
@format_option
def doctor(host_name: str | None, output_format: str) -> None:
    """Check the wiring, and say why the coach is quiet. Exits 1 on a fault."""
    from kibitzer.home import Home
    from kibitzer.install.doctor import Doctor
    from kibitzer.sources.workspace.project import current_place

    found = list(Doctor(Home.locate(), current_place(), host_name).examine())
    if output_format == "table":
        colours = {"ok": "green", "warning": "yellow", "fault": "red"}
        for each in found:
            status = click.style(f"{each.status:8}", fg=colours.get(each.status))
            click.echo(f"{status}{each.check:14}{printable(each.detail)}")
    else:
        print_rows((each._asdict() for each in found), ["check", "status", "detail"], output_format)
    if any(each.status == "fault" for each in found):
        raise SystemExit(1)
