"""Adding and removing people, and changing their roles."""

from datetime import datetime

from sqlmodel import Session, delete, select

from knoot.relay.errors import Denied
from knoot.relay.tables import DeviceKey, Invitation, Member, RoomMember, now
from knoot.relay.teams import audit, invitations, keys, passes, roster
from knoot.relay.teams.caller import Caller, note_narrowed


def add(db: Session, caller: Caller, email: str, label: str, role: str | None) -> keys.NewKey:
    """A member gets one more key. With no `role`, a member or an invitee keeps theirs."""
    email = roster.address_in(db, caller.team_id, email)
    member = roster.find(db, caller.team_id, email)
    existing = member or invitations.open_to(db, caller.team_id, email)
    role = role or (existing.role if existing else "member")
    for needed in (role, existing.role if existing else role):
        caller.must_manage("add that person, or make a key for them", needed)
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
    return keys.mint(db, caller, member, label)


def set_role(db: Session, caller: Caller, email: str, role: str) -> None:
    member = roster.get(db, caller.team_id, email)
    for needed in (member.role, role):
        caller.must_manage("make that change of role", needed)
    if role != member.role:
        _keep_an_owner(db, member)
        member.role = role
        _withdraw_invitations(db, member)
        audit.record(db, caller, "member.role", f"made {member.email} {role}")


def remove(db: Session, caller: Caller, email: str) -> None:
    """Anyone may remove themselves."""
    member = roster.get(db, caller.team_id, email)
    if member.id != caller.member_id:
        caller.must_manage("remove that person", member.role)
    _keep_an_owner(db, member)
    shut_out(db, member, now())
    _withdraw_invitations(db, member)
    note_narrowed(db)
    audit.record(db, caller, "member.remove", f"removed {member.email}")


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


def _withdraw_invitations(db: Session, member: Member) -> None:
    """Those from or to them rested on a role that they no longer have."""
    for party in ("invited_by", "email"):
        db.exec(delete(Invitation).filter_by(team_id=member.team_id, **{party: member.email}))
