"""Founding a team."""

from typing import Annotated

import typer

from knoot.cli.options import Email, RelayOption, parse_relay
from knoot.cli.output import say
from knoot.cli.team_access import first_call, init_command
from knoot.core.text import word


def register(
    team: Annotated[str, typer.Argument(metavar="TEAM")], email: Email, relay: RelayOption = None
) -> None:
    """Create a team on a relay, and join it as its owner.

    Example: knoot register acme ana@example.com --relay https://relay.example.com
    """
    from knoot.core.address import DEFAULT_RELAY
    from knoot.machine import keys, tls

    address = parse_relay(relay) or DEFAULT_RELAY
    keys.load()  # the key is shown only once, so find out first that it can be stored
    tls.warn_if_exposed(address)  # the key comes back the same way
    founding = {"team": team, "email": email}
    made = first_call(keys.Access(address), "/api/register", founding, is_guess=relay is None)
    keys.store(keys.StoredKey(address.ws, made["team"], made["email"], made["token"]))
    say(f"Created team {word(made['team'])} on {address}, and stored its owner's key.")
    say(
        f"Next: run `{init_command(address, made['team'])}` in your repository, or `knoot console`."
    )
