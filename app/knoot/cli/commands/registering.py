"""Founding a team."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.cli.options import Email, RelayOption, parse_relay
from knoot.cli.output import say
from knoot.cli.team_access import first_call, init_command
from knoot.core.text import word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.core.address import RelayAddress

SET_UP_PATH = "/app/signup/"


def register(
    team: Annotated[str, typer.Argument(metavar="TEAM", help="A name for the team.")],
    email: Email,
    relay: RelayOption = None,
    token: Annotated[
        str,
        typer.Option(
            metavar="LINK|TOKEN",
            help="For a relay that allows only one team: the set-up link that it printed, the "
            "operator's token, or - to read either from stdin.",
        ),
    ] = "",
) -> None:
    """Create a team on a relay, and join it as its owner.

    Example: knoot register acme ana@example.com --relay https://relay.example.com

    The owner's key is stored on this machine. The relay is this machine's own, at port 7420, unless
    --relay or a set-up link names another.
    """
    from knoot.cli import vouching
    from knoot.core.address import DEFAULT_RELAY
    from knoot.machine import keys, relay_api, tls

    relay, token = _take_link_apart(relay, sys.stdin.read() if token == "-" else token)
    address = parse_relay(relay) or DEFAULT_RELAY
    keys.load()  # the key is shown only once, so find out first that it can be stored
    tls.warn_if_exposed(address)  # the key comes back the same way
    founding = {"team": team, "email": email}
    access = keys.Access(address, keys.tidy_token(token) if token else _operators_token(address))
    made = first_call(access, "/api/register", founding, is_guess=relay is None)
    keys.store(keys.StoredKey(address.ws, made["team"], made["email"], made["token"]))
    say(f"Created team {word(made['team'])} on {address}, and stored its owner's key.")
    owner = keys.Access(address, made["token"], made["team"])
    with suppress(Problem):  # or whichever machine came first would found its sealed memory
        if relay_api.call(owner, "/api/whoami")["provider"] == "mls":
            vouching.tell_of_joining(owner)
    command = init_command(address, made["team"])
    say(f"Next: run `{command}` in your repository, or `knoot console`.")


def _take_link_apart(relay: str | None, token: str) -> tuple[str | None, str]:
    """A set-up link names the relay too, and may have been given in its place."""
    if relay and SET_UP_PATH in relay:
        relay, _, token = relay.partition(SET_UP_PATH)
    elif SET_UP_PATH in token:
        named, _, token = token.partition(SET_UP_PATH)
        relay = relay or named.strip().lstrip("\"'<")
    return relay, token


def _operators_token(relay: "RelayAddress") -> str | None:
    """Whoever started the relay on this machine has it already."""
    from knoot.core.wire import LOCAL_TEAM
    from knoot.machine import keys

    with suppress(Problem):
        return keys.choose(relay, LOCAL_TEAM, keys.load(), os.environ).token
    return None
