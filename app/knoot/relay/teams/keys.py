"""Device keys: one person on one machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, select, update

from knoot.core.text import count, quote
from knoot.relay.errors import Denied
from knoot.relay.storage.columns import SUSPENDED
from knoot.relay.tables import Account, DeviceKey, Invitation, Member, Pass, Team, now
from knoot.relay.teams import audit, passes, suspended_passwords
from knoot.relay.teams.caller import Caller, note_narrowed
from knoot.relay.teams.tokens import digest, new_id, new_secret

USE_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class NewKey:
    """The only time the key itself is seen."""

    team: str
    email: str
    token: str
    token_id: str


@dataclass
class Grants:
    """What was made with a lost key. Keys are named by id, and the rest by address."""

    keys: list[str] = field(default_factory=list)
    invitations: list[str] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)  # as a way into this team
    accounts: list[str] = field(default_factory=list)  # those that open no team at all

    @property
    def summary(self) -> str:
        kinds = {
            "key": self.keys,
            "invitation": self.invitations,
            "password sign-in": self.passwords,
            "account": self.accounts,
        }
        return ", ".join(count(len(items), noun) for noun, items in kinds.items() if items)


@dataclass(kw_only=True)
class Revocation(Grants):
    """What ended with a key, and what the caller lacks the rank to end."""

    revoked: str
    left: Grants = field(default_factory=Grants)
    left_for: str | None = None  # the lowest role that can end all of it

    def leave(self, role: str) -> Grants:
        self.left_for = "owner" if "owner" in (role, self.left_for) else "admin"
        return self.left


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
    )
    db.add(key)
    audit.record(db, by, "key.add", f"made the key {quote(label)} ({key.id}) for {member.email}")
    return NewKey(by.team, member.email, token, key.id)


def add(db: Session, caller: Caller, label: str) -> NewKey:
    if caller.member_id is None:
        raise Denied(409, "A key belongs to a person. Use `knoot member add EMAIL` instead.")
    return mint(db, caller, db.get_one(Member, caller.member_id), label)


def visible(db: Session, caller: Caller) -> Sequence[tuple[DeviceKey, Member]]:
    """One's own keys; for an admin, the whole team's."""
    held = of_team(db, caller.team_id)
    return [x for x in held if caller.is_admin or x[1].id == caller.member_id]


def of_team(db: Session, team_id: str) -> Sequence[tuple[DeviceKey, Member]]:
    query = select(DeviceKey, Member).join(Member).where(Member.team_id == team_id)
    return db.exec(query.order_by(col(DeviceKey.created))).all()


def revoke(db: Session, caller: Caller, key_id: str, lost: bool) -> Revocation:
    found = next((x for x in of_team(db, caller.team_id) if x[0].id == key_id), None)
    if found is None:
        raise Denied(404, "Your team has no key with that id. `knoot key ls` lists them.")
    key, holder = found
    if holder.id != caller.member_id:
        caller.must_manage("revoke that person's key", holder.role)
    result = Revocation(revoked=key.id)
    if lost:
        _end_descendants(db, caller, result)
    end(db, key)
    detail = f"revoked the key {quote(key.label)} ({key.id}) of {holder.email}" + " as lost" * lost
    if result.summary:
        detail += f", which ended {result.summary}"
    if result.left_for:
        detail += f", and left {result.left.summary} for an {result.left_for} to end"
    audit.record(db, caller, "key.revoke", detail)
    return result


def end(db: Session, key: DeviceKey) -> None:
    key.revoked = key.revoked or now()
    db.exec(delete(Pass).filter_by(key_id=key.id))
    note_narrowed(db)


def _end_descendants(db: Session, caller: Caller, result: Revocation) -> None:
    """Whoever has the key may have made themselves other ways in, and more with those.

    What is left keeps its descent, so that reporting the key again with more rank ends it.
    """

    def may_end(grants: Callable[[Grants], list[str]], name: str, whose: str, role: str) -> bool:
        is_allowed = whose == caller.email or caller.manages(role)
        grants(result if is_allowed else result.leave(role)).append(name)
        return is_allowed

    tainted = {result.revoked}
    for key, holder in of_team(db, caller.team_id):  # oldest first: parents before their children
        if key.made_with in tainted:
            tainted.add(key.id)
            if not key.revoked and may_end(lambda x: x.keys, key.id, holder.email, holder.role):
                end(db, key)
    for sent in db.exec(select(Invitation).where(col(Invitation.made_with).in_(tainted))).all():
        if may_end(lambda x: x.invitations, sent.email, sent.email, sent.role):
            db.delete(sent)
    for member in db.exec(select(Member).where(col(Member.linked_with).in_(tainted))).all():
        if may_end(lambda x: x.passwords, member.email, member.email, member.role):
            passes.unlink(db, member)
    for account in db.exec(select(Account).where(col(Account.made_with).in_(tainted))).all():
        # One that still opens a team stays: no team may shut a person out of another.
        opened = db.exec(select(Member).filter_by(account_id=account.id)).first()
        is_in_use = opened or suspended_passwords.has_any(db, account.id)
        if not is_in_use and may_end(lambda x: x.accounts, account.email, account.email, "member"):
            passes.end_all(db, account.id)
            db.delete(account)
