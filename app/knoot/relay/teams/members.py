"""Adding and removing people, and changing their roles."""

from datetime import datetime

from sqlmodel import Session, delete, select

from knoot.core.text import quote
from knoot.relay.errors import Denied
from knoot.relay.tables import DeviceKey, Member, RoomMember, now
from knoot.relay.teams import audit, invitations, keys, passes, rooms, roster
from knoot.relay.teams.caller import Caller, note_narrowed
from knoot.relay.teams.outcomes import (
    POWERS,
    TASKS_ARE_PARKED,
    Outcome,
    Question,
    a_role,
    unchanged,
)


def add(db: Session, caller: Caller, email: str, label: str, role: str | None) -> keys.KeyMade:
    """A member gets one more key. With no `role`, a member or an invitee keeps theirs."""
    email = roster.address_in(db, caller.team_id, email)
    member = roster.find(db, caller.team_id, email)
    existing = member or invitations.open_to(db, caller.team_id, email)
    role = role or (existing.role if existing else "member")
    for needed in (role, existing.role if existing else role):
        caller.must_manage("add that person, or make a key for them", needed)
    effects = []
    if member:
        roster.must_have_role(member, role)
    elif existing and existing.role != role:
        raise Denied(
            409,
            f"{email} is invited as {existing.role}. Ask for that role, "
            "or first withdraw the invitation under Members or with `knoot member withdraw`.",
        )
    else:
        member = roster.enrol(db, caller.team_id, email, role)
        audit.record(db, caller, "member.add", f"added {email} as {role}")
        effects.append(f"{email} joins the team as {a_role(role)}.")
    if member.id == caller.member_id:
        return keys.add(db, caller, label)
    effects.append(f"Whoever has the key acts as {email}, and can {POWERS[role]}.")
    effects.append(f"The key gives access to these rooms: {_rooms_of(db, member)}.")
    return keys.KeyMade(
        **vars(keys.mint(db, caller, member, label)),
        summary=f"Made the key {quote(label)} for {email}.",
        effects=effects,
        question=Question(f"Make the key {quote(label)} for {email}?", "Make the key"),
    )


def set_role(db: Session, caller: Caller, email: str, role: str) -> Outcome:
    member = roster.get(db, caller.team_id, email)
    for needed in (member.role, role):
        caller.must_manage("make that change of role", needed)
    if role == member.role:
        return unchanged(f"{member.email} was {a_role(role)} already")
    _keep_an_owner(db, member)
    earlier, member.role = member.role, role
    effects = [f"{member.email} was {a_role(earlier)}, and can now {POWERS[role]}."]
    effects += invitations.withdraw_all_of(db, caller, member, f"{member.email} changed role")
    audit.record(db, caller, "member.role", f"made {member.email} {role}")
    return Outcome(
        summary=f"{member.email} is now {a_role(role)}.",
        effects=effects,
        question=Question(f"Make {member.email} {a_role(role)}?", "Change the role"),
    )


def remove(db: Session, caller: Caller, email: str) -> Outcome:
    """Anyone may remove themselves."""
    member = roster.get(db, caller.team_id, email)
    if member.id != caller.member_id:
        caller.must_manage("remove that person", member.role)
    _keep_an_owner(db, member)
    effects = [f"{member.email} loses access to these rooms: {_rooms_of(db, member)}."]
    effects.append(TASKS_ARE_PARKED)
    for key, holder in keys.of_team(db, caller.team_id):
        if holder.id == member.id and not key.revoked:
            effects.append(keys.ending(db, key, holder))
    if member.account_id:
        effects.append(passes.unlinking(member))
    shut_out(db, member, now())
    effects += invitations.withdraw_all_of(db, caller, member, f"{member.email} was removed")
    if member.id == caller.member_id:
        effects.insert(0, "You lose your own access too.")
    note_narrowed(db)
    audit.record(db, caller, "member.remove", f"removed {member.email}")
    question = Question(f"Remove {member.email} from the team?", "Remove")
    return Outcome(summary=f"Removed {member.email}.", effects=effects, question=question)


def shut_out(db: Session, member: Member, at: datetime) -> None:
    """End their keys, their sign-in and their places in rooms."""
    for key in db.exec(select(DeviceKey).filter_by(member_id=member.id)).all():
        keys.end(db, key)
    passes.unlink(db, member)
    db.exec(delete(RoomMember).filter_by(member_id=member.id))
    member.removed = at


def _keep_an_owner(db: Session, leaving: Member) -> None:
    owners = [x for x in roster.everyone(db, leaving.team_id) if x.role == "owner"]
    if [owner.id for owner in owners] == [leaving.id]:
        raise Denied(409, f"{leaving.email} is the last owner. Make someone else an owner first.")


def _rooms_of(db: Session, member: Member) -> str:
    return ", ".join(quote(room.name) for room in rooms.entered_by(db, Caller.of(db, member)))
