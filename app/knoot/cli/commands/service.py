"""Keeping the daemon and the bots running, under systemd or launchd."""

import os
from typing import Annotated

import typer

from knoot.cli.output import say, warn
from knoot.machine.home import Problem


def install(
    with_bots: Annotated[
        bool | None,
        typer.Option(
            "--bots/--no-bots",
            help="Also host this machine's bots. Default: as before, and at first not.",
        ),
    ] = None,
) -> None:
    """Start the daemon now, at each login, and whenever it stops.

    It keeps this shell's PATH, proxies and SSL_CERT_FILE. Run it again when they change.

    Example: knoot service install --bots
    """
    from knoot.agents.registry import HOME_VARIABLES
    from knoot.machine.services import control, jobs

    manager = control.find_manager()
    daemon, bots = jobs.daemon(HOME_VARIABLES), jobs.bots(HOME_VARIABLES)
    has_bots = manager.path(bots).exists()
    if with_bots := has_bots if with_bots is None else with_bots:
        _check_bots()
    manager.check()
    pid = control.install_daemon(manager, daemon)
    say(f"The daemon is running as process {pid}, from {manager.path(daemon)}.")
    if with_bots:
        control.install(manager, bots)
        say(f"Bots are hosted from {manager.path(bots)}. Their log: {manager.where_to_look(bots)}")
    elif has_bots:
        manager.remove(bots)
        say("Bots are no longer hosted.")
    if os.environ.get("KNOOT_TOKEN"):
        warn("KNOOT_TOKEN is not given to the service. Store the key with `knoot join KEY`.")


def remove() -> None:
    """Stop the service and delete its files. Hooks start the daemon again, as before.

    Example: knoot service remove
    """
    from knoot.machine.services import control, jobs

    manager = control.find_manager()
    # The bots first, or their host would start a daemon.
    installed = [job for job in (jobs.bots(), jobs.daemon()) if manager.path(job).exists()]
    if not installed:
        say("No service is installed; nothing changed.")
        return
    manager.check()
    for job in installed:
        manager.remove(job)
        say(f"Stopped and removed {manager.path(job)}.")


def _check_bots() -> None:
    from knoot.bots import config

    obstacles = {name: bot.obstacle() for name, bot in config.load().items()}
    for name, obstacle in obstacles.items():
        if obstacle:
            warn(f"{name} cannot run: {obstacle}")
    if all(obstacles.values()):
        raise Problem(
            "No bot on this machine can run. Set one up with `knoot bot add`, or use --no-bots."
        )
