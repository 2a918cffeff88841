"""The codes and links by which this machine vouches for another, or for a browser."""

from typing import TYPE_CHECKING, Any

from knoot.cli import daemon_client
from knoot.cli.output import say, warn
from knoot.core.text import count, listing, one_line, word
from knoot.core.vouches import Kind
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.machine.keys import Access


def ask(access: "Access", action: str, **options: object) -> Any:
    return daemon_client.ask(
        "trust", action=action, relay=access.relay.ws, team=access.team, **options
    )


def join_code(access: "Access", key: dict[str, Any], kind: Kind) -> str:
    """The key is shown only once, so if this machine cannot vouch, it is the bare key."""
    from knoot.trust.codes import JoinCode

    try:
        voucher = ask(access, "code", vouch_as=kind, key_id=key["token_id"])
    except (Problem, OSError) as error:
        warn(f"This is a bare key, which will need approval. It has no voucher: {error}")
        return str(key["token"])
    return str(JoinCode(key["token"], access.relay, voucher))


def console_link(access: "Access", timeout: float = 10) -> str:
    """A browser does not send a link's fragment, so the relay never sees the voucher."""
    from knoot.machine import relay_api

    link = one_line(relay_api.call(access, "/api/console-link", {}, timeout=timeout)["link"])
    try:
        key_id = relay_api.call(access, "/api/whoami", timeout=timeout)["token_id"]
        return f"{link}#{ask(access, 'code', vouch_as='browser', key_id=key_id)}"
    except (Problem, OSError) as error:
        warn(f"That browser will need `knoot approve` before it can prompt a bot: {error}")
        return link


def pin(addresses: list[str]) -> None:
    """From now on these members are the machines that they have, and those they vouch for."""
    try:
        done = daemon_client.ask("trust", action="pin", addresses=addresses)
    except Problem as problem:
        done = {"pinned": {}, "troubles": [str(problem)]}
    for address, fingerprints in done["pinned"].items():
        if fingerprints:
            machines = count(len(fingerprints), "machine")
            warn(f"{word(address)} has {machines}: {listing(fingerprints, 10)}.")
    for trouble in done["troubles"]:
        warn(f"Only the keys that this machine has seen so far will count. {trouble}")


def tell_of_joining(access: "Access") -> None:
    standing = ask(access, "joined")
    own = standing["fingerprint"]
    if standing["code"] == "own":
        say(
            f"The code says that the machine which printed it ({standing['maker']}) is yours too, "
            "so each can prompt the other's bots. If you did not print it, revoke this key."
        )
    elif standing["code"] == "used":
        warn("That code has been used already, so only its key counts.")
    elif standing["code"] == "unknown":
        warn("The relay does not have that code's vouch, so only its key counts.")
    if not standing["is_sealed"]:
        return
    say(f"Memory is sealed here. This machine's fingerprint is {own}.")
    if standing["is_founder"]:
        say("It is the first machine, so others get in by its join codes or its approval.")
    elif not standing["is_member"] and standing["code"] not in ("member", "own"):
        say(f"It can read that memory once a member approves it: knoot room approve {own}")
