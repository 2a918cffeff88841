"""Access to a team: finding its key, calling its relay, and handing a key on."""

import os
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import typer

from knoot.cli.options import parse_relay
from knoot.cli.output import print_json, say
from knoot.core.text import listing, one_line, word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.core.address import RelayAddress
    from knoot.machine.keys import Access


@dataclass(frozen=True)
class Team:
    access: "Access"

    @classmethod
    def find(cls, url: str | None, name: str) -> "Team":
        from knoot.cli import enrol, here
        from knoot.core.address import DEFAULT_RELAY
        from knoot.machine import keys, private_relay

        relay, settings, stored = parse_relay(url), here.find_project(), keys.load()
        if settings and not (relay or name) and private_relay.is_named(settings, stored):
            return cls(private_relay.access(settings, stored, os.environ))
        if settings and relay in (None, settings.relay):
            relay, name = settings.relay, name or settings.team
        started = (key.address for key in reversed(stored) if key.is_starters)
        relay = relay or enrol.known_relay() or next(started, DEFAULT_RELAY)
        try:
            return cls(keys.choose(relay, name, stored, os.environ))
        except Problem:
            teams = listing([word(key.team) for key in keys.for_relay(relay, stored)], most=5)
            if not teams or (settings and (relay, name) == (settings.relay, settings.team)):
                raise
        # No repository made this choice, so .knoot.toml is not where to mend it.
        raise Problem(f"This machine's keys for {relay} are for {teams}. Pick one: --team NAME.")

    def call(self, method: str, *path: str, body: object = None, **query: Any) -> Any:
        from knoot.machine import relay_api

        for part in path:
            # Either would lead to another route: the relay decodes a path before it splits it.
            if not part.strip() or "/" in part:
                raise typer.BadParameter(f"{part!r} is not an address, a name or an id.")
        route = "/api/" + "/".join(quote(part.strip(), safe="", errors="replace") for part in path)
        return relay_api.call(self.access, route, body, method=method, **query)


def first_call(access: "Access", route: str, body: object = None, *, is_guess: bool) -> Any:
    """To a relay that this machine may not know yet, and that the person may have left out."""
    from knoot.machine import relay_api

    relay_api.share_trust(access.relay)
    try:
        return relay_api.call(access, route, body)
    except Problem as problem:
        is_bad_input = isinstance(problem, relay_api.Rejected) and problem.status in (400, 422)
        if not is_guess or is_bad_input:
            raise
        raise Problem(
            f"{problem} For a relay other than {access.relay}, add --relay URL."
        ) from None


def init_command(relay: "RelayAddress", team: str) -> str:
    """In full, since a machine may have keys for several relays and teams."""
    return shlex.join(["knoot", "init", "--relay", relay.http, "--team", one_line(team)])


def show_outcome(answer: dict[str, Any]) -> None:
    """What the relay says that it did, in the words that the console shows too."""
    say(one_line(answer.get("summary", "Done.")))
    for effect in answer.get("effects", ()):
        say(f"- {one_line(effect)}")


def show_key(key: dict[str, Any], relay_url: str, as_json: bool) -> None:
    from knoot.core.address import RelayAddress

    if as_json:
        print_json(key)
        return
    code = key.get("join", key["token"])
    what = "key" if code == key["token"] else "join code"
    say(f"A {what} for {word(key['email'])}, shown only this once. On that machine, run:\n")
    say(f"    knoot join {word(code, 2_000)} --relay {relay_url}")
    if RelayAddress.parse(relay_url).is_loopback:
        say("\nThat address works on this machine only; others need the relay's public one.")
