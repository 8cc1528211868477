"""ui."""

import socket
import threading
import webbrowser
from contextlib import suppress

import click
import uvicorn

from kibitzer.cli.output import note
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.ui.site import Site


@click.command()
@click.option("--no-open", is_flag=True, help="Only print the address; start no browser.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Instead of a free one.")
def ui(no_open: bool, port: int) -> None:
    """Browse the audit, sessions and patterns, on a site that only you on this machine can reach."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise KibitzerError(
            f"port {port} cannot be used ({error.strerror}); leave out --port to get a free one"
        ) from None
    site = Site(Home.locate())
    root = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    click.echo(f"{root}?token={site.guard.token}")
    note("Ctrl-C stops it.")
    if not no_open:  # a browser in the terminal does not return
        threading.Thread(target=webbrowser.open, args=[f"{root}?ticket={site.guard.ticket}"], daemon=True).start()
    settings = uvicorn.Config(site.app, log_level="warning", proxy_headers=False, server_header=False, ws="none")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(settings).run([listener])
