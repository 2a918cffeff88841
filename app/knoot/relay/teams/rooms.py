"""Rooms: access groups over repositories. Whoever is outside one cannot see what is in it."""

from collections.abc import Sequence

from sqlmodel import Session, col, delete, select, update

from knoot.core.text import quote, word
from knoot.relay.errors import Denied
from knoot.relay.tables import DeletedRepo, Member, Room, RoomMember, StreamRow
from knoot.relay.teams import audit, roster
from knoot.relay.teams.caller import Caller, note_narrowed
from knoot.relay.teams.outcomes import TASKS_ARE_PARKED, Outcome, Question, unchanged
from knoot.relay.teams.tokens import new_id

GENERAL = "general"


def of_team(db: Session, team_id: str) -> list[Room]:
    rooms = db.exec(select(Room).filter_by(team_id=team_id))
    return sorted(rooms, key=lambda room: (room.name != GENERAL, room.name))


def entered_by(db: Session, caller: Caller) -> list[Room]:
    """A role opens no room: an admin has to admit themselves, which is on the record."""
    rooms = of_team(db, caller.team_id)
    if caller.member_id is None:
        return rooms
    entered = set(db.exec(select(RoomMember.room_id).filter_by(member_id=caller.member_id)))
    return [room for room in rooms if room.name == GENERAL or room.id in entered]


def known_to(db: Session, caller: Caller) -> list[Room]:
    return of_team(db, caller.team_id) if caller.is_admin else entered_by(db, caller)


def people_in(db: Session, room: Room) -> Sequence[Member]:
    admitted = set(db.exec(select(RoomMember.member_id).filter_by(room_id=room.id)))
    everyone = roster.everyone(db, room.team_id)
    return [member for member in everyone if room.name == GENERAL or member.id in admitted]


def get(db: Session, caller: Caller, name: str) -> Room:
    for room in known_to(db, caller):
        if room.name == name.strip().lower():
            return room
    raise Denied(404, "Your team has no such room. `knoot room ls` lists them.")


def create(db: Session, caller: Caller, name: str) -> Outcome:
    """Whoever makes a room is in it."""
    caller.must_manage("make rooms")
    if any(room.name == name for room in of_team(db, caller.team_id)):
        raise Denied(409, f"There is a room called {quote(name)} already. Choose another name.")
    db.add(room := Room(id=new_id("room"), team_id=caller.team_id, name=name))
    db.flush()
    if caller.member_id:
        db.add(RoomMember(room_id=room.id, member_id=caller.member_id))
    audit.record(db, caller, "room.add", f"made the room {quote(name)}")
    inside = "with you in it" if caller.member_id else "with no members yet"
    return Outcome(summary=f"Made the room {quote(name)}, {inside}.")


def remove(db: Session, caller: Caller, name: str) -> Outcome:
    room = _changeable(db, caller, name)
    if db.exec(select(StreamRow).where(col(StreamRow.room_id) == room.id)).first():
        raise Denied(409, "That room still holds a repository. Move it to another room first.")
    people = ", ".join(member.email for member in people_in(db, room))
    effects = [f"Its list of people is lost: {people}." if people else "Nobody is in it."]
    if db.exec(select(DeletedRepo).filter_by(room_id=room.id)).first():
        effects.append("Repositories deleted from it stay closed until an admin moves them.")
    # In no room, they are closed to everyone. In `general` they would be open to everyone.
    db.exec(update(DeletedRepo).filter_by(room_id=room.id).values(room_id=None))
    db.exec(delete(RoomMember).filter_by(room_id=room.id))
    db.delete(room)
    audit.record(db, caller, "room.remove", f"deleted the room {quote(room.name)}")
    return Outcome(
        summary=f"Deleted the room {quote(room.name)}.",
        effects=effects,
        question=Question(f"Delete the room {quote(room.name)}?", "Delete"),
    )


def admit(db: Session, caller: Caller, name: str, email: str) -> Outcome:
    room, member = _changeable(db, caller, name), roster.get(db, caller.team_id, email)
    if db.get(RoomMember, (room.id, member.id)):
        return unchanged(f"{member.email} was in {quote(room.name)} already")
    effect = f"{member.email} gains access to {_contents(db, caller, room)}."
    db.add(RoomMember(room_id=room.id, member_id=member.id))
    what = f"{member.email} into {quote(room.name)}"
    audit.record(db, caller, "room.admit", f"let {what}")
    question = Question(f"Let {what}?", "Let in")
    return Outcome(summary=f"Let {what}.", effects=[effect], question=question)


def dismiss(db: Session, caller: Caller, name: str, email: str) -> Outcome:
    room, member = _changeable(db, caller, name), roster.get(db, caller.team_id, email)
    if (membership := db.get(RoomMember, (room.id, member.id))) is None:
        return unchanged(f"{member.email} was not in {quote(room.name)}")
    effects = [f"{member.email} loses access to {_contents(db, caller, room)}."]
    effects += ["Any leases that they hold there end.", TASKS_ARE_PARKED]
    db.delete(membership)
    note_narrowed(db)
    what = f"{member.email} out of {quote(room.name)}"
    audit.record(db, caller, "room.dismiss", f"took {what}")
    question = Question(f"Take {what}?", "Take out")
    return Outcome(summary=f"Took {what}.", effects=effects, question=question)


def repo_name(row: StreamRow | DeletedRepo) -> str:
    """With its id, since two may have one label."""
    label = row.label if isinstance(row, StreamRow) else ""
    return f"{word(label)} ({row.repo})" if label not in ("", row.repo) else row.repo


def _contents(db: Session, caller: Caller, room: Room) -> str:
    """Before the change, or a preview of letting oneself in would show them off the record."""
    if room.id not in {x.id for x in entered_by(db, caller)}:
        return "the room's repositories, which are named only to people in it"
    rows = db.exec(select(StreamRow).filter_by(room_id=room.id).order_by(col(StreamRow.id)))
    return ", ".join(map(repo_name, rows)) or "the room, which holds no repository now"


def _changeable(db: Session, caller: Caller, name: str) -> Room:
    room = get(db, caller, name)
    caller.must_manage("change rooms")
    if room.name == GENERAL:
        raise Denied(409, "The room `general` always holds everyone. Make another room instead.")
    return room
