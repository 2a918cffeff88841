"""Where this machine stands in its rooms: what `status` says, and approving other devices."""

import time
from typing import TYPE_CHECKING, Any

from knoot.core import memory_api as api
from knoot.core.text import count, word
from knoot.core.vouches import fingerprint
from knoot.daemon.memory import wording
from knoot.daemon.memory.keeper import PATIENCE_SECONDS, Keeper
from knoot.daemon.memory.library import Library
from knoot.daemon.trust import requests as trust
from knoot.machine.home import Problem
from knoot.memory.transfer import Holdup

if TYPE_CHECKING:
    from knoot.memory.charter import Approval
    from knoot.memory.seat import Seat

Json = dict[str, Any]

# A member that is running admits a machine in much less than this.
ADMISSION_SECONDS = 1.0
OFFLINE = "the relay is not answering", ""


def holdup(keeper: Keeper, repo: str) -> tuple[str, str]:
    """Why nothing is sent for a repository, and the fix. Both are empty if all is well."""
    if not (why := keeper.outlook.holdups.get(repo)):
        return "", ""
    room = _room_of(keeper, repo)
    seat = keeper.account.seats.get(room.id) if room else None
    is_deserted = bool(room and seat and not seat.admitters(room))
    if why == Holdup.WAITING and room and seat and seat.strangers:
        return wording.strangers(room, seat.strangers)
    is_vouched = _is_vouched(keeper, seat)
    return wording.holdup(why, room, keeper.account.device, is_deserted, is_vouched)


def _is_vouched(keeper: Keeper, seat: "Seat | None") -> bool:
    """As far as this machine can tell from outside the group."""
    account = keeper.account
    has_been_in = bool(seat and account.device in seat.charter.approved)
    is_named = any(vouch.key == account.device for vouch in account.notary.circle.vouches)
    return (has_been_in or is_named) and not (seat and seat.state.was_removed)


async def await_admission(library: Library) -> None:
    keeper, deadline = library.keeper, time.monotonic() + ADMISSION_SECONDS
    while keeper.outlook.holdups.get(library.site.replica.repo) == Holdup.WAITING:
        if not await keeper.next_round(deadline - time.monotonic()):
            return


async def report(library: Library) -> Json:
    """For the `memory` line of `knoot status`."""
    keeper, shelf = library.keeper, library.shelf
    if is_current := await keeper.round(PATIENCE_SECONDS):
        await await_admission(library)
    cause, fix = holdup(keeper, shelf.repo) if is_current else ("not up to date", keeper.trouble)
    notes = [count(shelf.count(), "entry")]
    if queued := shelf.count("is_ours"):
        notes.append(f"{queued} queued")
    if forged := shelf.count("is_forged", "unread"):
        cause = cause or f"{forged} rejected as altered or forged"
        fix = fix or "Tell the relay's operator: nothing honest does that."
    if (unread := shelf.count("NOT is_forged", "unread")) and not cause:
        cause = f"{unread} that this machine has no key for"
        fix = "A machine that can read them seals them for this room when its daemon runs."
    if (asking := keeper.outlook.unapproved) and not cause:
        cause, fix = wording.unapproved(asking, keeper.account.address)
    provider = "mls" if keeper.account.pins.is_sealed else "plaintext"
    return {"provider": provider, "notes": notes, "cause": cause, "fix": fix}


def news(keeper: Keeper, repo: str) -> str:
    """What the person has not heard of. Admissions come from the group, not the relay."""
    account, outlook = keeper.account, keeper.outlook
    pins, seats, lines = account.pins, list(account.seats.values()), []
    if not seats:
        return ""
    if any(seat.state.founded > pins.told for seat in seats):
        lines.append(wording.FOUNDED)
    admitted = [x for seat in seats for x in seat.state.admissions if x.at > pins.told]
    if admitted:
        lines.append(wording.admitted(dict.fromkeys(x.device for x in admitted), pins.names))
    if asking := [x for x in outlook.unapproved if x.device.device not in pins.told_of]:
        lines.append("{}. {}".format(*wording.unapproved(asking, keeper.account.address)))
    waiting = {x.device.device for x in outlook.unapproved}
    if outlook.holdups.get(repo) == Holdup.WAITING and (room := _room_of(keeper, repo)):
        waiting.add(account.device)
        if account.device not in pins.told_of and not _is_vouched(keeper, account.seat(room.id)):
            lines.append("This machine is {}. {}".format(*holdup(keeper, repo)))
    if lines:
        pins.told = max([pins.told, *(x.at for x in admitted), *(x.state.founded for x in seats)])
        pins.told_of = waiting
        account.save_pins()
    return f"knoot: {' '.join(lines)}" if lines else ""


async def devices(keeper: Keeper, repo: str, name: str) -> list[Json]:
    room = await _room(keeper, repo, name)
    return await keeper.between_rounds(lambda: _devices(keeper, room))


async def approve(keeper: Keeper, repo: str, name: str, typed: str) -> Json:
    """A machine that waits to get in can approve only those who are in."""
    room, account = await _room(keeper, repo, name), keeper.account
    listed = {x.device: x for x in room.devices}
    strangers = account.seat(room.id).strangers
    key = trust.with_fingerprint([*listed, *strangers], typed, "See `knoot room devices`.")
    kind = trust.kind_of(keeper, key)

    def record() -> None:
        is_inside = key in (*room.members, *strangers)
        seat = account.seat(room.id) if is_inside else _member_seat(keeper, room)
        seat.charter.approve(key, listed[key].key_id if key in listed else "")
        seat.save()
        account.pins.vouched.add(key)
        account.save_pins()

    await keeper.between_rounds(record)
    await trust.vouch_for(keeper, key, kind)
    email = account.pins.names.get(key, "")
    return {"room": room.name, "email": email, "fingerprint": fingerprint(key), "kind": kind}


async def approval(keeper: Keeper, repo: str, name: str, setting: "Approval | None") -> Json:
    room = await _room(keeper, repo, name)

    def change() -> str:
        seat = _member_seat(keeper, room)
        if setting:
            seat.charter.set_approval(setting, time.time_ns() // 10**6)
            seat.save()
        return seat.charter.approval

    now = await keeper.between_rounds(change)
    await keeper.round(PATIENCE_SECONDS)
    return {"room": room.name, "approval": now}


def _devices(keeper: Keeper, room: api.Room) -> list[Json]:
    """Members as the group's own tree has them, whatever the relay lists."""
    account, seat = keeper.account, keeper.account.seat(room.id)
    members = seat.state.membership.devices if seat.state.membership else []
    listed = {x.device: x for x in room.devices if x.standing == "entitled"}

    def state(device: str) -> str:
        if device in members:
            return "member"
        if not members and device in room.members:
            return "member, by the relay's word"
        if not members and device == account.device:
            return "waiting" if _is_vouched(keeper, seat) else "awaits approval"
        return (
            "waiting" if seat.footing().admits(seat.charter, listed[device]) else "awaits approval"
        )

    return [
        {
            "fingerprint": fingerprint(device),
            "email": account.pins.names.get(device) or seat.charter.names.get(device, ""),
            "label": listed[device].label if device in listed else "",
            "state": state(device),
            "this_machine": device == account.device,
        }
        for device in dict.fromkeys([*members, *listed])
    ]


def _member_seat(keeper: Keeper, room: api.Room) -> "Seat":
    if (seat := keeper.account.seat(room.id)).state.membership is None:
        raise Problem(
            f"This machine is still waiting to be admitted to {word(room.name)}. "
            "Run that on a machine that is a member."
        )
    return seat


async def _room(keeper: Keeper, repo: str, name: str) -> api.Room:
    overview = await keeper.current_overview()
    if overview.provider != "mls":
        raise Problem(
            "This relay does not seal memory, so its rooms have no devices. Its operator can set "
            "KNOOT_KEY_PROVIDER=mls."
        )
    wanted = name.strip().lower()
    rooms = {room.name: room for room in overview.rooms}
    if room := rooms.get(wanted) if wanted else _room_of(keeper, repo) or rooms.get("general"):
        return room
    raise Problem("You are in no such room. `knoot room ls` lists yours.")


def _room_of(keeper: Keeper, repo: str) -> api.Room | None:
    overview = keeper.outlook.overview
    ids = {x.room for x in overview.repos if x.repo == repo} if overview else set()
    return next((room for room in overview.rooms if room.id in ids), None) if overview else None
