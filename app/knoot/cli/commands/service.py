"""Keeping the daemon, the bots and merge queues running, under systemd or launchd."""

import os
import re
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.cli.output import say, warn
from knoot.core.text import quote, word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.machine.services.jobs import Manager
    from knoot.machine.services.landers import Lander

# launchd's files cannot hold these, nor systemd's what is not UTF-8.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def install(
    with_bots: Annotated[
        bool | None,
        typer.Option(
            "--bots/--no-bots",
            help="Whether to run this machine's bots and gateways too. Default: off at first.",
        ),
    ] = None,
    lands: Annotated[
        bool | None,
        typer.Option(
            "--land/--no-land",
            help="Whether to merge this repository's finished tasks too, as `knoot land --watch` "
            "does. Default: off at first.",
        ),
    ] = None,
    check: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help='With --land, a command that has to pass on the merged result, or "" for none. '
            "It runs code that agents wrote.",
        ),
    ] = None,
    push: Annotated[
        bool | None,
        typer.Option(
            "--push/--no-push",
            help="With --land, whether to fetch the main branch first and push it afterwards. "
            "Default: off at first.",
        ),
    ] = None,
) -> None:
    """Start the daemon now, at each login, and whenever it stops.

    Example: knoot service install --bots --land --check "make test"

    The service keeps this shell's PATH, proxies and SSL_CERT_FILE, so run this again when they
    change. Options that you leave out stay as they were.
    """
    from knoot.agents.registry import HOME_VARIABLES
    from knoot.machine.services import control, jobs, landers

    if not lands and (check, push) != (None, None):
        raise typer.BadParameter(
            "Add --land, which these options belong to.", param_hint="--check or --push"
        )
    manager = control.find_manager()
    daemon, bots = jobs.daemon(HOME_VARIABLES), jobs.bots(HOME_VARIABLES)
    has_bots = manager.path(bots).exists()
    if with_bots := has_bots if with_bots is None else with_bots:
        _check_bots()
    before = landers.installed(manager)
    wanted = _wanted_landers(before, lands, check, push)
    manager.check()
    pid = control.install_daemon(manager, daemon)
    say(f"The daemon is running as process {pid}, from {manager.path(daemon)}.")
    if with_bots:
        control.install(manager, bots)
        say(f"Bots are hosted from {manager.path(bots)}. Their log: {manager.where_to_look(bots)}")
    elif has_bots:
        manager.remove(bots)
        say("Bots are no longer hosted.")
    _set_landers(manager, before, wanted)
    if check and check.strip():
        warn(
            "The check runs code that agents wrote, as you and without asking. Giving --check is "
            "your consent to that."
        )
    if any(x.pushes for x in wanted.values()) or (with_bots and _has_pushing_bot()):
        _check_ssh_agent()
    if os.environ.get("KNOOT_TOKEN"):
        warn("KNOOT_TOKEN is not given to the service. Store the key with `knoot join KEY`.")


def remove() -> None:
    """Stop the service and delete its files.

    Example: knoot service remove

    Hooks then start the daemon when they need it.
    """
    from knoot.machine.services import control, jobs, landers

    manager = control.find_manager()
    # The daemon last, or the others would start one.
    known = [*(x.job() for x in landers.installed(manager).values()), jobs.bots(), jobs.daemon()]
    installed = [job for job in known if manager.path(job).exists()]
    if not installed:
        say("No service is installed; nothing changed.")
        return
    manager.check()
    for job in installed:
        manager.remove(job)
        say(f"Stopped and removed {manager.path(job)}.")


def _wanted_landers(
    before: dict[str, "Lander"], lands: bool | None, check: str | None, push: bool | None
) -> dict[str, "Lander"]:
    """One whose folder is gone is dropped, since --no-land cannot be run there."""
    from knoot.cli import here
    from knoot.machine.services.landers import Lander

    wanted = {root: lander for root, lander in before.items() if os.path.isdir(root)}
    if lands is None:
        return wanted
    root = (here.Here.find().worktree if lands else here.worktree()).main_root
    earlier = wanted.pop(root, Lander(root))
    if lands:
        check = earlier.check if check is None else check.strip()
        if _UNWRITABLE.search(root + check):
            raise Problem(
                "A service cannot be given a control character, or bytes that are not UTF-8",
                "Take that out of --check, or out of the repository's path.",
            )
        wanted[root] = Lander(root, check, earlier.pushes if push is None else push)
    return wanted


def _set_landers(
    manager: "Manager", before: dict[str, "Lander"], wanted: dict[str, "Lander"]
) -> None:
    from knoot.machine.services import control

    for root in sorted(before.keys() - wanted.keys()):
        manager.remove(before[root].job())
        say(f"The tasks of {word(root)} are no longer landed.")
    for root, lander in wanted.items():
        control.install(manager, job := lander.job())
        checked = f"if {quote(lander.check)} passes" if lander.check else "with no check"
        say(
            f"The tasks of {word(root)} are landed{' and pushed' * lander.pushes} {checked}. "
            f"The log: {manager.where_to_look(job)}"
        )


def _check_ssh_agent() -> None:
    from knoot.machine.services import jobs

    if os.environ.get(jobs.SSH_AGENT) and not jobs.has_lasting_ssh_agent():
        warn(
            f"{jobs.SSH_AGENT} lasts only as long as this login, so it is not given to the "
            "service. If pushing over SSH fails there, use an agent whose socket has a fixed path."
        )


def _has_pushing_bot() -> bool:
    from knoot.bots import config

    return any(bot.pushes or bot.submit for bot in config.load().values())


def _check_bots() -> None:
    from knoot.bots import config
    from knoot.gateway import settings

    obstacles = {name: bot.obstacle() for name, bot in config.load().items()}
    for name, obstacle in obstacles.items():
        if obstacle:
            warn(f"{name} cannot run: {obstacle}")
    if all(obstacles.values()) and not settings.load().gateways:
        raise Problem(
            "No bot on this machine can run. Set one up with `knoot bot add`, or use --no-bots."
        )
