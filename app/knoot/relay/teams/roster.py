"""Looking members up, and putting them on the list."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from knoot.relay.errors import Denied
from knoot.relay.tables import Invitation, Member, now
from knoot.relay.teams import quotas
from knoot.relay.teams.addresses import for_storing, spellings
from knoot.relay.teams.tokens import new_id


def everyone(db: Session, team_id: str) -> Sequence[Member]:
    query = select(Member).filter_by(team_id=team_id, removed=None)
    return db.exec(query.order_by(col(Member.created))).all()


def find(db: Session, team_id: str, email: str) -> Member | None:
    if stored := spellings(db, Member, email, team_id=team_id, removed=None):
        return db.exec(select(Member).filter_by(team_id=team_id, email=stored[0])).one()
    return None


def address_in(db: Session, team_id: str, typed: str) -> str:
    """As the team has it, or else as it is to be stored. Raises Denied."""
    stored = spellings(db, Member, typed, team_id=team_id, removed=None)
    stored = stored or spellings(db, Invitation, typed, team_id=team_id)
    return stored[0] if stored else for_storing(db, typed)


def get(db: Session, team_id: str, email: str) -> Member:
    if member := find(db, team_id, email):
        return member
    raise Denied(404, "Your team has no member with that address. `knoot member ls` lists them.")


def must_have_role(member: Member, role: str) -> None:
    """A new key or an invitation changes no role, and must not seem to."""
    if member.role != role:
        raise Denied(
            409,
            f"{member.email} is in the team already, as {member.role}. Ask for that role, "
            "or first change it under Members or with `knoot member role`.",
        )


def enrol(db: Session, team_id: str, email: str, role: str) -> Member:
    """Never linked to an account: only an invitation or a password does that."""
    former = db.exec(select(Member).filter_by(team_id=team_id, email=email)).first()
    member = former or Member(id=new_id("member"), team_id=team_id, email=email, role=role)
    member.role, member.created, member.removed = role, now(), None
    db.add(member)
    db.flush()
    quotas.check(db, team_id, "members")
    return member
