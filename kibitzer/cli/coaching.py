"""hook, mode, mcp and runner."""

import os
from pathlib import Path

import click

from kibitzer.bundle import vocabulary

HOOK_HOSTS = click.Choice(list(vocabulary("hosts")), case_sensitive=False)


@click.command()
@click.option("--host", type=HOOK_HOSTS, help="Who sent the event; by default it is told from the event.")
@click.option("--calls", type=click.Choice(["batch", "each"]), help="Whether PostToolBatch is wired as well.")
def hook(host: str | None, calls: str | None) -> None:
    """Take one hook event on standard input, and print any advice. Always exits 0.

    `init` registers a quicker form of this command.
    """
    from kibitzer.hook.console import run_hook

    run_hook([*(["--host", host] if host else []), *(["--calls", calls] if calls else [])])


@click.command()
@click.argument("name", required=False)
@click.option("--session", "session_id", help="This session, not the one last active in this project.")
def mode(name: str | None, session_id: str | None) -> None:
    """Show or switch the mode of this project's running session, or set that of its next one."""
    from kibitzer.coach import modes
    from kibitzer.coach.session import open_session
    from kibitzer.engine.setup import Setups
    from kibitzer.home import Home
    from kibitzer.sources.workspace.project import current_place
    from kibitzer.store import live_sessions

    home, place = Home.locate(), current_place()
    settings = Setups(home).current(*place).settings
    chosen = name and modes.known_mode(settings, name)
    if running := live_sessions.current(home, place.project, session_id):
        session = open_session(home, running)
        whose, old = f"session {running}", session.timeline.mode
        if chosen:
            modes.switch(session, chosen, "cli")
    else:
        whose = "the next session here"
        old = modes.for_next_session(home, place.project) or settings["coach"]["default_mode"]
        if chosen:
            modes.set_for_next_session(home, place.project, chosen)
    if chosen:
        click.echo(f"{old} -> {chosen}, for {whose}. {settings.strategy(chosen)}")
    else:
        click.echo(f"{old}, for {whose}")
        click.echo("\n".join(f"  {each:12}{settings.strategy(each)}" for each in settings["modes"]), err=True)


@click.command()
@click.option("--state", hidden=True)
@click.option("--plugin", is_flag=True, hidden=True)
def mcp(state: str | None, plugin: bool) -> None:
    """Serve ChangeToolMode and GetFeedback, and lessons if they are on, over stdio."""
    from kibitzer.home import Home
    from kibitzer.mcp_server import build_server
    from kibitzer.sources.hosts.registry import HOSTS, configured_servers
    from kibitzer.sources.workspace.project import find_place

    place = find_place(os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd()))
    # The plugin's server offers nothing where `init --mcp` has registered one too.
    servers = configured_servers(HOSTS["claude"], Path(place.root), os.environ) if plugin else {}
    is_redundant = "kibitzer" in (*servers, *servers.values())
    build_server(Home.locate(os.environ.get("KIBITZER_HOME") or state), place, is_redundant).run()


@click.group()
def runner() -> None:
    """The warm process behind the hook. It starts and ends by itself."""


@runner.command()
def stop() -> None:
    """Stop the runner, and store what it has journalled."""
    from kibitzer.home import Home
    from kibitzer.hook.control import stop_runners
    from kibitzer.runner.cleanup import store_and_clean_up

    home = Home.locate()
    stopped = stop_runners(home)
    click.echo(f"Stopped the runner (pid {', '.join(map(str, stopped))})." if stopped else "No runner was running.")
    if home.journals.exists() and not store_and_clean_up(home):
        click.echo("The journals could not be stored now; they keep everything. See `kibitzer doctor`.", err=True)


@runner.command("plugin-command", hidden=True)
def plugin_command() -> None:
    """The quick form of `kibitzer hook`, for the plugin to keep."""
    from kibitzer.home import Home
    from kibitzer.install.wiring import hook_command
    from kibitzer.sources.hosts.registry import HOSTS

    click.echo(hook_command(Home.locate(), HOSTS["claude"], per_call=False, via="plugin"))
