"""Accounts, and the console sessions that they and device keys open.

Addresses are unverified. So a membership is never linked to an account because their addresses
match, and a session that came from a key reaches that key's team and nothing else.
Passwords are hashed and checked before these are called, outside any transaction.
"""

from dataclasses import dataclass, field

from sqlmodel import Session, col, delete, select

from knoot.relay.errors import Denied
from knoot.relay.tables import Account, DeviceKey, Member, Pass, Team
from knoot.relay.teams import audit, invitations, lifecycle, passes
from knoot.relay.teams.caller import KEYLESS, OPERATOR, Caller
from knoot.relay.teams.tokens import digest, new_id

LINK_IS_DEAD = "This link was used already, or has expired."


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


def password_hash_of(db: Session, email: str) -> tuple[bool, str | None]:
    """Whether the address has an account, and its password's hash."""
    account = _by_address(db, email)
    return account is not None, account.password_hash if account else None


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


def add_team(db: Session, secret: str, mode: str, name: str) -> None:
    session, account = _signed_in(db, secret)
    session.team_id = _found(db, mode, name, account).team_id


def accept_invitation(db: Session, invitation: str, proof: Proof) -> str:
    account = _account_for(db, proof)
    member = invitations.accept(db, invitation, account)
    if proof.is_new:
        account.made_with = member.linked_with
    return _open(db, account, member.team_id)


def accept_signed_in(db: Session, invitation: str, secret: str) -> str:
    _, account = _signed_in(db, secret)
    return _open(db, account, invitations.accept(db, invitation, account).team_id)


def change_password(db: Session, secret: str, proof: Proof, new_hash: str) -> str:
    """Ends every session and reset link of the account, and returns a new session."""
    session, _ = _signed_in(db, secret)
    account, team_id = _account_for(db, proof), session.team_id
    account.password_hash = new_hash
    passes.end_all(db, account.id)
    return _open(db, account, team_id)


def add_password(db: Session, caller: Caller, proof: Proof) -> None:
    """Let a password open the caller's membership. An existing account needs its own password."""
    member = db.get(Member, caller.member_id) if caller.member_id else None
    if member is None or member.account_id:
        raise Denied(409, "There is no password to set here. Sign in with yours to change it.")
    account = _account_for(db, proof)
    if proof.is_new:
        account.made_with = caller.origin
    member.account_id, member.linked_with = account.id, caller.origin
    audit.record(db, caller, "member.password", "set a password for signing in")


def reset_link(db: Session, email: str) -> str | None:
    """None if the address has no account."""
    if (account := _by_address(db, email)) is None:
        return None
    db.exec(delete(Pass).filter_by(account_id=account.id, kind="reset link"))
    return passes.issue(db, "reset link", account_id=account.id)


def account_to_reset(db: Session, link: str) -> Account:
    if found := passes.find(db, "reset link", link):
        return db.get_one(Account, found.account_id)
    raise Denied(404, f"{LINK_IS_DEAD} Ask for a new one from the sign-in page.")


def reset_password(db: Session, link: str, new_hash: str) -> str:
    account = account_to_reset(db, link)
    account.password_hash, account.made_with = new_hash, None
    passes.end_all(db, account.id)
    return _open(db, account)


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
    if session.key_id in (OPERATOR, KEYLESS):
        return Caller.local(session.key_id)
    key = db.get_one(DeviceKey, session.key_id)
    return Caller.of(db, db.get_one(Member, key.member_id), key.id)


def _signed_in(db: Session, secret: str) -> tuple[Pass, Account]:
    session = passes.find(db, "session", secret)
    if session is None or session.account_id is None:
        raise Denied(403, "A sign-in from a key reaches only its team. Sign in with your password.")
    return session, db.get_one(Account, session.account_id)


def _account_for(db: Session, proof: Proof) -> Account:
    account = _by_address(db, proof.email)
    if account is None and proof.is_new:
        db.add(
            account := Account(
                id=new_id("acct"), email=proof.email, password_hash=proof.password_hash
            )
        )
        db.flush()
    if account is None or account.password_hash != proof.password_hash:
        raise Denied(409, "That account changed just now. Try again.")
    return account


def _found(db: Session, mode: str, name: str, account: Account) -> Member:
    owner = lifecycle.found(db, mode, name, account.email)
    owner.account_id = account.id
    return owner


def _open(db: Session, account: Account, team_id: str | None = None) -> str:
    oldest = select(Member.team_id).filter_by(account_id=account.id).order_by(col(Member.created))
    team_id = team_id or db.exec(oldest).first()
    return passes.issue(db, "session", account_id=account.id, team_id=team_id)


def _by_address(db: Session, email: str) -> Account | None:
    return db.exec(select(Account).filter_by(email=email)).first()
