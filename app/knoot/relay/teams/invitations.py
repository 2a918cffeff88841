"""Invitations: links that work once, for one address."""

from collections.abc import Sequence
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from knoot.relay.errors import Denied
from knoot.relay.tables import Account, Invitation, Member, Team, now
from knoot.relay.teams import addresses, audit, roster
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.tokens import digest, new_id, new_secret

LIFETIME = timedelta(days=7)


def invite(db: Session, caller: Caller, email: str, role: str | None) -> tuple[Invitation, str]:
    """Returns it with its link's secret.

    It replaces an earlier one. A member who has only keys can be invited, for a password.
    """
    email = roster.address_in(db, caller.team_id, email)
    member, earlier = roster.find(db, caller.team_id, email), open_to(db, caller.team_id, email)
    existing = member or earlier
    role = role or (existing.role if existing else "member")
    caller.must_manage("invite that person", role)
    if existing:
        caller.must_manage("invite that person", existing.role)
    if member and member.account_id:
        raise Denied(409, f"{email} is a member already, and can sign in.")
    if member:
        roster.must_have_role(member, role)
    db.exec(delete(Invitation).filter_by(team_id=caller.team_id, email=email))
    secret = new_secret()
    invitation = Invitation(
        id=new_id("inv"),
        team_id=caller.team_id,
        email=email,
        role=role,
        digest=digest(secret),
        invited_by=caller.email,
        made_with=caller.origin,
        expires=now() + LIFETIME,
    )
    db.add(invitation)
    audit.record(db, caller, "invitation.add", f"invited {email} as {role}")
    return invitation, secret


def open_to(db: Session, team_id: str, email: str) -> Invitation | None:
    query = select(Invitation).filter_by(team_id=team_id, email=email)
    return db.exec(query.where(Invitation.expires > now())).first()


def pending(db: Session, caller: Caller) -> Sequence[Invitation]:
    query = select(Invitation).filter_by(team_id=caller.team_id).where(Invitation.expires > now())
    return db.exec(query.order_by(col(Invitation.expires))).all() if caller.is_admin else []


def withdraw(db: Session, caller: Caller, invitation_id: str) -> None:
    invitation = db.get(Invitation, invitation_id)
    if invitation is None or invitation.team_id != caller.team_id:
        raise Denied(404, "Your team has no such invitation. It may have been used already.")
    caller.must_manage("withdraw that invitation", invitation.role)
    db.delete(invitation)
    audit.record(db, caller, "invitation.remove", f"withdrew the invitation to {invitation.email}")


def look_up(db: Session, secret: str) -> tuple[Invitation, Team]:
    invitation = db.exec(select(Invitation).filter_by(digest=digest(secret))).first()
    if invitation is None or invitation.expires <= now():
        raise Denied(
            404, "This invitation was used, was withdrawn or has expired. Ask for a new one."
        )
    return invitation, db.get_one(Team, invitation.team_id)


def accept(db: Session, secret: str, account: Account) -> Member:
    """The caller has shown that they hold `account`."""
    invitation, team = look_up(db, secret)
    if addresses.tidy(account.email) != addresses.tidy(invitation.email):
        raise Denied(
            403, f"This invitation is for {invitation.email}. Sign out, then open it again."
        )
    member = roster.find(db, team.id, invitation.email)
    if member and (member.account_id or member.role != invitation.role):
        raise Denied(409, "That address has joined the team since. Ask for a new invitation.")
    member = member or roster.enrol(db, team.id, invitation.email, invitation.role)
    member.account_id, member.linked_with = account.id, invitation.made_with
    db.delete(invitation)
    detail = f"accepted the invitation from {invitation.invited_by}"
    audit.record(db, Caller.of(db, member), "invitation.accept", detail)
    return member
