"""The machines that can read a room's sealed memory, and how new ones get in."""

import time
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.api import trust as api
from knoot.core.memory_api import Room
from knoot.core.text import word
from knoot.core.vouches import fingerprint
from knoot.daemon.handlers import trust
from knoot.daemon.handlers.call import Call
from knoot.daemon.memory import membership
from knoot.daemon.memory.candidates import kind_of
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncer, Syncers
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.memory.group import Group


class RoomHandlers(Struct):
    syncers: Syncers

    async def devices(self, request: api.ListDevices, call: Call) -> api.Devices:
        syncer, room = await self._find(request.room, call)
        return api.Devices(await syncer.between_rounds(lambda: _devices(syncer, room)))

    async def approve(self, request: api.ApproveDevice, call: Call) -> api.Admitted:
        """A machine that waits to get in can approve only those who are in."""
        syncer, room = await self._find(request.room, call)
        account, listed = syncer.account, {x.device: x for x in room.devices}
        strangers, hint = account.group(room.id).strangers, "See `knoot room devices`."
        key = trust.with_fingerprint([*listed, *strangers], request.fingerprint, hint)
        kind = kind_of(syncer, key)

        def record() -> None:
            is_inside = key in (*room.members, *strangers)
            group = account.group(room.id) if is_inside else _joined_group(syncer, room)
            group.charter.approve(key, listed[key].key_id if key in listed else "")
            group.save()
            account.pins.vouched.add(key)
            account.save_pins()

        await syncer.between_rounds(record)
        await trust.vouch_for(syncer, key, kind)
        return api.Admitted(room.name, account.pins.names.get(key, ""), fingerprint(key), kind)

    async def approval(
        self, request: api.GetApproval | api.SetApproval, call: Call
    ) -> api.RoomApproval:
        syncer, room = await self._find(request.room, call)

        def settle() -> api.Approval:
            group = _joined_group(syncer, room)
            if isinstance(request, api.SetApproval):
                group.charter.set_approval(request.approval, time.time_ns() // 10**6)
                group.save()
            return group.charter.approval

        approval = await syncer.between_rounds(settle)
        await syncer.round(PATIENCE_SECONDS)
        return api.RoomApproval(room.name, approval)

    async def _find(self, wanted: api.Room, call: Call) -> tuple[Syncer, Room]:
        syncer = trust.syncer_of(self.syncers, wanted.team, call)
        overview = await syncer.current_overview()
        if overview.provider != "mls":
            raise Problem(
                "This relay does not seal memory, so its rooms have no devices",
                "Its operator can set KNOOT_KEY_PROVIDER=mls.",
            )
        name, rooms = wanted.name.strip().lower(), {room.name: room for room in overview.rooms}
        usual = membership.room_of(syncer, wanted.repo) or rooms.get("general")
        if room := rooms.get(name) if name else usual:
            return syncer, room
        raise Problem("You are not in a room with that name", "`knoot room ls` lists yours.")


def _devices(syncer: Syncer, room: Room) -> list[api.Device]:
    """Members as the group's own tree has them, whatever the relay lists."""
    account, group = syncer.account, syncer.account.group(room.id)
    members = group.state.membership.devices if group.state.membership else []
    listed = {x.device: x for x in room.devices if x.standing == "entitled"}

    def state(device: str) -> api.DeviceState:
        if device in members:
            return "member"
        if not members and device in room.members:
            return "member, by the relay's word"
        if not members and device == account.device:
            is_let_in = membership.is_vouched(syncer, group)
        else:
            is_let_in = group.admission().admits(group.charter, listed[device])
        return "waiting" if is_let_in else "awaits approval"

    return [
        api.Device(
            fingerprint=fingerprint(device),
            email=account.pins.names.get(device) or group.charter.names.get(device, ""),
            label=listed[device].label if device in listed else "",
            state=state(device),
            this_machine=device == account.device,
        )
        for device in dict.fromkeys([*members, *listed])
    ]


def _joined_group(syncer: Syncer, room: Room) -> "Group":
    if (group := syncer.account.group(room.id)).state.membership is None:
        raise Problem(
            f"This machine is still waiting to be admitted to {word(room.name)}",
            "Run that on a machine that is a member.",
        )
    return group
