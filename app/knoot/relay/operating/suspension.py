"""Closing every way in without destroying it, until the operator says whose are still good.

A suspended key is not revoked: its machine stays in its rooms' groups, and needs no approval when
it comes back. Meanwhile it is listed like any other, and can be revoked.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlmodel import Session, col, delete, select

from knoot.core.text import quote
from knoot.relay.errors import Trouble
from knoot.relay.storage.columns import SUSPENDED
from knoot.relay.tables import DeviceKey, Invitation, Member, Pass, Team
from knoot.relay.teams import addresses, audit, suspended_passwords
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.suspended_passwords import Link


@dataclass(frozen=True)
class Credential:
    team: str
    email: str
    id: str  # a key's, or for a password the member's
    what: str


def suspend_all(db: Session) -> None:
    """Invitations, links and console sessions simply end: new ones cost little."""
    for table in (Invitation, Pass):
        db.exec(delete(table))
    suspend(db, {*db.exec(select(DeviceKey.id)), *db.exec(select(Member.id))})


def suspend(db: Session, ids: Collection[str]) -> None:
    """The keys with these ids, and the passwords of the members with them."""
    for key in db.exec(select(DeviceKey).filter_by(revoked=None)).all():
        if key.id in ids:
            key.digest = SUSPENDED + key.digest.removeprefix(SUSPENDED)
    links = suspended_passwords.links(db)
    for member in db.exec(select(Member)).all():
        if member.id in ids and member.account_id:
            links[member.id] = Link(member.account_id, member.linked_with, member.created)
            member.account_id = None  # or a reset by mail would let a removed member in
    suspended_passwords.keep(db, links)


def lift(db: Session, ids: Collection[str]) -> None:
    for key, _, _ in _keys(db):
        if key.id in ids:
            key.digest = key.digest.removeprefix(SUSPENDED)
    links = suspended_passwords.links(db)
    for member_id in links.keys() & ids:
        db.get_one(Member, member_id).account_id = links.pop(member_id).account_id
    suspended_passwords.keep(db, links)


def suspended(db: Session) -> list[Credential]:
    listed = [
        Credential(team.name, member.email, key.id, f"{key.id} {quote(key.label)}")
        for key, member, team in _keys(db)
    ]
    for member_id in suspended_passwords.links(db):
        member = db.get_one(Member, member_id)
        team = db.get_one(Team, member.team_id)
        listed.append(Credential(team.name, member.email, member.id, "password"))
    return sorted(listed, key=lambda x: (x.team, x.email))


def choose(
    listed: list[Credential], team: str, named: list[str], but: list[str]
) -> list[Credential]:
    """All, if none is named. A name that matches nothing is refused: it may be a slip."""
    if team:
        listed = [x for x in listed if x.team.casefold() == team.strip().casefold()]
        if not listed:
            raise Trouble(f"Nothing is suspended in a team called {quote(team)}. Check its name.")

    def matching(names: list[str]) -> Iterator[Credential]:
        for name in names:
            wanted = addresses.tidy(name)
            found = [x for x in listed if wanted in (addresses.tidy(x.email), x.id)]
            if not found:
                raise Trouble(
                    f"{quote(name)} is not a suspended address or key, so nobody was let in. "
                    "`knoot admin readmit` lists them."
                )
            yield from found

    chosen = set(matching(named) if named else listed) - set(matching(but))
    return [x for x in listed if x in chosen]


def readmit(db: Session, listed: list[Credential]) -> None:
    lift(db, {x.id for x in listed})
    for x in listed:
        by = Caller.operator_of(db.exec(select(Team).filter_by(name=x.team)).one())
        audit.record(db, by, "member.readmit", f"let {x.email} back in with {x.what}")


def _keys(db: Session) -> list[tuple[DeviceKey, Member, Team]]:
    query = select(DeviceKey, Member, Team).select_from(DeviceKey).join(Member).join(Team)
    is_suspended = col(DeviceKey.digest).startswith(SUSPENDED), col(DeviceKey.revoked).is_(None)
    return list(db.exec(query.where(*is_suspended).order_by(col(DeviceKey.created))))
