"""Whose work a file in a working tree holds. No I/O."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from knoot.core import conflicts
from knoot.core.state import Party, Person, Place, State, fold

CLOCK_SLACK_SECONDS = 0.25


class Owner(Struct, frozen=True):
    party: Party
    is_holder: bool  # else it has only uncommitted work there
    base: str = ""  # the commit that work was done on
    is_latest: bool = True  # no other session has written the file since
    is_local: bool = False  # by this machine's own record, and not by the log


def of_file(state: State, place: Place, path: str) -> list[Owner]:
    """Those whose lease would refuse a write here, and then those with uncommitted work here."""
    holders = [
        Owner(state.party(lease), is_holder=True)
        for lease in state.leases.get(fold(path), ())
        if not lease.soft
        and conflicts.same_line(lease.place, place)
        and conflicts.same_file(lease.path, lease.place, path, place)
    ]
    return holders + [
        Owner(share.by, False, share.base, is_latest=share is change.shares[-1])
        for change in state.changes.get(fold(path), ())
        if change.by.place.tree == place.tree and change.path == path and not change.commit
        for share in reversed(change.shares)
    ]


def writers(state: State, place: Place, path: str, now: datetime, age: float) -> list[Party]:
    """Those who, by the log, can have made a version of a file that is `age` seconds old."""
    logged = [
        change.by
        for change in state.changes.get(fold(path), ())
        if change.by.place.tree == place.tree and change.path == path
        if (now - change.at).total_seconds() <= age + CLOCK_SLACK_SECONDS
    ]
    return logged + [
        state.party(lease)
        for lease in state.leases.get(fold(path), ())
        if lease.place.tree == place.tree and (now - lease.since).total_seconds() >= age
    ]


def files_of_others(state: State, me: Party) -> Iterator[tuple[Place, str]]:
    """Every file that a rival holds or has uncommitted work in, and where. Some come twice."""
    for leases in state.leases.values():
        yield from ((x.place, x.path) for x in leases if conflicts.rivals(x, me))
    for changes in state.changes.values():
        for change in changes:
            if not change.commit and any(x.by.session != me.session for x in change.shares):
                yield change.by.place, change.path


def is_rival(state: State, owner: Owner, me: Party) -> bool:
    if owner.is_holder:
        return conflicts.rivals(owner.party, me)
    return owner.party.session != me.session and not _is_predecessor(state, owner.party, me)


def _is_predecessor(state: State, party: Party, me: Party) -> bool:
    """One that is alone in its tree inherits what its user's ended ones left there: a `/clear`."""
    mine = state.sessions.get(me.session)
    if mine is None or party.person or party.session in state.sessions:
        return False
    is_alone = [x for x in state.sessions.values() if x.place.tree == party.place.tree] == [mine]
    return is_alone and state.handles.get(party.handle.casefold()) == Person(mine.author, mine.name)
