"""Taking from a restored database all that has been taken away since it was backed up."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlmodel import Session, delete, insert, select, update

from knoot.core.text import count, quote
from knoot.core.wire import LOCAL_TEAM
from knoot.relay import bodies
from knoot.relay.operating import notes, suspension
from knoot.relay.operating.access_states import AccessState, issued
from knoot.relay.storage.columns import SUSPENDED
from knoot.relay.tables import (
    Account,
    DeletedRepo,
    EntryRow,
    Invitation,
    Member,
    Pass,
    Room,
    RoomMember,
    StreamRow,
    Team,
    now,
)
from knoot.relay.teams import (
    audit,
    invitations,
    keys,
    lifecycle,
    members,
    passes,
    repos,
    rooms,
    roster,
)
from knoot.relay.teams.caller import RANKS, Caller


def carry_over(
    db: Session, backup: AccessState, states: Sequence[AccessState], *, is_certain: bool
) -> list[str]:
    """`states` are newest first. Returns a line for each change."""
    suspension.lift(db, {way.id for way in suspension.suspended(db)})
    changes = [x for state in states[::-1] for x in _Narrowing(db, backup, state).run()]
    entering = _able_to_enter(states)
    for team in _live_teams(db):
        changes += _keep_an_owner(db, team, states)
        changes += _locked_out(db, team, entering)
        by = Caller.operator_of(team)
        audit.record(db, by, "relay.restore", "restored the relay from a backup")
    if not is_certain:
        suspension.suspend_all(db)
    suspension.suspend(db, _still_suspended(states))
    gap = f"{backup.latest.isoformat()}/{now().isoformat()}"
    notes.write(db, "gaps", " ".join(sorted({*backup.gaps, gap})))
    return changes


def _live_teams(db: Session) -> list[Team]:
    """A deleted team keeps its row, with its id for a name."""
    return [x for x in db.exec(select(Team)) if x.id == LOCAL_TEAM or x.name != x.id]


def _still_suspended(states: Sequence[AccessState]) -> set[str]:
    ids: set[str] = set()
    for state in states[::-1]:
        ids -= {*state.keys, *state.members}
        ids |= {x.id for x in state.keys.values() if x.digest.startswith(SUSPENDED)}
        ids |= state.suspended_links.keys()
    return ids


def _able_to_enter(states: Sequence[AccessState]) -> set[str]:
    ids: set[str] = set()
    for state in states[::-1]:
        ids = (ids - state.members.keys()) | state.able_to_enter
    return ids


def _locked_out(db: Session, team: Team, entering: set[str]) -> Iterator[str]:
    """Whoever has changed keys since has neither: the old is revoked, and the new is unknown."""
    with_key = {holder.id for key, holder in keys.of_team(db, team.id) if not key.revoked}
    for member in roster.everyone(db, team.id):
        if member.id in entering and not (member.id in with_key or member.account_id):
            command = shlex.join(["knoot", "admin", "key", member.email, "--team", team.name])
            yield f"{team.name}: {member.email} has no key or password left. Run `{command}`"


def _keep_an_owner(db: Session, team: Team, states: Sequence[AccessState]) -> Iterator[str]:
    """A team that has changed hands would be left with nobody to run it."""
    for state in states:
        if any(member.role == "owner" for member in roster.everyone(db, team.id)):
            return
        for owner in state.members.values():
            if (owner.team_id, owner.role, owner.removed) == (team.id, "owner", None):
                known = select(Member).filter_by(team_id=team.id, email=owner.email)
                member = db.exec(known).first() or Member(
                    id=owner.id, team_id=team.id, email=owner.email, role="owner"
                )
                member.role, member.removed = "owner", None
                db.add(member)
                yield f"{team.name}: {owner.email} is its owner"


class _Narrowing:
    """By one copy. Each step yields a line for what it changed."""

    def __init__(self, db: Session, backup: AccessState, state: AccessState) -> None:
        self._db, self._state = db, state
        self._is_successor = state.descends_from(backup)
        self._parted = state.parted_from(backup)

    def run(self) -> Iterator[str]:
        for team in _live_teams(self._db):
            name = team.name
            yield from (f"{name}: {change}" for change in self._team(team))
        yield from self._accounts()
        for row in self._db.exec(select(Pass)).all():
            if self._state.passes.lacks(row.digest) and self._saw(issued(row)):
                self._db.delete(row)

    def _saw(self, made: datetime) -> bool:
        return made <= self._parted

    def _team(self, team: Team) -> Iterator[str]:
        if team.id in self._state.deleted_teams:
            lifecycle.remove(self._db, Caller.operator_of(team), team.name)
            yield "the team is deleted"
            return
        yield from self._keys(team)
        yield from self._members(team)
        yield from self._invitations(team)
        yield from self._rooms_and_repos(team)
        yield from self._memory(team)

    def _keys(self, team: Team) -> Iterator[str]:
        for key, holder in keys.of_team(self._db, team.id):
            later = self._state.keys.get(key.id)
            if later and later.revoked and not key.revoked:
                key.revoked = later.revoked
                keys.end(self._db, key)
                yield f"the key {key.id} of {holder.email} is revoked"

    def _members(self, team: Team) -> Iterator[str]:
        db, suspended = self._db, self._state.suspended_links
        for member in roster.everyone(db, team.id):
            if (later := self._state.members.get(member.id)) is None:
                continue
            if later.removed:
                members.shut_out(db, member, later.removed)
                yield f"{member.email} is removed"
                continue
            if RANKS.get(later.role, RANKS["owner"]) < RANKS[member.role]:
                member.role = later.role
                yield f"{member.email} has the role {member.role}"
            account_id = suspended.get(member.id, later).account_id
            if member.account_id in (None, account_id):
                continue
            if self._is_successor and account_id and db.get(Account, account_id):
                member.account_id, member.linked_with = account_id, later.linked_with
            else:
                passes.unlink(db, member)
                yield f"the password of {member.email} does not open the team"

    def _invitations(self, team: Team) -> Iterator[str]:
        for sent in self._db.exec(select(Invitation).filter_by(team_id=team.id)).all():
            made = sent.expires - invitations.LIFETIME
            if self._state.invitations.lacks(sent.digest) and self._saw(made):
                self._db.delete(sent)
                yield f"the invitation to {sent.email} is used or withdrawn"

    def _rooms_and_repos(self, team: Team) -> Iterator[str]:
        db, state = self._db, self._state
        closed = []
        for room in rooms.of_team(db, team.id):
            if state.rooms.lacks(room.id):
                if self._is_successor:
                    yield f"the room {quote(room.name)} is closed"
                    room.name = room.id  # another may have taken its name
                    closed.append(room.id)
                continue
            for membership in db.exec(select(RoomMember).filter_by(room_id=room.id)).all():
                if state.room_members.lacks((room.id, membership.member_id)):
                    db.delete(membership)
                    email = db.get_one(Member, membership.member_id).email
                    yield f"{email} is out of the room {quote(room.name)}"
        for (team_id, repo), later in (state.deleted_repos | state.repos).items():
            if team_id == team.id:
                yield from self._repo(team, repo, later.room_id, later.erased, closed)
        for room_id in closed:
            db.exec(delete(RoomMember).filter_by(room_id=room_id))
            # Only a damaged copy leaves a repository here. With no members, it is nobody's.
            if not db.exec(select(StreamRow).filter_by(room_id=room_id)).first():
                db.exec(update(DeletedRepo).filter_by(room_id=room_id).values(room_id=None))
                db.exec(delete(Room).filter_by(id=room_id))

    def _repo(
        self, team: Team, repo: str, room_id: str | None, erased: datetime | None, closed: list[str]
    ) -> Iterator[str]:
        db, which = self._db, {"team_id": team.id, "repo": repo}
        stream = db.exec(select(StreamRow).filter_by(**which)).first()
        known = stream or db.get(DeletedRepo, (team.id, repo))
        general = rooms.of_team(db, team.id)[0].id
        was_in = known.room_id if known else general
        if room_id == general and was_in not in closed:
            room_id = was_in  # opening it up is undone, like any other grant
        if room_id and room_id != was_in:
            self._bring_room(team, room_id)
        if stream and erased and erased > stream.created:
            repos.erase(db, stream)
            yield f"the repository {repo} is deleted"
        elif stream:
            if room_id and room_id != was_in:
                stream.room_id = room_id
                yield f"the repository {repo} is in {quote(db.get_one(Room, room_id).name)}"
            return
        # A machine that still uses it would otherwise bring it back in `general`.
        if erased or room_id != was_in:
            erased = erased or (known.erased if known else None)
            db.exec(delete(DeletedRepo).filter_by(**which))
            db.exec(insert(DeletedRepo).values(**which, room_id=room_id, erased=erased))

    def _bring_room(self, team: Team, room_id: str) -> None:
        """With its people, who would otherwise lose a repository that they have always had."""
        db, later = self._db, self._state.rooms.get(room_id)
        if db.get(Room, room_id) is None:
            taken = {room.name for room in rooms.of_team(db, team.id)}
            name = later.name if later and later.name not in taken else room_id
            db.add(Room(id=room_id, team_id=team.id, name=name))
            db.flush()
        for member in roster.everyone(db, team.id):
            if (room_id, member.id) in self._state.room_members:
                db.merge(RoomMember(room_id=room_id, member_id=member.id))

    def _memory(self, team: Team) -> Iterator[str]:
        for stream in repos.of_team(self._db, team.id):
            forgotten = [
                row
                for row in self._db.exec(select(EntryRow).filter_by(stream_id=stream.id))
                if self._state.entries.lacks((stream.id, row.id)) and self._saw(row.created)
            ]
            bodies.erase(self._db, forgotten)
            if listed := sum(row.is_listed for row in forgotten):
                yield f"{count(listed, 'memory entry')} of {stream.repo} erased"

    def _accounts(self) -> Iterator[str]:
        db = self._db
        for account in db.exec(select(Account)).all():
            later = self._state.accounts.get(account.id)
            if later and later.password_hash != account.password_hash:
                if self._is_successor:
                    account.password_hash, account.made_with = later.password_hash, later.made_with
                    yield f"{account.email} has their newer password"
                else:  # of two branches, nothing says whose is the newer
                    account.password_hash = None
                    passes.end_all(db, account.id)
                    yield f"{account.email} needs `knoot admin reset-password`"
            elif self._state.accounts.lacks(account.id) and self._saw(account.created):
                for member in db.exec(select(Member).filter_by(account_id=account.id)).all():
                    passes.unlink(db, member)
                passes.end_all(db, account.id)
                db.delete(account)
                yield f"the account of {account.email} is deleted"
