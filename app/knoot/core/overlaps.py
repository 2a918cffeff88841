"""Warnings for two writers who are both allowed, and whose edits will meet later."""

from collections.abc import Collection, Iterable

from knoot.core import changes, conflicts
from knoot.core.commands import Context
from knoot.core.events import ChangeSettled, Event, Overlap
from knoot.core.state import Change, Party, Stake, State, fold, put_newest

MAX_REMEMBERED = 2_000


def warnings(state: State, stake: Stake, merged: Collection[str], context: Context) -> list[Event]:
    """For a new lease: its overlaps with other holders, and with changes still to be merged."""
    others = _holders(state, stake, context)
    others += [(x.by, "branch") for x in unheard_changes(state, stake) if x.commit not in merged]
    return _tell(state, stake, others) if others else []


def with_holders(state: State, stake: Stake, context: Context) -> list[Event]:
    return _tell(state, stake, _holders(state, stake, context))


def unheard_changes(state: State, stake: Stake) -> list[Change]:
    """Changes to this file on other branches that the stake's session has not been told of."""
    warned = state.sessions[stake.session].warned
    return [
        change
        for change in state.changes.get(fold(stake.path), ())
        if change.by.place.branch != stake.place.branch
        and conflicts.rivals(change.by, stake)
        and conflicts.same_file(change.path, change.by.place, stake.path, stake.place)
        and _topic(stake.path, change.by) not in warned
    ]


def _holders(state: State, stake: Stake, context: Context) -> list[tuple[Party, str]]:
    found = []
    for lease in state.leases.get(fold(stake.path), ()):
        if not conflicts.meets(lease, stake) or lease.expires <= context.now:
            continue
        if not conflicts.same_line(lease.place, stake.place):
            why = "branch"
        else:
            why = "unleased" if lease.soft or stake.soft else "unconfirmed"
        found.append((state.party(lease), why))
    return found


def _tell(state: State, stake: Stake, others: Iterable[tuple[Party, str]]) -> list[Event]:
    me = state.party(stake)
    events: dict[str, Event] = {}
    for other, why in others:
        told = [
            listener.session
            for listener, about in ((other, me), (me, other))
            if listener.session in state.sessions
            and _topic(stake.path, about) not in state.sessions[listener.session].warned
        ]
        if told:
            overlap = Overlap(path=stake.path, first=other, second=me, why=why, told=told)
            events.setdefault(_topic(stake.path, other), overlap)
    return list(events.values())


def _topic(path: str, other: Party) -> str:
    # By branch, not by subagent: a lease passes to the parent, and that is no news.
    return f"{other.session} {other.place.branch} {fold(path)}"


def apply(state: State, event: Event) -> None:
    if isinstance(event, Overlap):
        for listener, about in ((event.first, event.second), (event.second, event.first)):
            if listener.session in event.told:
                warned = state.sessions[listener.session].warned
                put_newest(warned, _topic(event.path, about), None, limit=MAX_REMEMBERED)
    elif isinstance(event, ChangeSettled) and (
        change := changes.find(state, event.path, event.place)
    ):
        for session in state.sessions.values():  # the next change to it is news again
            session.warned.pop(_topic(change.path, change.by), None)
