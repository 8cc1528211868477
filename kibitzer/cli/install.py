"""init, uninstall and doctor."""

from pathlib import Path

import click

from kibitzer.cli.coaching import HOOK_HOSTS
from kibitzer.cli.lessons import renew_profile
from kibitzer.cli.options import format_option
from kibitzer.cli.output import note, print_rows, printable
from kibitzer.config.trust import set_trust
from kibitzer.home import Home
from kibitzer.hook.control import stop_runners
from kibitzer.install import wiring
from kibitzer.install.doctor import Doctor
from kibitzer.install.edits import Edits
from kibitzer.install.wiring import Target
from kibitzer.sources.hosts.facts import Folders, Scope
from kibitzer.sources.hosts.registry import HOSTS
from kibitzer.sources.workspace.project import current_place
from kibitzer.store.sync import bring_up_to_date

_user_option = click.option("--user", is_flag=True, help="For all your projects, not only this one.")
_shared_option = click.option("--shared", is_flag=True, help="In the settings that a team commits, with no paths.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")


def _scope(user: bool, shared: bool) -> Scope:
    if user and shared:
        raise click.UsageError("--shared is for one project and --user for all of yours; give one of them")
    return "user" if user else "shared" if shared else "personal"


@click.command()
@click.option("--host", "host_name", type=HOOK_HOSTS, default="claude", help="The agent to coach; claude by default.")
@_user_option
@_shared_option
@click.option("--per-call", is_flag=True, help="Hook each call, not each turn: for Claude Code before 2.1.124.")
@click.option("--mcp", is_flag=True, help="Also register the MCP server.")
@click.option("--lessons/--no-lessons", default=None, help="Teach you short lessons. They spend your tokens.")
@_dry_run_option
def init(
    host_name: str, user: bool, shared: bool, per_call: bool, mcp: bool, lessons: bool | None, dry_run: bool
) -> None:
    """Wire the coach into this project, and trust the project's own patterns."""
    home, place, host = Home.locate(), current_place(), HOSTS[host_name]
    target = Target(host, _scope(user, shared), Folders.around(Path(place.root), Path.cwd()))
    edits = Edits()
    wiring.add_hooks(edits, home, target, per_call)
    if mcp or lessons:
        if shared or wiring.is_shared(target.servers_file):
            raise click.UsageError("--mcp and --lessons write this machine's paths, so give them to `init --user`")
        wiring.add_server(edits, home, target)
    if lessons is not None:
        wiring.set_lessons(edits, home, target, lessons)
    if dry_run:
        return click.echo(printable(edits.diff()) or "Nothing would change.")

    home.prepare()
    for path in edits.commit(private=home.config):
        click.echo(f"{'Wrote' if path.exists() else 'Removed'} {path}")
    if target.needed_folder:
        target.needed_folder.mkdir(exist_ok=True)
    if not user:
        set_trust(home, place.project, True)
    if not home.database.exists():
        bring_up_to_date(home)
    if lessons:
        renew_profile()
    where = "all your projects" if user else target.folder
    click.echo(f"Kibitzer coaches {host.facts.title} in {where}, from its next session on.")
    if shared:
        click.echo(f"Commit {target.hooks_file}. It does nothing for a colleague without `kibitzer` on PATH.")
    return click.echo(host.facts.after_init or "`kibitzer doctor` checks the wiring.")


@click.command()
@click.option("--host", "host_name", type=HOOK_HOSTS, help="Only this agent; all by default.")
@_user_option
@_shared_option
@_dry_run_option
def uninstall(host_name: str | None, user: bool, shared: bool, dry_run: bool) -> None:
    """Take out what `init` added. Your history stays."""
    folders = Folders.around(Path(current_place().root), Path.cwd())
    hosts = [HOSTS[host_name]] if host_name else list(HOSTS.values())
    edits = Edits()
    for host in hosts:
        wiring.remove_all(edits, target := Target(host, _scope(user, shared), folders))
        wiring.remove_all(edits, target.at_root())
    if dry_run:
        return click.echo(printable(edits.diff()) or "Nothing would change.")

    home = Home.locate()
    changed = edits.commit(private=home.config)
    for path in changed:
        click.echo(f"Took Kibitzer out of {path}")
        wiring.remove_empty_folders(path, folders)
    stop_runners(home)
    if not changed:
        note("Nothing of Kibitzer's was wired here.")
    for host in hosts:
        for path, cure in wiring.remaining_hooks(host, folders).items():
            note(f"{path} still has hooks; {cure}.")
    return click.echo(f"Your history stays in {home.data}; delete that folder to remove it.")


@click.command()
@click.option("--host", "host_name", type=HOOK_HOSTS, help="Only this agent's wiring.")
@format_option
def doctor(host_name: str | None, output_format: str) -> None:
    """Check the wiring, and say why the coach is quiet. Exits 1 on a fault."""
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
