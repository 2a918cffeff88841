"""Whose work a commit is, and whether dropping it harms them. No I/O."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from knoot.core.state import Party, State, fold
from knoot.daemon.commits.drops import Drop, Dropped
from knoot.daemon.commits.records import MadeBy, Origin
from knoot.daemon.workspace import owners
from knoot.git.refs import DETACHED_PREFIX, branch_of


class Harm(Struct, frozen=True):
    drop: Drop
    dropped: Dropped
    owners: Sequence[Party]  # none if it is a person's, or came from a remote


class Ownership(Struct, frozen=True):
    state: State
    origins: Mapping[str, Origin]  # of every clone on this machine
    is_local: Callable[[str], bool]  # whether a session is this machine's

    def makers(self, commit: str) -> list[Party]:
        origin = self.origins.get(commit)
        return [self.as_now(party) for party in origin.makers] if origin else []

    def sharers(self, commit: str, but_for: Sequence[Party] = ()) -> list[Party]:
        origin = self.origins.get(commit)
        found = map(self.as_now, origin.sharers if origin else ())
        return [x for x in found if all(self.is_rival(x, other) for other in but_for)]

    def owners(self, drop: Drop, dropped: Dropped) -> list[Party]:
        return self.makers(dropped.commit.id) or self._writers_elsewhere(drop, dropped)

    def is_own(self, commit: str, me: Party) -> bool:
        return any(not self.is_rival(party, me) for party in self.makers(commit))

    def is_rival(self, party: Party, me: Party) -> bool:
        return owners.is_rival(self.state, owners.Owner(party, is_holder=False), me)

    def is_live(self, party: Party) -> bool:
        return party.session in self.state.sessions

    def as_now(self, party: Party) -> Party:
        session = self.state.sessions.get(party.session)
        return session.party() if session else party

    def is_missed(self, drop: Drop, dropped: Dropped) -> bool:
        """Whether its owner has lost something, supposing that another dropped it."""
        origin = self.origins.get(dropped.commit.id)
        if drop.ref.startswith(DETACHED_PREFIX):  # it passes over all sorts, as in a rebase
            is_work = origin is not None and origin.making is not MadeBy.REPLAY
            return is_work and dropped.is_gone and not dropped.copy
        if dropped.is_gone and not dropped.copy:
            return True
        if dropped.copy_stays or not drop.remains:
            return False
        # It is safe on another ref, but a session at work counts on having it on this one.
        live = [party for party in self.owners(drop, dropped) if self.is_live(party)]
        branches = {origin.branch} if origin else {party.place.branch for party in live}
        return bool(live) and branch_of(drop.ref) in branches - {""}

    def _writers_elsewhere(self, drop: Drop, dropped: Dropped) -> list[Party]:
        """The log has no commits, but it has who wrote which files on top of which."""
        commit, branch = dropped.commit, branch_of(drop.ref)
        found = {
            change.by.session: self.as_now(change.by)
            for path in dropped.files
            for change in self.state.changes.get(fold(path), ())
            if not self.is_local(change.by.session)
            and (
                change.commit == commit.id
                or (change.by.place.branch == branch and change.base in commit.parents)
                or (change.by.place.branch == branch and change.shares[-1].base in commit.parents)
            )
        }
        return list(found.values())
