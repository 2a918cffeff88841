"""Device keys: one person on one machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, select, update

from knoot.core.text import count, quote
from knoot.relay.errors import Denied
from knoot.relay.storage.columns import SUSPENDED
from knoot.relay.tables import DeviceKey, Member, Pass, Team, now
from knoot.relay.teams import audit
from knoot.relay.teams.caller import Caller, note_narrowed
from knoot.relay.teams.outcomes import Outcome
from knoot.relay.teams.tokens import digest, new_id, new_secret

USE_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class NewKey:
    """The only time the key itself is seen."""

    team: str
    email: str
    token: str
    token_id: str


@dataclass(frozen=True, kw_only=True)
class KeyMade(NewKey, Outcome):
    pass


# One query, built once: every request runs it, even one that is then refused for its rate.
_BY_DIGEST = (
    select(DeviceKey, Member, Team)
    .join(Member, col(Member.id) == DeviceKey.member_id)
    .join(Team, col(Team.id) == Member.team_id)
    .where(DeviceKey.digest == bindparam("digest"))
)


def authenticate(db: Session, token: str) -> tuple[Caller, bool]:
    """The key's holder, and whether its last use is due to be noted."""
    found = db.exec(_BY_DIGEST, params={"digest": digest(token)}).first()
    if found is None:
        suspended = select(DeviceKey.id).filter_by(digest=SUSPENDED + digest(token), revoked=None)
        if db.exec(suspended).first():
            raise Denied(
                401,
                "This key is suspended, because the relay was restored from a backup. "
                "Ask its operator to run `knoot admin readmit`.",
            )
        raise Denied(401, "This relay does not know that key. Check it, or ask for a new one.")
    key, member, _team = found  # `Caller.of` finds the team in the session
    if key.revoked:
        raise Denied(401, "This key was revoked. Ask the team's owner for a new one.")
    is_due = key.last_used is None or now() - key.last_used > USE_PRECISION
    return Caller.of(db, member, key.id), is_due


def digest_starting(db: Session, prefix: str) -> str:
    stored = col(DeviceKey.digest)
    return db.exec(select(stored).where(stored.between(prefix, f"{prefix}g"))).first() or ""


def note_use(db: Session, key_id: str) -> None:
    db.exec(update(DeviceKey).filter_by(id=key_id).values(last_used=now()))


def note_activity(db: Session, enrolled: Sequence[str], hooked: Sequence[str]) -> None:
    """By key: the daemons that have connected to a repository, and those whose hooks have run."""
    key_id, moment = col(DeviceKey.id), now()
    unenrolled = update(DeviceKey).filter_by(enrolled=None)
    db.exec(unenrolled.where(key_id.in_(enrolled)).values(enrolled=moment))
    db.exec(update(DeviceKey).where(key_id.in_(hooked)).values(last_used=moment, last_hook=moment))


def mint(db: Session, by: Caller, member: Member, label: str) -> NewKey:
    """For callers that have checked `by`'s right to."""
    token = new_secret("knt_")
    key = DeviceKey(
        id=new_id("key"),
        member_id=member.id,
        label=label,
        digest=digest(token),
        made_with=by.origin,
        made_by=by.email,
    )
    db.add(key)
    audit.record(db, by, "key.add", f"made the key {quote(label)} ({key.id}) for {member.email}")
    return NewKey(by.team, member.email, token, key.id)


def add(db: Session, caller: Caller, label: str) -> KeyMade:
    if caller.member_id is None:
        raise Denied(409, "A key belongs to a person. Use `knoot member add EMAIL` instead.")
    key = mint(db, caller, db.get_one(Member, caller.member_id), label)
    return KeyMade(**vars(key), summary=f"Made the key {quote(label)} for {key.email}.")


def visible(db: Session, caller: Caller) -> Sequence[tuple[DeviceKey, Member]]:
    """One's own keys; for an admin, the whole team's."""
    held = of_team(db, caller.team_id)
    return [x for x in held if caller.is_admin or x[1].id == caller.member_id]


def of_team(db: Session, team_id: str) -> Sequence[tuple[DeviceKey, Member]]:
    query = select(DeviceKey, Member).join(Member).where(Member.team_id == team_id)
    return db.exec(query.order_by(col(DeviceKey.created))).all()


def named(key: DeviceKey, holder: Member) -> str:
    return f"{quote(key.label)} ({key.id}) of {holder.email}"


def ending(db: Session, key: DeviceKey, holder: Member) -> str:
    """What `end` is about to do, as an effect."""
    sessions = select(Pass).filter_by(key_id=key.id, kind="session").where(Pass.expires > now())
    browsers = len(db.exec(sessions).all())
    signed_in = f" It is signed out of {count(browsers, 'browser')}." if browsers else ""
    return f"The key {named(key, holder)} stops working, and its leases end.{signed_in}"


def end(db: Session, key: DeviceKey) -> None:
    key.revoked = key.revoked or now()
    db.exec(delete(Pass).filter_by(key_id=key.id))
    note_narrowed(db)
