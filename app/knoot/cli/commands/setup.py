"""Setting a repository and a machine up, and checking that they are."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.cli.options import JsonFlag, RelayOption, parse_relay
from knoot.cli.output import say, show_checks
from knoot.cli.team_access import first_call, init_command
from knoot.core.text import word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.core.address import RelayAddress


def init(
    relay: RelayOption = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="claude, codex or gemini. Default: the first two."),
    ] = None,
    team: Annotated[str, typer.Option(metavar="NAME", help="Which of your keys to use.")] = "",
    remove: Annotated[bool, typer.Option("--remove", help="Undo it.")] = False,
) -> None:
    """Write .knoot.toml and the agents' hook files.

    Other hooks and settings in those files are kept.

    Example: knoot init --relay https://relay.example.com
    """
    from knoot.agents.clients import CLIENTS, DEFAULT_CLIENTS
    from knoot.cli import enrol, here
    from knoot.machine import keys

    usual = list(CLIENTS) if remove else [client.name for client in DEFAULT_CLIENTS]
    names = dict.fromkeys(name.strip().lower() for name in agent or usual)
    if unknown := [name for name in names if name not in CLIENTS]:
        raise typer.BadParameter(
            f"{unknown[0]!r} is not one of {', '.join(CLIENTS)}.", param_hint="--agent"
        )
    worktree, clients = here.worktree(), [CLIENTS[name] for name in names]
    if remove:
        raise typer.Exit(0 if enrol.withdraw(worktree, clients, wholly=not agent) else 1)
    if not enrol.enrol(worktree, clients, parse_relay(relay), team.strip()):
        raise typer.Exit(1)
    if settings := here.find_project():
        try:
            keys.choose(settings.relay, settings.team, keys.load(), os.environ)
            say("\nNext: `knoot status` checks that it all works.")
        except Problem as problem:
            say(f"\n{problem}")


def join(
    key: Annotated[list[str], typer.Argument(metavar="KEY", help="A device key, or - for stdin.")],
    relay: RelayOption = None,
) -> None:
    """Check a device key, and store it on this machine.

    Without --relay it is for the relay that this repository names.

    Example: knoot join knt_0123abcd --relay https://relay.example.com
    """
    from knoot.machine import keys

    token = keys.tidy_token(sys.stdin.read() if key == ["-"] else " ".join(key))
    address = parse_relay(relay) or _relay_for_new_key()
    caller = first_call(keys.Access(address, token), "/api/whoami", is_guess=relay is None)
    keys.store(keys.StoredKey(address.ws, caller["team"], caller["email"], token))
    say(f"Joined team {word(caller['team'])} on {address} as {word(caller['email'])}.")
    if caller.get("provider") == "mls":
        _ask_for_admission(address, caller["team"])
    if _is_enrolled_with(address, caller["team"]):
        say("Next: `knoot init`, once in each clone, and then `knoot status`.")
    else:
        say(f"Next: run `{init_command(address, caller['team'])}` in your repository.")


def _is_enrolled_with(relay: "RelayAddress", team: str) -> bool:
    from knoot.cli import here

    try:
        settings = here.find_project()
    except Problem:
        return False
    return bool(settings and (settings.relay, settings.team.casefold()) == (relay, team.casefold()))


def _ask_for_admission(relay: "RelayAddress", team: str) -> None:
    """Now, while whoever sent the key is likely to have a daemon running."""
    from knoot.cli import daemon_client

    with suppress(Problem):
        devices = daemon_client.ask("room", action="devices", relay=relay.ws, team=team)
        for own in (device for device in devices if device["this_machine"]):
            say(f"Memory is sealed here. This machine's fingerprint is {own['fingerprint']}.")


def login(
    token: Annotated[str, typer.Option(metavar="KEY", help="A device key, or - for stdin.")],
    relay: RelayOption = None,
) -> None:
    """The same as join, with options.

    Example: knoot login --relay https://relay.example.com --token knt_0123abcd
    """
    join([token], relay)


def status(as_json: JsonFlag = False) -> None:
    """Check that coordination is on, and say how to fix what is not.

    Example: knoot status
    """
    from knoot.cli import checks

    is_on = show_checks(list(checks.run_all()), as_json)
    if not as_json:
        say("coordination is on." if is_on else "coordination is off.")
    if not is_on:
        raise typer.Exit(1)


def _relay_for_new_key() -> "RelayAddress":
    from knoot.cli import enrol, here
    from knoot.core.address import DEFAULT_RELAY
    from knoot.machine import keys

    settings = here.find_project()
    if settings is None:
        return enrol.known_relay() or DEFAULT_RELAY
    is_known = settings.relay.is_loopback or any(x.relay == settings.relay.ws for x in keys.load())
    if not is_known and sys.stdin.isatty():  # whoever wrote the repository chose that address
        typer.confirm(f"Send this key to {settings.relay}, as .knoot.toml says?", True, abort=True)
    return settings.relay
