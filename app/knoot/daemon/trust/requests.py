"""What `knoot join`, `knoot approve` and the commands that print a code ask of the daemon."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from knoot.bots import config
from knoot.core import memory_api as api
from knoot.core.address import RelayAddress
from knoot.core.text import word
from knoot.core.vouches import Kind, fingerprint
from knoot.daemon.callers import Origin
from knoot.daemon.memory.keeper import PATIENCE_SECONDS, Keeper, Keepers
from knoot.daemon.server import Request
from knoot.machine import keys
from knoot.machine.home import Problem
from knoot.trust.circle import Pin, pin_of

Json = dict[str, Any]

MIN_FINGERPRINT_DIGITS = 16


class Options(msgspec.Struct):
    action: Literal["code", "standing", "pin", "unvouched", "approve"]
    origin: Origin = msgspec.field(default_factory=Origin)
    relay: str = ""
    team: str = ""
    vouch_as: Kind = "member"
    key_id: str = ""
    address: str = ""
    is_new: bool = False  # they can prompt or wake nothing here yet
    fingerprint: str = ""


async def answer(keepers: Keepers, request: Request) -> object:
    options = msgspec.json.decode(request.body, type=Options)
    if "KNOOT_BOT" in request.variables:
        raise Problem("A bot vouches for nobody. Its owner does that, in a terminal.")
    if options.action == "pin":
        return await _pin(keepers.tend(), options)
    relay = RelayAddress.parse(options.relay)
    keeper = keepers.of(keys.choose(relay, options.team, keys.load(), request.variables))
    account = keeper.account
    account.is_signing = True
    overview = await keeper.current_overview()
    match options.action:
        case "code":
            kind = options.vouch_as

            def issue() -> Json:
                rolls = account.rolls() if kind != "browser" else ()
                voucher = account.notary.issue(kind, options.key_id, rolls)
                return _standing(keeper, overview) | {"voucher": str(voucher)}

            return await keeper.between_rounds(issue)
        case "standing":
            return await keeper.between_rounds(lambda: _standing(keeper, overview))
        case "unvouched":
            found = await keeper.between_rounds(lambda: _unvouched(keeper, overview))
            return list(found.values())
    check_is_person(request, options.origin)
    found = await keeper.between_rounds(lambda: _candidates(keeper, overview))
    key = with_fingerprint(found, options.fingerprint, "`knoot approve` lists those that wait.")
    await vouch_for(keeper, key, found[key]["kind"])
    return found[key]


def check_is_person(request: Request, origin: Origin) -> None:
    if origin.client_sessions or request.variables.keys() & {"KNOOT_BOT", "KNOOT_SESSION"}:
        raise Problem("Only a person approves, and not from inside an agent. Use a terminal.")


def with_fingerprint(candidates: Iterable[str], typed: str, hint: str) -> str:
    digits = re.sub(r"[\W_]", "", typed.lower())
    if len(digits) < MIN_FINGERPRINT_DIGITS:
        raise Problem("That is too short to tell a device by. Give its whole fingerprint.")
    for key in candidates:
        if fingerprint(key).replace("-", "").startswith(digits):
            return key
    raise Problem(f"No device here has that fingerprint. {hint}")


async def vouch_for(keeper: Keeper, key: str, kind: Kind) -> None:
    if key == keeper.account.device:
        raise Problem("That is this machine, which is still waiting. Run that on another.")
    await keeper.between_rounds(lambda: keeper.account.notary.approve(key, kind))
    await keeper.round(PATIENCE_SECONDS)


def kind_of(keeper: Keeper, device: str) -> Kind:
    account = keeper.account
    return "own" if account.pins.names.get(device) == account.address else "member"


def _standing(keeper: Keeper, overview: api.Overview) -> Json:
    account = keeper.account
    seats = [account.seat(room.id) for room in overview.rooms]
    return {
        "code": account.notary.outcome,
        "fingerprint": fingerprint(account.device),
        "is_sealed": overview.provider == "mls",
        "is_member": any(seat.state.membership for seat in seats),
        "is_founder": any(seat.state.founded for seat in seats),
    }


def _candidates(keeper: Keeper, overview: api.Overview) -> dict[str, Json]:
    def view(key: str, kind: Kind, email: str, label: str) -> Json:
        return {"fingerprint": fingerprint(key), "kind": kind, "email": email, "label": label}

    names, browsers = keeper.account.pins.names, keeper.account.notary.listing.browsers
    own = (key for key, email in browsers.items() if email == overview.email)
    return {key: view(key, "browser", overview.email, "browser") for key in own} | {
        device: view(device, kind_of(keeper, device), names.get(device, key.email), key.label)
        for key in overview.keys
        for device in key.devices * key.is_live
    }


def _unvouched(keeper: Keeper, overview: api.Overview) -> dict[str, Json]:
    """The person's own, and others' that sealed memory or this machine's bots are waiting on."""
    account = keeper.account
    own = account.notary.circle.person([account.device])
    waiting = {x.device.device for x in keeper.outlook.unapproved if x.needs_only_a_vouch}
    waiting = waiting.union(*(seat.strangers for seat in account.seats.values()))
    if overview.provider != "mls" and config.load():
        waiting |= account.pins.names.keys() - account.notary.acquaintances
    return {
        key: view
        for key, view in _candidates(keeper, overview).items()
        if key in waiting or (view["kind"] != "member" and key not in own)
    }


async def _pin(keepers: list[Keeper], options: Options) -> Json:
    """On all of this machine's teams. The answer says which of a member's keys count."""
    counted: list[str] = []
    others: list[str] = []

    async def pin(keeper: Keeper) -> None:
        listed, notary = (await keeper.current_overview()).keys, keeper.account.notary
        address = options.address

        def record() -> None:
            browsers = (key for key, x in notary.listing.browsers.items() if x == address)
            now = replace(pin_of(address, listed), browsers=frozenset(browsers))
            kept = now if options.is_new else notary.circle.pins.get(address, Pin())
            if typed := options.fingerprint:
                key = with_fingerprint(
                    now.devices | now.browsers, typed, "Check it with its owner."
                )
                kept = kept.with_key(key, is_browser=key in now.browsers)
            notary.pin(address, kept)
            theirs = notary.circle.member(address)
            counted.extend(map(fingerprint, sorted(theirs)))
            counted.extend(
                f"{word(x.label)} (unused)" for x in listed if x.is_live and x.id in kept.unused
            )
            others.extend(map(fingerprint, sorted((now.devices | now.browsers) - theirs)))

        await keeper.between_rounds(record)

    outcomes = await asyncio.gather(*map(pin, keepers), return_exceptions=True)
    return {"counted": counted, "others": others, "troubles": [str(x) for x in outcomes if x]}
