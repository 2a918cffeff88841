"""The codes and links by which this machine vouches for another, or for a browser."""

import sys
from typing import TYPE_CHECKING, Any

import typer
from msgspec.structs import replace

from knoot.api import trust as api
from knoot.api.client import Client
from knoot.cli.output import say, warn
from knoot.core.text import clean, count, one_line, word
from knoot.core.vouches import Kind, fingerprint
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.machine.keys import Access


def team_of(access: "Access") -> api.Team:
    return api.Team(access.relay.ws, access.team)


def join_code(access: "Access", key: dict[str, Any], kind: Kind) -> str:
    """The key is shown only once, so if this machine cannot vouch, it is the bare key."""
    from knoot.trust.codes import JoinCode

    try:
        made = Client().call(api.IssueVoucher(team_of(access), kind, key["token_id"]))
    except (Problem, OSError) as error:
        warn(
            "This is a key and not a join code, so its machine will need approval. No code could "
            f"be made: {error}"
        )
        return str(key["token"])
    if made.issuer.is_sealed and not made.issuer.is_member:
        warn(
            "This machine cannot read sealed memory yet. Until it can, a machine that joins with "
            "this code cannot either."
        )
    elif made.issuer.is_sealed:
        warn(
            "The new machine can read sealed memory once a member's machine, such as this one, is "
            "online to admit it."
        )
    return str(JoinCode(key["token"], access.relay, made.code))


def console_link(access: "Access", timeout: float = 10) -> str:
    """A browser does not send a link's fragment, so the relay never sees the voucher."""
    from knoot.machine import relay_api

    link = one_line(relay_api.call(access, "/api/console-link", {}, timeout=timeout)["link"])
    try:
        key_id = relay_api.call(access, "/api/whoami", timeout=timeout)["token_id"]
        voucher = Client().call(api.IssueVoucher(team_of(access), "browser", key_id))
        return f"{link}#{voucher.code}"
    except (Problem, OSError) as error:
        warn(f"That browser will need `knoot approve` before it can prompt a bot: {error}")
        return link


def pin(address: str, typed: str = "") -> None:
    """From now on this member is the keys that they have, and those that they vouch for.

    Whoever can prompt or wake anything here already gains only the key whose fingerprint is typed.
    """
    from knoot.bots import config
    from knoot.gateway import settings
    from knoot.machine import waking

    guests = (bot.guests for bot in config.load().values())
    allowed = {*waking.load().allowed, *settings.load().trusted}.union(*guests)
    try:
        done = Client().call(api.PinMember(address, address not in allowed, clean(typed)))
    except Problem as problem:
        done = api.Pinned(errors=[str(problem)])
    counted = [*done.counted, *(f"{word(label)} (unused)" for label in done.unused)]
    if typed and not counted:
        raise Problem(next(iter(done.errors), "This machine has joined no team."))
    if counted:
        warn(
            f"{word(address)} is recognised by {count(len(counted), 'key')}: {', '.join(counted)}."
        )
    if keys := done.others:
        warn(
            f"These keys are not accepted: {', '.join(keys)}. If one is theirs, add --key "
            "FINGERPRINT."
        )
    for error in done.errors if not typed else ():
        warn(f"Only the keys that this machine has seen so far are accepted. {error}")


def accepted(voucher: str) -> str:
    """Anyone with a key in this person's name could have printed a code for "their own" machine."""
    from knoot.trust.codes import Voucher

    given = Voucher.parse(voucher)
    if not given.is_own:
        return voucher
    rights = "prompt this machine's bots and wake its sessions, as you"
    if not sys.stdin.isatty():
        say(f"The machine that printed this code, {fingerprint(given.maker)}, can now {rights}.")
        return voucher
    question = f"Did you print this code yourself? If so, that machine can {rights}"
    return str(replace(given, is_own=typer.confirm(question)))


def tell_of_joining(access: "Access") -> None:
    machine = Client().call(api.GetMembership(team_of(access)))
    own = machine.fingerprint
    if machine.code == "used":
        warn("That code has been used already. Its key works, but this machine may need approval.")
    elif machine.code == "unknown":
        warn(
            "The relay has no record of who made that code. Its key works, but this machine may "
            "need approval."
        )
    if not machine.is_sealed:
        return
    say(f"This team's memory is sealed (encrypted). This machine's fingerprint is {own}.")
    if machine.is_founder:
        say("It is the first machine, so others need a join code or an approval from it.")
    elif not machine.is_member and machine.code != "vouched":
        say(f"It can read that memory once a member approves it: knoot room approve {own}")
    elif not machine.is_member:
        say(
            f"A member's running daemon lets it in, or else a member runs: knoot room approve {own}"
        )
