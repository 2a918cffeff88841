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
            metavar="HOST:PORT", help="Default: 127.0.0.1:7420, or 7421 if `knoot up` has that."
        ),
    ] = None,
    db: DatabaseOption = None,
) -> None:
    """Run a relay in the foreground.

    Without KNOOT_RELAY_TOKEN, it gives you the team `local`: a key, and a link to the console.

    Example: knoot relay --listen 0.0.0.0:7420 --db /var/lib/knoot/relay.db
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
    """Run this machine's daemon in the foreground.

    A hook starts one when none runs, so this is for service managers and for watching its log.

    Example: knoot daemon
    """
    from knoot.daemon.main import serve

    raise typer.Exit(serve())


def mcp() -> None:
    """Serve knoot's tools to an agent, over MCP on stdio. `knoot init` registers this.

    Example: knoot mcp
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
