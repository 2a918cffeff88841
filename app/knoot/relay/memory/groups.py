"""Each room's handshakes, in order: one commit for each epoch. They are opaque here."""

import msgspec
from sqlmodel import Session, col, delete, select

from knoot.core import memory_api as api
from knoot.core.text import count, quote
from knoot.core.vouches import fingerprint
from knoot.relay import bodies
from knoot.relay.errors import Denied
from knoot.relay.memory import devices
from knoot.relay.memory.fields import decoded, must_be_ids
from knoot.relay.tables import CommitRow, EntryRow, Group, GroupRequest, Room
from knoot.relay.teams import audit, rooms
from knoot.relay.teams.caller import Caller

COMMITS_IN_A_PAGE = 100
MAX_PACKAGE_BYTES = 4_096
MAX_GENERATION = 2**31


def entered(db: Session, caller: Caller, room_id: str) -> Room:
    for room in rooms.entered_by(db, caller):
        if room.id == room_id:
            return room
    raise Denied(404, "You are not in a room with that name. `knoot room ls` lists yours.")


def view(db: Session, room: Room) -> api.Room:
    group = db.get(Group, room.id) or Group(room_id=room.id)
    members = group.members.split()
    return api.Room(
        *(room.id, room.name, group.name, group.generation, group.epoch, group.mark, group.key),
        members=members,
        devices=devices.of_room(db, room, members),
        has_entries=bool(db.exec(select(EntryRow.id).filter_by(room=room.id).limit(1)).all()),
    )


def commits(db: Session, caller: Caller, room_id: str, after: int) -> list[api.Commit]:
    """Those that were made at epoch `after` and later."""
    epoch = col(CommitRow.epoch)
    query = select(CommitRow.body).filter_by(room_id=entered(db, caller, room_id).id)
    page = db.exec(query.where(epoch > after).order_by(epoch).limit(COMMITS_IN_A_PAGE))
    return [msgspec.json.decode(body, type=api.Commit) for body in page]


def ask(db: Session, caller: Caller, room_id: str, asking: api.Asking) -> None:
    room, device = entered(db, caller, room_id), devices.own(db, caller, asking.device)
    if len(decoded(asking.package)) > MAX_PACKAGE_BYTES:
        raise Denied(413, "That is too big for a key package. Upgrade knoot on this machine.")
    db.merge(GroupRequest(room_id=room.id, device=device.device, package=asking.package))


def commit(db: Session, caller: Caller, room_id: str, given: api.Commit) -> api.Device | None:
    """Returns the device that it admits, if it is new and admits one."""
    room = entered(db, caller, room_id)
    _check(given)
    if db.exec(select(CommitRow.epoch).filter_by(room_id=room.id, mark=given.mark)).first():
        return None  # its sender did not hear the answer
    group = db.get(Group, room.id) or Group(room_id=room.id)
    if (given.after_group, given.after_epoch) != (group.name, group.epoch):
        raise Denied(409, "Another commit took that epoch. Catch up, and try again.")
    known = {device.device: device for device in devices.of_room(db, room, group.members.split())}
    own = {device.device for device in known.values() if device.key_id == caller.key_id}
    if not given.handshake:
        _found(db, group, given)
    elif not own & set(group.members.split()):
        raise Denied(409, "Only a member of the group can commit. Ask to be admitted first.")
    if admitted := given.admits and known.get(given.admits):
        if not admitted.is_asking or admitted.package != given.package:
            raise Denied(409, "That device no longer asks with that key package. Catch up.")
        db.get_one(GroupRequest, (room.id, given.admits)).welcomed = group.epoch + 1
        detail = f"admitted {fingerprint(given.admits)} of {admitted.email} to {quote(room.name)}"
        audit.record(db, caller, "device.admit", detail)
    elif given.admits:
        raise Denied(409, "That device may not be in this room. Catch up, and try again.")
    for gone in set(group.members.split()) - set(given.members):
        used = delete(GroupRequest).filter_by(room_id=room.id, device=gone)
        db.exec(used.where(col(GroupRequest.welcomed) > 0))
    group.epoch, group.mark, group.key = group.epoch + 1, given.mark, given.key
    group.members = " ".join(given.members)
    db.add(group)
    body = msgspec.json.encode(given)
    db.add(CommitRow(room_id=room.id, epoch=group.epoch, mark=given.mark, body=body))
    return admitted or None


def key_for_writing(db: Session, room: Room) -> str:
    """Empty while the group still has a machine that has lost the right to be in it."""
    current = view(db, room)
    entitled = {device.device for device in current.devices if device.standing == "entitled"}
    return current.key if entitled.issuperset(current.members) else ""


def reset(db: Session, caller: Caller, name: str, confirmation: str) -> int:
    """Returns how many entries were erased."""
    room = rooms.get(db, caller, name)
    caller.must_manage("start a room's memory afresh", "owner")
    sealed = db.exec(select(EntryRow).filter_by(room=room.id)).all()
    listed = sum(row.is_listed for row in sealed)
    if confirmation.strip().lower() != room.name:
        raise Denied(
            409,
            f"Nothing was changed. This erases what is sealed for {quote(room.name)}: "
            f"{count(listed, 'memory entry')}, history included. Only a machine "
            "that has a copy can bring one back. If any machine of the room still works, run its "
            f"daemon instead. To go on, add `--confirm {room.name}`.",
        )
    bodies.erase(db, sealed)
    if group := db.get(Group, room.id):
        _clear(db, group)
        group.generation += 1
    audit.record(db, caller, "room.reset", f"started the memory of {quote(room.name)} afresh")
    return listed


def _found(db: Session, group: Group, given: api.Commit) -> None:
    if not group.generation < given.generation < MAX_GENERATION or not given.group:
        raise Denied(409, "A newer group has been founded. Catch up, and ask to be admitted.")
    _clear(db, group)
    group.name, group.generation = given.group, given.generation


def _clear(db: Session, group: Group) -> None:
    for table in (CommitRow, GroupRequest):
        db.exec(delete(table).filter_by(room_id=group.room_id))
    group.name = group.mark = group.key = group.members = ""
    group.epoch = 0


def _check(given: api.Commit) -> None:
    must_be_ids(given.mark, given.after_group, given.group, given.key, given.admits, *given.members)
    for text in (given.handshake, given.charter, given.welcome, given.package):
        decoded(text)
    if not 0 <= given.generation < MAX_GENERATION:
        raise Denied(400, "`generation` is out of range. Upgrade knoot on this machine.")
