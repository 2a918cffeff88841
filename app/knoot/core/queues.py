"""Waiting for a file: in the order of asking, and with the file kept briefly for whoever is next.

Every wait has a lease or a reservation in its way. Whatever ends one of those calls `call_next`.
"""

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from knoot.core import conflicts, mail
from knoot.core import events as e
from knoot.core.commands import Context
from knoot.core.events import Event
from knoot.core.state import Lease, Party, Reservation, Stake, State, Wait, fold, replace_entries

RESERVED_SECONDS = 60


def reservation_against(state: State, stake: Stake, context: Context) -> Reservation | None:
    """One whose owner waits for this very asker gives way, or two patches could trade for ever."""
    for kept in conflicts.reservations_against(state, stake):
        is_ring = conflicts.wait_leading_back(state, kept, stake, conflicts.obstacles)
        if context.decides_for(kept.session) and not is_ring:
            return kept
    return None


def join(state: State, stake: Stake, obstacle: Lease | Reservation, mode: str) -> list[Event]:
    """Register interest in a file that is another's, and tell whoever should know."""
    is_new = not conflicts.is_waiting(state, stake)
    if mode == "await" and not is_new:
        return []
    holder = state.party(obstacle)
    kind = e.ClaimDenied if mode == "ask" else e.ClaimAwaited
    events: list[Event] = [
        kind(
            **e.about(state, stake),
            holder=holder,
            expires=obstacle.expires,
            strict=stake.strict,
            reserved=isinstance(obstacle, Reservation),
            ahead=_ahead_of(state, stake),
        )
    ]
    if mode == "made":
        events.append(e.DoubleClaim(path=stake.path, first=holder, second=state.party(stake)))
    elif isinstance(obstacle, Lease):
        events += _tell_holder(state, obstacle, stake)
    if is_new and isinstance(obstacle, Lease):
        events += _deadlock(state, obstacle, stake)
    return events


def already_free(state: State, stake: Stake) -> list[Event]:
    """The file came free before the relay knew that anyone was waiting."""
    if mail.has_letter(state, stake.session, "freed", stake.path):
        return []
    nobody = Party(session="", handle="")
    return [e.PathFreed(path=stake.path, holder=nobody, reason="", waiters=[state.party(stake)])]


def behind_new_lease(state: State, holder: Stake, context: Context) -> list[Event]:
    """Those who go on waiting now wait for `holder`."""
    key = fold(holder.path)
    ended = [x for x in state.reservations.get(key, ()) if _is_ended_by(holder, x)]
    events: list[Event] = []
    for waiter in [*ended, *state.waits.get(key, ())]:
        if conflicts.blocks(holder, waiter):
            events += _tell_holder(state, holder, waiter) + _deadlock(state, holder, waiter)
    return events + call_next(state, ended, "", context, successors=[holder])


def call_next(
    state: State,
    leaving: Sequence[Stake],
    reason: str,
    context: Context,
    *,
    successors: Sequence[Stake] = (),
    first: Sequence[Stake] = (),
) -> list[Event]:
    """Keep each file for the earliest waiters that nothing is in the way of, and tell them.

    `successors` take the place of some that are leaving. `first` go to the head of the queue.
    """
    gone = set(map(id, leaving))
    freed = {fold(x.path): x for x in leaving if isinstance(x, Lease | Reservation)}
    events: list[Event] = []
    for key, last in freed.items():
        if key not in state.waits:
            continue
        holders = [x for x in successors if fold(x.path) == key]
        holders += [x for x in state.holds_on(key) if id(x) not in gone]
        for waiter in [*(x for x in first if fold(x.path) == key), *state.waits[key]]:
            is_waiting = id(waiter) not in gone and context.decides_for(waiter.session)
            if is_waiting and not any(_settles(holder, waiter) for holder in holders):
                holders.append(waiter)
                events.append(_freed(state, last, reason, waiter))
    return events


def _settles(holder: Stake, waiter: Stake) -> bool:
    return conflicts.blocks(holder, waiter) or conflicts.same_stake(holder, waiter)


def _freed(state: State, last: Lease | Reservation, reason: str, waiter: Stake) -> Event:
    """Whoever let a reservation go has changed nothing, so the news is still of the last lease."""
    holder, reason = (state.party(last), reason) if isinstance(last, Lease) else last.freed_by
    return e.PathFreed(
        path=waiter.path,
        holder=holder,
        reason=reason,
        waiters=[state.party(waiter)],
        seconds=min(RESERVED_SECONDS, last.seconds),
    )


def _ahead_of(state: State, stake: Stake) -> int:
    key = fold(stake.path)
    earlier = takewhile(lambda x: not conflicts.same_stake(x, stake), state.waits.get(key, ()))
    return sum(conflicts.blocks(x, stake) for x in [*state.reservations.get(key, ()), *earlier])


def _tell_holder(state: State, holder: Stake, waiter: Stake) -> list[Event]:
    leases = (x for x in state.leases.get(fold(holder.path), ()) if x.session == holder.session)
    if any(waiter.session in lease.told_of for lease in leases):
        return []
    return [e.HolderTold(path=holder.path, first=state.party(holder), second=state.party(waiter))]


def _deadlock(state: State, holder: Stake, waiter: Stake) -> list[Event]:
    if not (wait := conflicts.wait_leading_back(state, holder, waiter, conflicts.blockers)):
        return []
    first, second = state.party(holder), state.party(waiter)
    return [e.Deadlock(path=waiter.path, first=first, second=second, awaited=wait.path)]


def _is_ended_by(holder: Stake, kept: Reservation) -> bool:
    """It is used, by its owner or by their parent or subagent, or else it is overtaken."""
    is_theirs = not conflicts.rivals(holder, kept)
    is_same = conflicts.same_file(holder.path, holder.place, kept.path, kept.place)
    return (is_theirs and is_same) or conflicts.blocks(holder, kept)


def apply(state: State, event: Event) -> None:
    match event:
        case e.ClaimAwaited():
            _enqueue(state, Wait(**event.stake_fields, strict=event.strict, since=event.ts))
        case e.ClaimAcquired() if state.is_awaited(fold(event.path)):
            holder = Stake(**event.stake_fields, soft=event.soft)
            stop_waiting(state, holder)
            _end_reservations(state, holder, event)
        case e.ClaimAbandoned():
            stop_waiting(state, stake := Stake(**event.stake_fields))
            _unreserve(state, stake)
        case e.PathFreed():
            for waiter in event.waiters:
                _reserve(state, waiter, event)
        case e.HolderTold():
            for lease in state.leases[fold(event.path)]:
                if lease.session == event.first.session:
                    lease.told_of.append(event.second.session)


def _enqueue(state: State, wait: Wait, *, is_first: bool = False) -> None:
    """One that asks again keeps its place."""
    key = fold(wait.path)
    waits = state.waits.get(key, [])
    places = (at for at, other in enumerate(waits) if conflicts.same_stake(other, wait))
    place = 0 if is_first else next(places, len(waits))
    stop_waiting(state, wait)
    state.waits.setdefault(key, []).insert(place, wait)
    state.sessions[wait.session].awaited.add(key)


def stop_waiting(state: State, stake: Stake) -> None:
    key = fold(stake.path)
    waits = [wait for wait in state.waits.get(key, ()) if not conflicts.same_stake(wait, stake)]
    replace_entries(state.waits, key, waits)
    if all(wait.session != stake.session for wait in waits):
        state.sessions[stake.session].awaited.discard(key)


def _reserve(state: State, waiter: Party, event: e.PathFreed) -> None:
    key = fold(event.path)
    kept = Reservation(
        path=event.path,
        session=waiter.session,
        agent=waiter.agent,
        place=waiter.place,
        seconds=event.seconds,
        expires=event.ts + timedelta(seconds=event.seconds),
        freed_by=(event.holder, event.reason),
    )
    kept.strict = any(x.strict for x in state.waits.get(key, ()) if conflicts.same_stake(x, kept))
    stop_waiting(state, kept)
    if event.seconds:
        state.reservations.setdefault(key, []).append(kept)


def _unreserve(state: State, stake: Stake) -> None:
    key = fold(stake.path)
    staying = [x for x in state.reservations.get(key, ()) if not conflicts.same_stake(x, stake)]
    replace_entries(state.reservations, key, staying)


def _end_reservations(state: State, holder: Stake, event: Event) -> None:
    """One who is overtaken is first in the queue again."""
    for kept in state.reservations.get(fold(holder.path), ()):
        if _is_ended_by(holder, kept):
            _unreserve(state, kept)
        if conflicts.blocks(holder, kept):
            fields = {name: getattr(kept, name) for name in Stake.__struct_fields__}
            _enqueue(state, Wait(**fields, since=event.ts), is_first=True)
