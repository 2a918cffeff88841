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
from knoot.daemon.handlers.callers import Origin
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncer, Syncers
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


async def answer(syncers: Syncers, request: Request) -> object:
    options = msgspec.json.decode(request.body, type=Options)
    if "KNOOT_BOT" in request.variables:
        raise Problem("A bot vouches for nobody. Its owner does that, in a terminal.")
    if options.action == "pin":
        return await _pin(syncers.tend(), options)
    relay = RelayAddress.parse(options.relay)
    syncer = syncers.of(keys.choose(relay, options.team, keys.load(), request.variables))
    account = syncer.account
    account.is_signing = True
    overview = await syncer.current_overview()
    match options.action:
        case "code":
            kind = options.vouch_as

            def issue() -> Json:
                rolls = account.rolls() if kind != "browser" else ()
                voucher = account.vouching.issue(kind, options.key_id, rolls)
                return _standing(syncer, overview) | {"voucher": str(voucher)}

            return await syncer.between_rounds(issue)
        case "standing":
            return await syncer.between_rounds(lambda: _standing(syncer, overview))
        case "unvouched":
            found = await syncer.between_rounds(lambda: _unvouched(syncer, overview))
            return list(found.values())
    check_is_person(request, options.origin)
    found = await syncer.between_rounds(lambda: _candidates(syncer, overview))
    key = with_fingerprint(found, options.fingerprint, "`knoot approve` lists those that wait.")
    await vouch_for(syncer, key, found[key]["kind"])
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


async def vouch_for(syncer: Syncer, key: str, kind: Kind) -> None:
    if key == syncer.account.device:
        raise Problem("That is this machine, which is still waiting. Run that on another.")
    await syncer.between_rounds(lambda: syncer.account.vouching.approve(key, kind))
    await syncer.round(PATIENCE_SECONDS)


def kind_of(syncer: Syncer, device: str) -> Kind:
    account = syncer.account
    return "own" if account.pins.names.get(device) == account.address else "member"


def _standing(syncer: Syncer, overview: api.Overview) -> Json:
    account = syncer.account
    groups = [account.group(room.id) for room in overview.rooms]
    return {
        "code": account.vouching.outcome,
        "fingerprint": fingerprint(account.device),
        "is_sealed": overview.provider == "mls",
        "is_member": any(group.state.membership for group in groups),
        "is_founder": any(group.state.founded for group in groups),
    }


def _candidates(syncer: Syncer, overview: api.Overview) -> dict[str, Json]:
    def view(key: str, kind: Kind, email: str, label: str) -> Json:
        return {"fingerprint": fingerprint(key), "kind": kind, "email": email, "label": label}

    names, browsers = syncer.account.pins.names, syncer.account.vouching.listing.browsers
    own = (key for key, email in browsers.items() if email == overview.email)
    return {key: view(key, "browser", overview.email, "browser") for key in own} | {
        device: view(device, kind_of(syncer, device), names.get(device, key.email), key.label)
        for key in overview.keys
        for device in key.devices * key.is_live
    }


def _unvouched(syncer: Syncer, overview: api.Overview) -> dict[str, Json]:
    """The person's own, and others' that sealed memory or this machine's bots are waiting on."""
    account = syncer.account
    own = account.vouching.circle.person([account.device])
    waiting = {x.device.device for x in syncer.status.unapproved if x.needs_only_a_vouch}
    waiting = waiting.union(*(group.strangers for group in account.groups.values()))
    if overview.provider != "mls" and config.load():
        waiting |= account.pins.names.keys() - account.vouching.acquaintances
    return {
        key: view
        for key, view in _candidates(syncer, overview).items()
        if key in waiting or (view["kind"] != "member" and key not in own)
    }


async def _pin(syncers: list[Syncer], options: Options) -> Json:
    """On all of this machine's teams. The answer says which of a member's keys count."""
    counted: list[str] = []
    others: list[str] = []

    async def pin(syncer: Syncer) -> None:
        listed, vouching = (await syncer.current_overview()).keys, syncer.account.vouching
        address = options.address

        def record() -> None:
            browsers = (key for key, x in vouching.listing.browsers.items() if x == address)
            now = replace(pin_of(address, listed), browsers=frozenset(browsers))
            kept = now if options.is_new else vouching.circle.pins.get(address, Pin())
            if typed := options.fingerprint:
                key = with_fingerprint(
                    now.devices | now.browsers, typed, "Check it with its owner."
                )
                kept = kept.with_key(key, is_browser=key in now.browsers)
            vouching.pin(address, kept)
            theirs = vouching.circle.member(address)
            counted.extend(map(fingerprint, sorted(theirs)))
            counted.extend(
                f"{word(x.label)} (unused)" for x in listed if x.is_live and x.id in kept.unused
            )
            others.extend(map(fingerprint, sorted((now.devices | now.browsers) - theirs)))

        await syncer.between_rounds(record)

    outcomes = await asyncio.gather(*map(pin, syncers), return_exceptions=True)
    return {"counted": counted, "others": others, "troubles": [str(x) for x in outcomes if x]}
