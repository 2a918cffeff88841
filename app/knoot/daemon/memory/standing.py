"""Where this machine stands in its rooms: what `status` says, and approving other devices."""

import re
import time
from typing import TYPE_CHECKING, Any

from knoot.core import memory_api as api
from knoot.core.text import count, listing, word
from knoot.daemon.memory import wording
from knoot.daemon.memory.keeper import Keeper
from knoot.daemon.memory.library import Library
from knoot.machine.home import Problem
from knoot.memory.transfer import Holdup

if TYPE_CHECKING:
    from knoot.memory.seat import Seat

Json = dict[str, Any]

PATIENCE_SECONDS = 3.0
# A member that is running admits a machine in much less than this.
ADMISSION_SECONDS = 1.0
MIN_FINGERPRINT_DIGITS = 16
OFFLINE = "the relay is not answering", ""


def holdup(library: Library) -> tuple[str, str]:
    """Why nothing is sent for a repository, and the fix. Both are empty if all is well."""
    keeper, repo = library.keeper, library.site.replica.repo
    if not (why := keeper.outlook.holdups.get(repo)):
        return "", ""
    room = _room_of(keeper, repo)
    seat = keeper.account.seats.get(room.id) if room else None
    is_deserted = bool(room and seat and not seat.admitters(room))
    return wording.holdup(why, room, is_deserted, keeper.account.device)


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
    cause, fix = holdup(library) if is_current else ("not up to date", keeper.trouble)
    notes = [count(shelf.count(), "entry")]
    if queued := shelf.count("is_ours"):
        notes.append(f"{queued} queued")
    if forged := shelf.count("is_forged", "unread"):
        cause = cause or f"{forged} rejected as altered or forged"
        fix = fix or "Tell the relay's operator: nothing honest does that."
    if (unread := shelf.count("NOT is_forged", "unread")) and not cause:
        cause = f"{unread} that this machine has no key for"
        fix = "A machine that can read them seals them for this room when its daemon runs."
    if (room := _room_of(keeper, shelf.repo)) and not cause:
        devices = await keeper.between_rounds(lambda: _devices(keeper, room))
        if asking := [x["email"] for x in devices if x["state"] == "awaits approval"]:
            cause = f"{listing([*map(word, asking)], 3)} awaits approval"
            fix = "Compare fingerprints with `knoot room devices`, then run `knoot room approve`."
    provider = "mls" if keeper.account.pins.is_sealed else "plaintext"
    return {"provider": provider, "notes": notes, "cause": cause, "fix": fix}


def news(keeper: Keeper) -> str:
    """Admissions that the person has not heard of. They come from the group, not the relay."""
    pins = keeper.account.pins
    admissions = [
        admission
        for seat in list(keeper.account.seats.values())
        for admission in seat.state.admissions
        if admission.at > pins.told
    ]
    if not admissions:
        return ""
    pins.told = max(admission.at for admission in admissions)
    keeper.account.save_pins()
    devices = dict.fromkeys(admission.device for admission in admissions)
    named = [f"{word(pins.names.get(x, 'someone'), 60)} ({api.fingerprint(x)})" for x in devices]
    return (
        f"knoot: a machine of {listing(named, 3)} can now read your team's memory. "
        "`knoot room devices` lists them all."
    )


async def devices(keeper: Keeper, repo: str, name: str) -> list[Json]:
    room = await _room(keeper, repo, name)
    return await keeper.between_rounds(lambda: _devices(keeper, room))


async def approve(keeper: Keeper, repo: str, name: str, typed: str) -> Json:
    room, digits = await _room(keeper, repo, name), re.sub(r"[\s:-]", "", typed.lower())
    if len(digits) < MIN_FINGERPRINT_DIGITS:
        raise Problem("That is too short to tell a device by. Give its whole fingerprint.")
    fitting = [
        x for x in room.devices if api.fingerprint(x.device).replace("-", "").startswith(digits)
    ]
    if not fitting:
        raise Problem(
            f"No device of {word(room.name)} has that fingerprint. See `knoot room devices`."
        )

    def record() -> None:
        seat = _member_seat(keeper, room)
        seat.charter.approve(fitting[0].device, fitting[0].key_id)
        seat.save()
        keeper.account.pins.vouched.add(fitting[0].device)
        keeper.account.save_pins()

    await keeper.between_rounds(record)
    await keeper.round(PATIENCE_SECONDS)
    return {
        "room": room.name,
        "email": fitting[0].email,
        "fingerprint": api.fingerprint(fitting[0].device),
    }


async def approval(keeper: Keeper, repo: str, name: str, is_required: bool | None) -> Json:
    room = await _room(keeper, repo, name)

    def change() -> bool:
        seat = _member_seat(keeper, room)
        if is_required is not None and seat.state.membership:
            members = seat.state.membership.devices
            seat.charter.require_approval(is_required, members, time.time_ns() // 10**6)
            seat.save()
        return bool(seat.charter.needs_approval)

    is_now_required = await keeper.between_rounds(change)
    await keeper.round(PATIENCE_SECONDS)
    return {"room": room.name, "required": is_now_required}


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
        return (
            "waiting"
            if seat.charter.is_trusted(device, listed[device].key_id)
            else "awaits approval"
        )

    return [
        {
            "fingerprint": api.fingerprint(device),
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
    if not await keeper.round(PATIENCE_SECONDS) or keeper.outlook.overview is None:
        raise Problem(keeper.trouble or "The relay is not answering. See `knoot status`.")
    if keeper.outlook.overview.provider != "mls":
        raise Problem(
            "This relay does not seal memory, so its rooms have no devices. Its operator can set "
            "KNOOT_KEY_PROVIDER=mls."
        )
    wanted = name.strip().lower()
    rooms = {room.name: room for room in keeper.outlook.overview.rooms}
    if room := rooms.get(wanted) if wanted else _room_of(keeper, repo) or rooms.get("general"):
        return room
    raise Problem("You are in no such room. `knoot room ls` lists yours.")


def _room_of(keeper: Keeper, repo: str) -> api.Room | None:
    overview = keeper.outlook.overview
    ids = {x.room for x in overview.repos if x.repo == repo} if overview else set()
    return next((room for room in overview.rooms if room.id in ids), None) if overview else None
