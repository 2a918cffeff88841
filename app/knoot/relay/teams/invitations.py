"""Invitations: links that work once, for one address."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, col, or_, select

from knoot.relay.errors import Denied
from knoot.relay.tables import Account, Invitation, Member, Team, now
from knoot.relay.teams import addresses, audit, roster
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.outcomes import POWERS, Outcome, Question, a_role
from knoot.relay.teams.tokens import digest, new_id, new_secret

LIFETIME = timedelta(days=7)


@dataclass(frozen=True, kw_only=True)
class Invited(Outcome):
    id: str
    email: str
    role: str
    expires: datetime
    link: str | None  # None if it went by mail, which only its addressee should read


def invite(db: Session, caller: Caller, email: str, role: str | None, base_url: str) -> Invited:
    """It replaces an earlier one. A member who has only keys can be invited, for a password."""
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
    gain = f"sets a password for {email}" if member else f"joins the team as {email}"
    effects = [f"Whoever opens the link {gain}, and can {POWERS[role]}."]
    replaced = db.exec(select(Invitation).filter_by(team_id=caller.team_id, email=email)).all()
    effects += _withdraw_each(db, caller, replaced, "a new one replaced it")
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
    return Invited(
        summary=f"Invited {email} as {a_role(role)}.",
        effects=effects,
        question=Question(f"Invite {email} as {a_role(role)}?", "Invite"),
        id=invitation.id,
        email=email,
        role=role,
        expires=invitation.expires,
        link=f"{base_url}/app/invite/{secret}",
    )


def open_to(db: Session, team_id: str, email: str) -> Invitation | None:
    query = select(Invitation).filter_by(team_id=team_id, email=email)
    return db.exec(query.where(Invitation.expires > now())).first()


def pending(db: Session, caller: Caller) -> Sequence[Invitation]:
    query = select(Invitation).filter_by(team_id=caller.team_id).where(Invitation.expires > now())
    return db.exec(query.order_by(col(Invitation.expires))).all() if caller.is_admin else []


def withdraw(db: Session, caller: Caller, invitation_id: str) -> Outcome:
    invitation = db.get(Invitation, invitation_id)
    if invitation is None or invitation.team_id != caller.team_id:
        raise Denied(404, "Your team has no such invitation. It may have been used already.")
    caller.must_manage("withdraw that invitation", invitation.role)
    db.delete(invitation)
    audit.record(db, caller, "invitation.remove", f"withdrew the invitation to {invitation.email}")
    return Outcome(
        summary=f"Withdrew the invitation to {invitation.email}.",
        effects=["Its link stops working."],
        question=Question(f"Withdraw the invitation to {invitation.email}?", "Withdraw"),
    )


def withdraw_all_of(db: Session, caller: Caller, member: Member, why: str) -> list[str]:
    """Those from or to them rested on a role that they no longer have. Returns the effects."""
    is_theirs = or_(Invitation.invited_by == member.email, Invitation.email == member.email)
    query = select(Invitation).filter_by(team_id=member.team_id).where(is_theirs)
    return _withdraw_each(db, caller, db.exec(query.order_by(col(Invitation.email))).all(), why)


def ending(sent: Invitation) -> str:
    return (
        f"The invitation that {sent.invited_by} sent to {sent.email}, "
        f"as {a_role(sent.role)}, stops working."
    )


def _withdraw_each(db: Session, caller: Caller, sent: Sequence[Invitation], why: str) -> list[str]:
    effects = []
    for invitation in sent:
        if invitation.expires > now():
            effects.append(ending(invitation))
            detail = f"withdrew the invitation to {invitation.email}, since {why}"
            audit.record(db, caller, "invitation.remove", detail)
        db.delete(invitation)
    return effects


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
