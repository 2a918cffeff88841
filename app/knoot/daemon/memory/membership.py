"""Where this machine stands in its rooms: what `status` says, and approving other devices."""

import time
from typing import TYPE_CHECKING, Any

from knoot.core import memory_api as api
from knoot.core.text import count, word
from knoot.core.vouches import fingerprint
from knoot.daemon.handlers import trust
from knoot.daemon.memory import wording
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncer
from knoot.machine.home import Problem
from knoot.memory.transfer import Blocker

if TYPE_CHECKING:
    from knoot.memory.charter import Approval
    from knoot.memory.group import Group

Json = dict[str, Any]

# A member that is running admits a machine in much less than this.
ADMISSION_SECONDS = 1.0
OFFLINE = "the relay is not answering", ""


def blocker(syncer: Syncer, repo: str) -> tuple[str, str]:
    """Why nothing is sent for a repository, and the fix. Both are empty if all is well."""
    if not (why := syncer.status.blockers.get(repo)):
        return "", ""
    room = _room_of(syncer, repo)
    group = syncer.account.groups.get(room.id) if room else None
    is_deserted = bool(room and group and not group.admitters(room))
    if why == Blocker.WAITING and room and group and group.strangers:
        return wording.strangers(room, group.strangers)
    is_vouched = _is_vouched(syncer, group)
    return wording.blocker(why, room, syncer.account.device, is_deserted, is_vouched)


def _is_vouched(syncer: Syncer, group: "Group | None") -> bool:
    """As far as this machine can tell from outside the group."""
    account = syncer.account
    has_been_in = bool(group and account.device in group.charter.approved)
    is_named = any(vouch.key == account.device for vouch in account.vouching.circle.vouches)
    return (has_been_in or is_named) and not (group and group.state.was_removed)


async def await_admission(memory: RepoMemory) -> None:
    syncer, deadline = memory.syncer, time.monotonic() + ADMISSION_SECONDS
    while syncer.status.blockers.get(memory.site.replica.repo) == Blocker.WAITING:
        if not await syncer.next_round(deadline - time.monotonic()):
            return


async def report(memory: RepoMemory) -> Json:
    """For the `memory` line of `knoot status`."""
    syncer, store = memory.syncer, memory.store
    if is_current := await syncer.round(PATIENCE_SECONDS):
        await await_admission(memory)
    cause, fix = blocker(syncer, store.repo) if is_current else ("not up to date", syncer.trouble)
    notes = [count(store.count(), "entry")]
    if queued := store.count("is_ours"):
        notes.append(f"{queued} queued")
    if forged := store.count("is_forged", "unread"):
        cause = cause or f"{forged} rejected as altered or forged"
        fix = fix or "Tell the relay's operator: nothing honest does that."
    if (unread := store.count("NOT is_forged", "unread")) and not cause:
        cause = f"{unread} that this machine has no key for"
        fix = "A machine that can read them seals them for this room when its daemon runs."
    if (asking := syncer.status.unapproved) and not cause:
        cause, fix = wording.unapproved(asking, syncer.account.address)
    provider = "mls" if syncer.account.pins.is_sealed else "plaintext"
    return {"provider": provider, "notes": notes, "cause": cause, "fix": fix}


def news(syncer: Syncer, repo: str) -> str:
    """What the person has not heard of. Admissions come from the group, not the relay."""
    account, status = syncer.account, syncer.status
    pins, groups, lines = account.pins, list(account.groups.values()), []
    if not groups:
        return ""
    if any(group.state.founded > pins.told for group in groups):
        lines.append(wording.FOUNDED)
    admitted = [x for group in groups for x in group.state.admissions if x.at > pins.told]
    if admitted:
        lines.append(wording.admitted(dict.fromkeys(x.device for x in admitted), pins.names))
    if asking := [x for x in status.unapproved if x.device.device not in pins.told_of]:
        lines.append("{}. {}".format(*wording.unapproved(asking, syncer.account.address)))
    waiting = {x.device.device for x in status.unapproved}
    if status.blockers.get(repo) == Blocker.WAITING and (room := _room_of(syncer, repo)):
        waiting.add(account.device)
        if account.device not in pins.told_of and not _is_vouched(syncer, account.group(room.id)):
            lines.append("This machine is {}. {}".format(*blocker(syncer, repo)))
    if lines:
        pins.told = max([pins.told, *(x.at for x in admitted), *(x.state.founded for x in groups)])
        pins.told_of = waiting
        account.save_pins()
    return f"knoot: {' '.join(lines)}" if lines else ""


async def devices(syncer: Syncer, repo: str, name: str) -> list[Json]:
    room = await _room(syncer, repo, name)
    return await syncer.between_rounds(lambda: _devices(syncer, room))


async def approve(syncer: Syncer, repo: str, name: str, typed: str) -> Json:
    """A machine that waits to get in can approve only those who are in."""
    room, account = await _room(syncer, repo, name), syncer.account
    listed = {x.device: x for x in room.devices}
    strangers = account.group(room.id).strangers
    key = trust.with_fingerprint([*listed, *strangers], typed, "See `knoot room devices`.")
    kind = trust.kind_of(syncer, key)

    def record() -> None:
        is_inside = key in (*room.members, *strangers)
        group = account.group(room.id) if is_inside else _joined_group(syncer, room)
        group.charter.approve(key, listed[key].key_id if key in listed else "")
        group.save()
        account.pins.vouched.add(key)
        account.save_pins()

    await syncer.between_rounds(record)
    await trust.vouch_for(syncer, key, kind)
    email = account.pins.names.get(key, "")
    return {"room": room.name, "email": email, "fingerprint": fingerprint(key), "kind": kind}


async def approval(syncer: Syncer, repo: str, name: str, setting: "Approval | None") -> Json:
    room = await _room(syncer, repo, name)

    def change() -> str:
        group = _joined_group(syncer, room)
        if setting:
            group.charter.set_approval(setting, time.time_ns() // 10**6)
            group.save()
        return group.charter.approval

    now = await syncer.between_rounds(change)
    await syncer.round(PATIENCE_SECONDS)
    return {"room": room.name, "approval": now}


def _devices(syncer: Syncer, room: api.Room) -> list[Json]:
    """Members as the group's own tree has them, whatever the relay lists."""
    account, group = syncer.account, syncer.account.group(room.id)
    members = group.state.membership.devices if group.state.membership else []
    listed = {x.device: x for x in room.devices if x.standing == "entitled"}

    def state(device: str) -> str:
        if device in members:
            return "member"
        if not members and device in room.members:
            return "member, by the relay's word"
        if not members and device == account.device:
            return "waiting" if _is_vouched(syncer, group) else "awaits approval"
        return (
            "waiting"
            if group.admission().admits(group.charter, listed[device])
            else "awaits approval"
        )

    return [
        {
            "fingerprint": fingerprint(device),
            "email": account.pins.names.get(device) or group.charter.names.get(device, ""),
            "label": listed[device].label if device in listed else "",
            "state": state(device),
            "this_machine": device == account.device,
        }
        for device in dict.fromkeys([*members, *listed])
    ]


def _joined_group(syncer: Syncer, room: api.Room) -> "Group":
    if (group := syncer.account.group(room.id)).state.membership is None:
        raise Problem(
            f"This machine is still waiting to be admitted to {word(room.name)}. "
            "Run that on a machine that is a member."
        )
    return group


async def _room(syncer: Syncer, repo: str, name: str) -> api.Room:
    overview = await syncer.current_overview()
    if overview.provider != "mls":
        raise Problem(
            "This relay does not seal memory, so its rooms have no devices. Its operator can set "
            "KNOOT_KEY_PROVIDER=mls."
        )
    wanted = name.strip().lower()
    rooms = {room.name: room for room in overview.rooms}
    if room := rooms.get(wanted) if wanted else _room_of(syncer, repo) or rooms.get("general"):
        return room
    raise Problem("You are in no such room. `knoot room ls` lists yours.")


def _room_of(syncer: Syncer, repo: str) -> api.Room | None:
    overview = syncer.status.overview
    ids = {x.room for x in overview.repos if x.repo == repo} if overview else set()
    return next((room for room in overview.rooms if room.id in ids), None) if overview else None
