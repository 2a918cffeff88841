"""Warnings for two writers on one line of work, whom no lease keeps apart."""

from knoot.core import conflicts
from knoot.core.commands import Context
from knoot.core.events import Event, Overlap
from knoot.core.state import Lease, Party, Stake, State, fold, put_newest

MAX_REMEMBERED = 2_000


def warnings(state: State, stake: Stake, context: Context) -> list[Event]:
    """For a lease that is new, or new to its branch. Each side hears once."""
    me = state.party(stake)
    events: dict[str, Event] = {}
    for lease in state.leases.get(fold(stake.path), ()):
        if lease.expires <= context.now or not (why := _why(lease, stake)):
            continue
        other = state.party(lease)
        told = [
            listener.session
            for listener, about in ((other, me), (me, other))
            if _topic(stake.path, about) not in state.sessions[listener.session].warned
        ]
        if told:
            overlap = Overlap(path=stake.path, first=other, second=me, why=why, told=told)
            events.setdefault(_topic(stake.path, other), overlap)
    return list(events.values())


def _why(lease: Lease, stake: Stake) -> str:
    """Empty if the two need not hear of each other."""
    if conflicts.blocks(lease, stake):
        return "unconfirmed"  # or it would have been refused
    is_shared = conflicts.meets(lease, stake) and conflicts.same_line(lease.place, stake.place)
    return "unleased" if is_shared else ""


def _topic(path: str, other: Party) -> str:
    # By branch, not by subagent: a lease passes to the parent, and that is no news.
    return f"{other.session} {other.place.branch} {fold(path)}"


def apply(state: State, event: Event) -> None:
    if isinstance(event, Overlap):
        for listener, about in ((event.first, event.second), (event.second, event.first)):
            if listener.session in event.told:
                warned = state.sessions[listener.session].warned
                put_newest(warned, _topic(event.path, about), None, limit=MAX_REMEMBERED)
