"""Starting, stopping and pausing knoot's processes."""

import re
import time
from typing import Annotated

import typer

from knoot.cli import daemon_client
from knoot.cli.commands.setup import status
from knoot.cli.output import say, warn
from knoot.machine import home
from knoot.machine.home import Problem
from knoot.shim import cold_start
from knoot.shim.service import Service

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def up() -> None:
    """Enrol this repository and start everything it needs.

    If it names no other relay, that includes one for this machine alone.

    Example: knoot up
    """
    from knoot.cli import launch

    is_complete = launch.bring_up()
    launch.offer_console()
    say()
    status()
    if not is_complete:
        raise typer.Exit(1)


def down() -> None:
    """Stop the daemon and relay that `up` or a hook started.

    The next hook starts them again; `knoot off` keeps them from that.

    Example: knoot down
    """
    # The daemon first, or it would start the relay again.
    stopped = [name for name in ("daemon", "relay") if Service(name).stop()]
    say(f"Stopped the {' and the '.join(stopped)}." if stopped else "Nothing to stop.")
    if foreground := Service("daemon").running():
        say(f"The daemon in process {foreground[0]} was started by hand, and is left running.")


def off(
    period: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 30m, 1h or 1h30m.")
    ] = None,
) -> None:
    """Pause knoot on this machine.

    Its leases are released, and nothing is sent or started.

    Example: knoot off --for 1h
    """
    until = float("inf") if period is None else time.time() + _seconds(period)
    if not cold_start.is_paused() and (home.home() / home.CHECKOUTS_FILE).exists():
        try:
            daemon_client.connect().close()  # one that died may have left leases behind
            home.pause(until)
            daemon_client.ask("pause")
        except Problem as problem:
            warn(f"{problem} Its leases will lapse by themselves.")
    home.pause(until)
    say(f"knoot is off on this machine {f'for {period}' if period else 'until `knoot on`'}.")


def on() -> None:
    """End a pause.

    Example: knoot on
    """
    home.resume()
    say("knoot is on. Open sessions join again with their next prompt or tool call.")


def demo() -> None:
    """Watch two scripted sessions collide, in a throwaway repository.

    Example: knoot demo
    """
    from knoot.cli.demo import play

    play()


def _seconds(period: str) -> float:
    part = r"(\d+(?:\.\d+)?)\s*(s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?\s*"
    period = period.strip().lower()
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(part, period))
    if not re.fullmatch(f"(?:{part})+", period) or not 0 < seconds < 10**9:
        raise typer.BadParameter("Write a time such as 30m, 1h or 1h30m.", param_hint="--for")
    return seconds
