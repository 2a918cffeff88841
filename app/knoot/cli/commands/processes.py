"""Starting, stopping and pausing knoot's processes."""

import time
from typing import Annotated

import typer

from knoot.api.client import Client, connect
from knoot.api.status import Pause
from knoot.cli.commands.setup import status
from knoot.cli.options import seconds
from knoot.cli.output import say, warn
from knoot.machine import home
from knoot.machine.home import Problem
from knoot.shim import cold_start
from knoot.shim.service import Service


def up() -> None:
    """Set up this repository, and start everything that it needs.

    Example: knoot up

    This runs `knoot init`, starts the daemon (knoot's background process), and prints a link to the
    web console. If the repository names no other relay (knoot's server), it also starts one for
    this machine alone, with a generated token.
    """
    from knoot.cli import launch

    is_complete = launch.bring_up()
    launch.offer_console()
    say()
    status()
    if not is_complete:
        raise typer.Exit(1)


def down() -> None:
    """Stop the daemon and the relay that `knoot up` or a hook started.

    Example: knoot down

    The next hook starts them again. To keep them stopped, use `knoot off`.
    """
    # The daemon first, or it would start the relay again.
    stopped = [name for name in ("daemon", "relay") if Service(name).stop()]
    say(f"Stopped the {' and the '.join(stopped)}." if stopped else "Nothing to stop.")
    if foreground := Service("daemon").running():
        say(f"The daemon in process {foreground[0]} was started by hand, and is left running.")


def off(
    period: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="TIME",
            help="How long to pause, with a unit: 30m, 1h or 1h30m. Default: until `knoot on`.",
        ),
    ] = None,
) -> None:
    """Pause knoot on this machine.

    Example: knoot off --for 1h

    This machine's leases are released. Until the pause ends, nothing is sent and nothing is
    started.
    """
    until = float("inf") if period is None else time.time() + _length_of_pause(period)
    if not cold_start.is_paused() and (home.home() / home.CHECKOUTS_FILE).exists():
        try:
            connect().close()  # one that died may have left leases behind
            home.pause(until)
            Client().call(Pause())
        except Problem as problem:
            warn(f"{problem} This machine's leases will expire by themselves.")
    home.pause(until)
    say(f"knoot is off on this machine {f'for {period}' if period else 'until `knoot on`'}.")


def on() -> None:
    """Resume after `knoot off`.

    Example: knoot on
    """
    home.resume()
    say("knoot is on. Open sessions join again with their next prompt or tool call.")


def demo() -> None:
    """Show what knoot does, with scripted agents in a throwaway repository.

    Example: knoot demo

    Scripted sessions collide through the real hook, and scripted bots answer a question.
    """
    from knoot.cli.demo import play

    play()


def _length_of_pause(period: str) -> float:
    if not any(map(str.isalpha, period)):  # `--for 30` is hardly meant as seconds
        raise typer.BadParameter("Give a unit, as in 30m, 1h or 1h30m.", param_hint="--for")
    return seconds(period, least=0.1, most=10**9, option="--for")
