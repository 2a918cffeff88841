"""Console sessions and one-time links. Each is a random secret, stored as its digest."""

from collections.abc import Collection
from datetime import timedelta
from typing import Literal

from sqlmodel import Session, col, delete, select

from knoot.relay.tables import DeviceKey, Member, Pass, now
from knoot.relay.teams.tokens import digest, new_secret

Kind = Literal["session", "sign-in link", "reset link", "set-up link"]
LIFETIMES: dict[Kind, timedelta] = {
    "session": timedelta(days=14),
    "sign-in link": timedelta(minutes=10),
    "reset link": timedelta(hours=1),
    "set-up link": timedelta(days=1),
}


def issue(
    db: Session,
    kind: Kind,
    *,
    account_id: str | None = None,
    key_id: str | None = None,
    team_id: str | None = None,
    sealed_with: str | None = None,
) -> str:
    db.exec(delete(Pass).where(col(Pass.expires) < now()))
    secret = new_secret()
    row = Pass(digest=digest(secret), kind=kind, expires=now() + LIFETIMES[kind])
    row.account_id, row.key_id, row.team_id = account_id, key_id, team_id
    row.seal = None if sealed_with is None else digest(secret + sealed_with)
    db.add(row)
    return secret


def find(db: Session, kind: Kind, secret: str, operator_token: str = "") -> Pass | None:
    """One that was made with the operator's token ends when that changes."""
    found = db.get(Pass, digest(secret))
    if found is None or found.kind != kind or found.expires <= now():
        return None
    return found if found.seal in (None, digest(secret + operator_token)) else None


def end_all(db: Session, account_id: str) -> None:
    db.exec(delete(Pass).filter_by(account_id=account_id))


def end_those_from_keys(db: Session, member_ids: Collection[str]) -> None:
    """The sessions and links that `knoot console` made. The keys themselves stay."""
    held = select(DeviceKey.id).where(col(DeviceKey.member_id).in_(member_ids))
    db.exec(delete(Pass).where(col(Pass.key_id).in_(held)))


def unlinking(member: Member) -> str:
    """What `unlink` does, as an effect."""
    return f"The password of {member.email} no longer opens this team, and its sign-ins here end."


def unlink(db: Session, member: Member) -> None:
    """From now on no password opens this membership."""
    if member.account_id:
        db.exec(delete(Pass).filter_by(account_id=member.account_id, team_id=member.team_id))
    member.account_id = member.linked_with = None
    db.flush()
