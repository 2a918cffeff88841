"""Joining a team from this machine, and approving another machine or a browser."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from knoot.api import trust as api
from knoot.api.client import Client
from knoot.cli.options import JsonFlag, RelayOption, TeamOption, parse_relay
from knoot.cli.output import print_json, say, show, warn
from knoot.cli.team_access import Team, first_call, init_command
from knoot.core.text import clean, word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.core.address import RelayAddress

_RIGHTS = {
    "member": "read the team's sealed memory, and add entries that your bots are given",
    "own": "read the team's sealed memory and, as you, prompt your bots and wake your sessions",
    "browser": "prompt your bots and wake your sessions, as you",
}


def join(
    code: Annotated[
        list[str],
        typer.Argument(
            metavar="CODE", help="A join code or a device key, or - to read it from stdin."
        ),
    ],
    relay: RelayOption = None,
) -> None:
    """Join a team on this machine, with a join code or a device key.

    Example: knoot join knt_0123abcd --relay https://relay.example.com

    A join code includes its relay's address, which --relay overrides. A device key (knt_ and hex
    digits) does not. Without --relay, it is sent to this repository's relay only if that relay
    proves that it knows the key. A machine that joins with only a key needs approval to read sealed
    (encrypted) memory.
    """
    from knoot.cli import vouching
    from knoot.machine import keys
    from knoot.trust.codes import JoinCode

    given = JoinCode.parse(keys.tidy_token(sys.stdin.read() if code == ["-"] else " ".join(code)))
    address = parse_relay(relay) or given.relay or _relay_of(given.token)
    caller = first_call(keys.Access(address, given.token), "/api/whoami", is_guess=relay is None)
    team, email = caller["team"], caller["email"]
    earlier = (key.voucher for key in keys.load() if key.token == given.token)
    voucher = vouching.accepted(given.voucher) if given.voucher else next(earlier, "")
    keys.store(keys.StoredKey(address.ws, team, email, given.token, voucher=voucher))
    say(f"Joined team {word(team)} on {address} as {word(email)}.")
    if voucher or caller.get("provider") == "mls":
        try:  # now, while whoever sent it is likely to have a daemon running
            vouching.tell_of_joining(keys.Access(address, given.token, team))
        except Problem as problem:
            warn(f"Joining is completed when the daemon next runs. {problem}")
    if _is_enrolled_with(address, team):
        say("Next: `knoot init`, once in each clone, and then `knoot status`.")
    else:
        say(f"Next: run `{init_command(address, team)}` in your repository.")


def login(
    token: Annotated[
        str,
        typer.Option(
            metavar="CODE", help="A join code or a device key, or - to read it from stdin."
        ),
    ],
    relay: RelayOption = None,
) -> None:
    """Do the same as `knoot join`, with the code given as an option.

    Example: knoot login --relay https://relay.example.com --token knt_0123abcd
    """
    join([token], relay)


def approve(
    fingerprint: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FINGERPRINT]",
            help="The fingerprint that it shows. Default: ask about each one that is waiting.",
        ),
    ] = None,
    relay: RelayOption = None,
    team: TeamOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Approve a machine or a browser that is waiting to be trusted.

    Example: knoot approve

    Approve it only if it shows the same fingerprint. With --json and no fingerprint, the command
    only lists those that are waiting.
    """
    from knoot.cli import vouching

    client, which = Client(), vouching.team_of(Team.find(relay, team).access)

    def vouch(typed: str) -> None:
        done = client.call(api.Vouch(which, clean(typed)))
        show(done, f"Approved {_named(done)}. It can {_RIGHTS[done.kind]}.", as_json)

    if fingerprint:
        return vouch(" ".join(fingerprint))
    waiting = client.call(api.ListUnvouched(which)).waiting
    if as_json:
        return print_json(waiting)
    say(f"This machine's own fingerprint is {client.call(api.GetMembership(which)).fingerprint}.")
    for each in waiting:
        say(f"{_named(each)} would be able to {_RIGHTS[each.kind]}.")
        if typer.confirm("Does its page, or `knoot approve` there, show that same fingerprint?"):
            vouch(each.fingerprint)
    return None if waiting else say("Nothing is waiting for approval.")


def _named(found: api.Candidate) -> str:
    return f"{found.fingerprint} ({word(found.label or 'device')} of {word(found.email)})"


def _is_enrolled_with(relay: "RelayAddress", team: str) -> bool:
    from knoot.cli import here

    try:
        settings = here.find_project()
    except Problem:
        return False
    return bool(settings and (settings.relay, settings.team.casefold()) == (relay, team.casefold()))


def _relay_of(token: str) -> "RelayAddress":
    """Whoever wrote the repository chose its relay, so that alone is no reason to send a key."""
    from knoot.cli import enrol, here
    from knoot.core.address import DEFAULT_RELAY
    from knoot.machine import keys, relay_api

    settings = here.find_project()
    relay = settings.relay if settings else enrol.known_relay() or DEFAULT_RELAY
    if relay == keys.relay_from(os.environ):
        return relay
    relay_api.share_trust(relay)
    try:
        if relay_api.recognises(relay, token):
            return relay
    except relay_api.Unreachable as error:
        raise Problem(f"{error} For a relay other than {relay}, add --relay URL.") from None
    doubt = (
        f"{relay}{', which .knoot.toml names,' * bool(settings)} did not prove that it knows the "
        "key"
    )
    if sys.stdin.isatty() and typer.confirm(f"Send the key, though {doubt}?"):
        return relay
    raise Problem(f"The key was not sent: {doubt}. Check the key, or name its relay: --relay URL.")
