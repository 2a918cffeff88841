"""The commands that are a process of knoot's, in the foreground."""

import re
from typing import Annotated

import typer

from knoot.cli.options import DatabaseOption, database_location
from knoot.cli.output import warn
from knoot.machine.home import Problem
from knoot.shim.service import Service


def relay(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="The address to listen on. Default: 127.0.0.1:7420, or port 7421 while the relay "
            "of `knoot up` is using 7420.",
        ),
    ] = None,
    db: DatabaseOption = None,
) -> None:
    """Run a relay (knoot's server) in the foreground.

    Example: knoot relay --listen 0.0.0.0:7420 --db /var/lib/knoot/relay.db

    If KNOOT_RELAY_TOKEN is not set, it stores a key for the built-in team `local` on this machine,
    and prints a link that signs you in to the console.
    """
    listen = str(default_port()) if listen is None else listen
    address = re.fullmatch(r"(?:\[?([^\[\]]*?)\]?:)?(\d{1,5})", listen.strip())
    if address is None or int(address[2]) > 65_535:
        raise typer.BadParameter("Write it like 127.0.0.1:7420.", param_hint="--listen")

    from knoot.console.site import install
    from knoot.machine.operator_key import token_for
    from knoot.relay.errors import Trouble
    from knoot.relay.server import serve

    try:
        serve(address[1] or "127.0.0.1", int(address[2]), database_location(db), install, token_for)
    except Trouble as error:
        raise Problem(str(error)) from None


def daemon() -> None:
    """Run the daemon (knoot's background process) in the foreground.

    Example: knoot daemon

    A hook starts the daemon when none is running, so you need this only for a service manager, or
    to watch its log.
    """
    from knoot.daemon.main import serve

    raise typer.Exit(serve())


def mcp() -> None:
    """Serve knoot's tools to an agent, over MCP on stdin and stdout.

    Example: knoot mcp

    `knoot init` sets agents up to run this.
    """
    from knoot.cli.mcp.server import serve

    serve()


def default_port() -> int:
    from knoot.core.address import DEFAULT_PORT
    from knoot.machine import local_relay

    own = local_relay.load()
    if own is None or own.port != DEFAULT_PORT or Service("relay").running() is None:
        return DEFAULT_PORT
    warn(f"The relay of `knoot up` has port {own.port}, so this one takes {own.port + 1}.")
    return own.port + 1
