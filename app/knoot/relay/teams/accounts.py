"""Accounts, and the console sessions that they and device keys open.

Anyone can type any address. So one may have several accounts, which their passwords tell apart, and
a membership is never linked to an account because their addresses match. A session that came from
a key reaches that key's team and nothing else.
Passwords are hashed and checked before these are called, outside any transaction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, delete, select, update

from knoot.core.text import quote
from knoot.relay.errors import Denied
from knoot.relay.tables import Account, DeviceKey, Member, Pass, Team
from knoot.relay.teams import addresses, audit, invitations, lifecycle, passes, suspended_passwords
from knoot.relay.teams.caller import OPERATOR, Caller
from knoot.relay.teams.outcomes import Outcome
from knoot.relay.teams.tokens import digest, new_id

LINK_IS_DEAD = "This link was used already, or has expired."
NOT_CURRENT = "That is not your current password. Type it again."
MERGED = (
    "This address had several accounts, which are now one. Delete or leave any team here that "
    "you do not know: someone else made it in your name, and may have keys to it."
)


@dataclass(frozen=True)
class Proof:
    """A password that was typed for an address."""

    email: str
    password_hash: str  # the stored one that it matched, or else a new one
    is_new: bool


@dataclass(frozen=True)
class Login:
    """What a console session stands for."""

    caller: Caller | None  # None for an account that is in no team
    account_id: str | None = None  # None for a session that came from a key
    email: str = ""
    teams: dict[str, str] = field(default_factory=dict)  # names by id


@dataclass(frozen=True, kw_only=True)
class PasswordSet(Outcome):
    session: str  # the only one that the account now has
    has_merged: bool


def password_hashes(db: Session, email: str) -> list[str]:
    """Of the address's accounts, oldest first."""
    return [x.password_hash for x in _by_address(db, email) if x.password_hash]


def recipe_of(password_hash: str) -> str:
    """Its parameters and salt, which the accounts of one address share."""
    return password_hash.rpartition("$")[0]


def resolve(db: Session, secret: str, operator_token: str) -> Login | None:
    session = passes.find(db, "session", secret, operator_token)
    if session is None:
        return None
    if session.account_id is None:
        caller = _holder_of(db, session)
        return Login(caller, email=caller.email)
    account = db.get_one(Account, session.account_id)
    query = select(Member, Team).join(Team).where(Member.account_id == account.id)
    memberships = db.exec(query.order_by(col(Member.created))).all()
    current = next((member for member, team in memberships if team.id == session.team_id), None)
    teams = {team.id: team.name for _, team in memberships}
    return Login(Caller.of(db, current) if current else None, account.id, account.email, teams)


def sign_up(db: Session, mode: str, team: str, proof: Proof) -> str:
    account = _account_for(db, proof)
    return _open(db, account, _found(db, mode, team, account).team_id)


def sign_in(db: Session, proof: Proof) -> str:
    return _open(db, _account_for(db, proof))


def sign_out(db: Session, secret: str) -> None:
    db.exec(delete(Pass).filter_by(digest=digest(secret), kind="session"))


def switch_team(db: Session, secret: str, team_id: str) -> None:
    session, account = _signed_in(db, secret)
    if not db.exec(select(Member).filter_by(account_id=account.id, team_id=team_id)).first():
        raise Denied(404, "You are not in that team. Ask its owner to invite you.")
    session.team_id = team_id


def add_team(db: Session, secret: str, mode: str, name: str) -> Outcome:
    session, account = _signed_in(db, secret)
    session.team_id = _found(db, mode, name, account).team_id
    given = db.get_one(Team, session.team_id).name
    effects = [f"The name {quote(name)} is taken."] if given != name else []
    return Outcome(summary=f"Created the team {quote(given)}.", effects=effects)


def accept_invitation(db: Session, invitation: str, proof: Proof) -> str:
    account = _account_for(db, proof)
    member = invitations.accept(db, invitation, account)
    if proof.is_new:
        account.made_with = member.linked_with
    return _open(db, account, member.team_id)


def accept_signed_in(db: Session, invitation: str, secret: str) -> str:
    _, account = _signed_in(db, secret)
    return _open(db, account, invitations.accept(db, invitation, account).team_id)


def change_password(db: Session, secret: str, current: Proof, new: Proof) -> PasswordSet:
    """Whoever gives the password of another account of the address has both, as one."""
    session, account = _signed_in(db, secret)
    team_id = session.team_id
    if account.password_hash != current.password_hash:
        raise Denied(403, NOT_CURRENT)
    same = [x for x in _by_address(db, account.email) if x.password_hash == new.password_hash]
    return _set_password(db, account, new.password_hash, absorbing=same, team_id=team_id)


def add_password(db: Session, caller: Caller, proof: Proof) -> Outcome:
    """Let a password open the caller's membership."""
    member = db.get(Member, caller.member_id) if caller.member_id else None
    if member is None or member.account_id:
        raise Denied(409, "There is no password to set here. Sign in with yours to change it.")
    account = _account_for(db, proof)
    if proof.is_new:
        account.made_with = caller.origin
    member.account_id, member.linked_with = account.id, caller.origin
    audit.record(db, caller, "member.password", "set a password for signing in")
    return Outcome(summary=f"That password now signs {member.email} in to this team.")


def reset_link(db: Session, email: str) -> tuple[str, str] | None:
    """The address as it is stored, which alone may be sent it, and its secret."""
    if not (stored := addresses.spellings(db, Account, email)):
        return None
    account = _spelled(db, stored[0])[0]
    db.exec(delete(Pass).filter_by(account_id=account.id, kind="reset link"))
    return account.email, passes.issue(db, "reset link", account_id=account.id)


def account_to_reset(db: Session, link: str) -> Account:
    if found := passes.find(db, "reset link", link):
        return db.get_one(Account, found.account_id)
    raise Denied(404, f"{LINK_IS_DEAD} Ask for a new one from the sign-in page.")


def reset_password(db: Session, link: str, new_hash: str) -> PasswordSet:
    """Whoever gets the link owns the address, and so every account that was made with it."""
    account = account_to_reset(db, link)
    account.made_with = None
    return _set_password(db, account, new_hash, absorbing=_spelled(db, account.email))


def sign_in_link(db: Session, caller: Caller, operator_token: str) -> str:
    seal = None if caller.member_id else operator_token
    return passes.issue(db, "sign-in link", key_id=caller.key_id, sealed_with=seal)


def redeem(db: Session, link: str, operator_token: str) -> str:
    found = passes.find(db, "sign-in link", link, operator_token)
    if found is None:
        raise Denied(404, f"{LINK_IS_DEAD} Run `knoot console` for a new one.")
    db.delete(found)
    seal = operator_token if found.seal else None
    return passes.issue(db, "session", key_id=found.key_id, sealed_with=seal)


def _holder_of(db: Session, session: Pass) -> Caller:
    if session.key_id == OPERATOR:
        return Caller.operator()
    key = db.get_one(DeviceKey, session.key_id)
    return Caller.of(db, db.get_one(Member, key.member_id), key.id)


def _signed_in(db: Session, secret: str) -> tuple[Pass, Account]:
    session = passes.find(db, "session", secret)
    if session is None or session.account_id is None:
        raise Denied(
            403,
            "You signed in with a device key, which works only for its own team. Sign in with "
            "your password.",
        )
    return session, db.get_one(Account, session.account_id)


def _account_for(db: Session, proof: Proof) -> Account:
    known = {x.password_hash or "": x for x in _by_address(db, proof.email)}
    if account := known.get(proof.password_hash):
        return account
    is_comparable = not any(known) or recipe_of(proof.password_hash) in map(recipe_of, known)
    if not (proof.is_new and is_comparable):
        raise Denied(409, "That account changed just now. Try again.")
    email = addresses.tidy(proof.email)
    db.add(account := Account(id=new_id("acct"), email=email, password_hash=proof.password_hash))
    db.flush()
    return account


def _set_password(
    db: Session,
    account: Account,
    password_hash: str,
    absorbing: Sequence[Account],
    team_id: str | None = None,
) -> PasswordSet:
    """Ends every session and link of the person, however they came by it, and opens a new one."""
    account.password_hash = password_hash
    passes.end_all(db, account.id)
    suspended_passwords.hand_over(db, {x.id for x in absorbing}, account.id)
    others = [x for x in absorbing if x is not account]
    for other in others:
        db.exec(update(Member).filter_by(account_id=other.id).values(account_id=account.id))
        passes.end_all(db, other.id)
        db.delete(other)
    suspended = [
        x for x, link in suspended_passwords.links(db).items() if link.account_id == account.id
    ]
    linked = db.exec(select(Member.id).filter_by(account_id=account.id))
    passes.end_those_from_keys(db, [*linked, *suspended])
    effects = ["Your device keys still work, and can sign in again until you revoke them."]
    return PasswordSet(
        summary="Your password is changed, and you are signed out everywhere else.",
        effects=effects + [MERGED] * bool(others),
        session=_open(db, account, team_id),
        has_merged=bool(others),
    )


def _found(db: Session, mode: str, name: str, account: Account) -> Member:
    owner = lifecycle.found(db, mode, name, account.email)
    owner.account_id = account.id
    return owner


def _open(db: Session, account: Account, team_id: str | None = None) -> str:
    oldest = select(Member.team_id).filter_by(account_id=account.id).order_by(col(Member.created))
    team_id = team_id or db.exec(oldest).first()
    return passes.issue(db, "session", account_id=account.id, team_id=team_id)


def _by_address(db: Session, email: str) -> Sequence[Account]:
    return _spelled(db, *addresses.spellings(db, Account, email))


def _spelled(db: Session, *spellings: str) -> Sequence[Account]:
    query = select(Account).where(col(Account.email).in_(spellings))
    return db.exec(query.order_by(col(Account.created))).all()
