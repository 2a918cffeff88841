"""Setting a repository and a machine up, and checking that they are."""

import os
from typing import Annotated

import typer

from knoot.agents.registry import CLIENTS, DEFAULTS, ENROLLABLE
from knoot.cli.options import JsonFlag, RelayOption, TeamOption, parse_relay
from knoot.cli.output import say, show_checks
from knoot.machine.home import Problem

_USUAL = [client.name for client in DEFAULTS]
_AGENT_HELP = (
    f"An agent to set up: {', '.join(ENROLLABLE)}. "
    f"Default: {' and '.join(_USUAL)}, or all with --remove."
)
_HOOK_HELP = f"The agent that sent it: {', '.join(CLIENTS)}. Default: worked out from the input."


def init(
    relay: RelayOption = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_AGENT_HELP)] = None,
    team: TeamOption = "",
    remove: Annotated[
        bool,
        typer.Option(
            "--remove", help="Remove what init wrote. With --agent, remove only that agent's part."
        ),
    ] = False,
) -> None:
    """Write .knoot.toml and the agents' hook files in this repository.

    Example: knoot init --relay https://relay.example.com

    Other hooks and settings in those files are kept.
    """
    from knoot.cli import enrol, here
    from knoot.machine import keys, private_relay

    usual = list(ENROLLABLE) if remove else _USUAL
    names = dict.fromkeys(name.strip().lower() for name in agent or usual)
    if unknown := [name for name in names if name not in ENROLLABLE]:
        raise typer.BadParameter(
            f"{unknown[0]!r} is not one of {', '.join(ENROLLABLE)}.", param_hint="--agent"
        )
    worktree, clients = here.worktree(), [ENROLLABLE[name] for name in names]
    if remove:
        raise typer.Exit(0 if enrol.withdraw(worktree, clients, wholly=not agent) else 1)
    if not enrol.enrol(worktree, clients, parse_relay(relay), team.strip()):
        raise typer.Exit(1)
    if settings := here.find_project():
        try:
            private_relay.access(settings, keys.load(), os.environ)
            say("\nNext: `knoot status` checks that it all works.")
        except Problem as problem:
            say(f"\n{problem}")


def hook(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help=_HOOK_HELP)] = None,
) -> None:
    """Answer one of an agent's hooks, reading stdin and writing stdout.

    Example: knoot hook --agent other < payload.json

    `knoot init` sets agents up to call knoot-hook, which does the same faster. It always exits with
    0, except that `knoot hook --wake` exits with 2 to wake an idle session.
    """
    from knoot.shim.hook import main

    main(["--agent", agent] if agent else [])


def status(as_json: JsonFlag = False) -> None:
    """Check that knoot works here, and say how to fix what does not.

    Example: knoot status

    It tries the installed program, the repository, the hooks, the daemon, the relay and team
    memory. It also counts what is waiting for you, and shows any failing notification address or
    gateway. It exits with 1 if a line says [FAIL]. It starts the daemon only if it has to ask about
    memory.
    """
    from knoot.cli import checks, reaching_checks
    from knoot.cli.views.needs import tally

    found = [*checks.run_all(), *reaching_checks.run_all()]
    is_mute = any(x.name in ("daemon", "relay") and x.level == "FAIL" for x in found)
    needs = None if is_mute else reaching_checks.count_needs()
    is_on = show_checks(found, as_json, needs=needs)
    if needs and not as_json:
        say(tally(needs))
    if not as_json:
        say("coordination is on." if is_on else "coordination is off.")
    if not is_on:
        raise typer.Exit(1)
