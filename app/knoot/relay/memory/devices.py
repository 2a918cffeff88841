"""The machines that hold keys, and which of them may be in a room's group."""

from datetime import timedelta

from sqlmodel import Session, col, select

from knoot.core import memory_api as api
from knoot.relay.errors import Denied
from knoot.relay.memory.fields import must_be_ids
from knoot.relay.tables import DeviceKey, DeviceRow, GroupRequest, Member, Room, now
from knoot.relay.teams import rooms
from knoot.relay.teams.caller import OPERATOR, Caller

RETIRED_AFTER = timedelta(days=90)


def register(db: Session, caller: Caller, given: api.Registration) -> None:
    """A machine that comes with a new public key has lost its old one."""
    must_be_ids(given.device, given.machine)
    row = db.get(DeviceRow, (caller.team_id, given.device))
    if row and row.key_id != caller.key_id:
        raise Denied(409, "That device was registered with another key. Use that key.")
    same_machine = select(DeviceRow).filter_by(
        team_id=caller.team_id, key_id=caller.key_id, machine=given.machine
    )
    for earlier in db.exec(same_machine):
        earlier.seen = None
    row = row or DeviceRow(
        team_id=caller.team_id, device=given.device, key_id=caller.key_id, email=caller.email
    )
    row.machine, row.seen = given.machine, now()
    db.add(row)


def own(db: Session, caller: Caller, device: str) -> DeviceRow:
    must_be_ids(device)
    row = db.get(DeviceRow, (caller.team_id, device))
    if row is None or row.key_id != caller.key_id:
        raise Denied(409, "That device is not registered with your key. Register it first.")
    return row


def names(db: Session, team_id: str) -> dict[str, str]:
    return dict(db.exec(select(DeviceRow.device, DeviceRow.email).filter_by(team_id=team_id)).all())


def of_room(db: Session, room: Room, members: list[str]) -> list[api.Device]:
    """Those that are in its group, or may be."""
    people = {member.id for member in rooms.people_in(db, room)}
    labels, admitted = {}, {OPERATOR}
    held = select(DeviceKey.id, DeviceKey.label, DeviceKey.revoked, Member.id).join(Member)
    for key_id, label, revoked, holder in db.exec(held.where(Member.team_id == room.team_id)):
        labels[key_id] = label
        if not revoked and holder in people:
            admitted.add(key_id)
    requests = {x.device: x for x in db.exec(select(GroupRequest).filter_by(room_id=room.id))}
    found = []
    is_relevant = col(DeviceRow.key_id).in_(admitted) | col(DeviceRow.device).in_(members)
    for row in db.exec(select(DeviceRow).filter_by(team_id=room.team_id).where(is_relevant)):
        status: api.DeviceStatus = "entitled"
        if row.key_id not in admitted:
            status = "barred"
        elif row.seen is None or now() - row.seen > RETIRED_AFTER:
            status = "retired"
        if status == "entitled" or row.device in members:
            label = labels.get(row.key_id, "")
            device = api.Device(row.device, row.email, row.key_id, label, status)
            if request := requests.get(row.device):
                device.package, device.welcomed = request.package, request.welcomed
            found.append(device)
    return found
