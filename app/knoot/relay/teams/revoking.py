"""Revoking a key, and with a lost one all that was made with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from knoot.core.text import count
from knoot.relay.errors import Denied
from knoot.relay.tables import Account, Invitation, Member, now
from knoot.relay.teams import audit, invitations, keys, passes, roster, suspended_passwords
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.outcomes import Outcome, Question


@dataclass(frozen=True)
class Grants:
    """What was made with a lost key. Keys are named by id, and the rest by address."""

    keys: list[str] = field(default_factory=list)
    invitations: list[str] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)  # as a way into this team
    accounts: list[str] = field(default_factory=list)  # those that open no team at all

    @property
    def tally(self) -> str:
        kinds = {
            "key": self.keys,
            "invitation": self.invitations,
            "password sign-in": self.passwords,
            "account": self.accounts,
        }
        return ", ".join(count(len(items), noun) for noun, items in kinds.items() if items)


@dataclass(frozen=True, kw_only=True)
class Revocation(Grants, Outcome):
    """What ended with a key, and what the caller lacks the rank to end."""

    revoked: str
    left: Grants
    left_for: str | None  # the lowest role that can end all of it


def revoke(db: Session, caller: Caller, key_id: str, lost: bool) -> Revocation:
    found = next((x for x in keys.of_team(db, caller.team_id) if x[0].id == key_id), None)
    if found is None:
        raise Denied(404, "Your team has no key with that id. `knoot key ls` lists them.")
    key, holder = found
    if holder.id != caller.member_id:
        caller.must_manage("revoke that person's key", holder.role)
    name, was_live, cascade = keys.named(key, holder), not key.revoked, _Cascade(db, caller)
    could_enter = _able_to_enter(db, caller.team_id)
    effects = [keys.ending(db, key, holder)] if was_live else []
    keys.end(db, key)
    if lost:
        effects += cascade.run(key.id)
    if shut_out := sorted(could_enter - _able_to_enter(db, caller.team_id)):
        effects.append(
            "These people cannot sign in until they get a new key or invitation: "
            f"{', '.join(shut_out)}."
        )
    if not caller.has_access(db):
        effects.insert(0, "You lose your own access too.")
    ended, left = cascade.ended.tally, cascade.left.tally
    if changed := bool(was_live or ended):
        detail = f"revoked the key {name}" + " as lost" * lost
        detail += f", which ended {ended}" * bool(ended)
        detail += f", and left {left} for an {cascade.left_for} to end" * bool(left)
        audit.record(db, caller, "key.revoke", detail)
    summary = f"Revoked the key {name}." if was_live else f"The key {name} was revoked already."
    if lost and not (ended or left):
        effects.append("Nothing that was made with it is still in use.")
    verb = "Report lost" if lost else "Revoke"
    question = Question(f"Report the key {name} lost?" if lost else f"Revoke the key {name}?", verb)
    return Revocation(
        **vars(cascade.ended),
        changed=changed,
        summary=summary,
        effects=effects,
        question=question if changed else None,
        revoked=key.id,
        left=cascade.left,
        left_for=cascade.left_for,
    )


def _able_to_enter(db: Session, team_id: str) -> set[str]:
    with_key = {holder.email for key, holder in keys.of_team(db, team_id) if not key.revoked}
    return with_key | {member.email for member in roster.everyone(db, team_id) if member.account_id}


class _Cascade:
    """Whoever has the key may have made themselves other ways in, and more with those.

    What is left keeps its descent, so that reporting the key again with more rank ends it.
    Each step yields a sentence for each thing that it ends.
    """

    def __init__(self, db: Session, caller: Caller) -> None:
        self.ended, self.left = Grants(), Grants()
        self.left_for: str | None = None
        self._db, self._caller = db, caller
        self._tainted: set[str] = set()
        self._refusals: list[str] = []

    def run(self, key_id: str) -> Iterator[str]:
        self._tainted.add(key_id)
        yield from self._keys()
        yield from self._invitations()
        yield from self._passwords()
        yield from self._accounts()
        yield from self._refusals
        if self.left_for:
            yield f"Ask an {self.left_for} to report it too: `knoot key revoke {key_id} --lost`."

    def _may_end(self, what: str, whose: str, role: str) -> bool:
        if whose == self._caller.email or self._caller.manages(role):
            return True
        self.left_for = "owner" if "owner" in (role, self.left_for) else "admin"
        self._refusals.append(f"Your role cannot end {what}.")
        return False

    def _keys(self) -> Iterator[str]:
        # Oldest first: parents before their children.
        for key, holder in keys.of_team(self._db, self._caller.team_id):
            if key.made_with not in self._tainted:
                continue
            self._tainted.add(key.id)
            if key.revoked:
                continue
            if self._may_end(f"the key {keys.named(key, holder)}", holder.email, holder.role):
                self.ended.keys.append(key.id)
                yield keys.ending(self._db, key, holder)
                keys.end(self._db, key)
            else:
                self.left.keys.append(key.id)

    def _invitations(self) -> Iterator[str]:
        query = select(Invitation).where(col(Invitation.made_with).in_(self._tainted))
        query = query.where(Invitation.expires > now()).order_by(col(Invitation.email))
        for sent in self._db.exec(query).all():
            if self._may_end(f"the invitation to {sent.email}", sent.email, sent.role):
                self.ended.invitations.append(sent.email)
                yield invitations.ending(sent)
                self._db.delete(sent)
            else:
                self.left.invitations.append(sent.email)

    def _passwords(self) -> Iterator[str]:
        query = select(Member).where(col(Member.linked_with).in_(self._tainted))
        for member in self._db.exec(query.order_by(col(Member.email))).all():
            if self._may_end(f"the password sign-in of {member.email}", member.email, member.role):
                self.ended.passwords.append(member.email)
                yield passes.unlinking(member)
                passes.unlink(self._db, member)
            else:
                self.left.passwords.append(member.email)

    def _accounts(self) -> Iterator[str]:
        db = self._db
        query = select(Account).where(col(Account.made_with).in_(self._tainted))
        for account in db.exec(query.order_by(col(Account.email))).all():
            # One that still opens a team stays: no team may shut a person out of another.
            opened = db.exec(select(Member).filter_by(account_id=account.id)).first()
            if opened or suspended_passwords.has_any(db, account.id):
                continue
            if self._may_end(f"the account of {account.email}", account.email, "member"):
                self.ended.accounts.append(account.email)
                yield f"The account of {account.email} is erased."
                passes.end_all(db, account.id)
                db.delete(account)
            else:
                self.left.accounts.append(account.email)
        if kept := [x for x in self.ended.passwords if x not in self.ended.accounts]:
            yield (
                f"These accounts remain, outside this team: {', '.join(kept)}. "
                "If someone else chose the password of one, a password reset takes it back."
            )
