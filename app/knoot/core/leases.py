"""File leases: who may write a file now, who waits for it, and who hears when it is free."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from knoot.core import conflicts, mail, overlaps
from knoot.core import events as e
from knoot.core.commands import Claim, Context, HandOver, Refused, Release, Switch, Take
from knoot.core.events import Event
from knoot.core.state import (
    PERSON,
    Lease,
    Party,
    Session,
    Stake,
    State,
    Wait,
    fold,
    nfc,
    replace_entries,
)

# A renewal is logged once this share of the lease is used, not on every tool call.
RENEWAL_SHARE = 0.1
MAX_LEASED_FILES = 100_000


def claim(state: State, command: Claim, context: Context) -> list[Event]:
    stakes = stakes_of(command, context.session(state, command.session).key)
    if len(state.leases) + len(stakes) > MAX_LEASED_FILES:
        _check_room(state, stakes)
    blocked = [(stake, lease) for stake in stakes if (lease := _blocker(state, stake, context))]
    events: list[Event] = []
    for stake, lease in blocked:
        events += _queue(state, stake, lease, command.mode)
    if blocked and command.mode == "ask":
        return events
    unavailable = {stake.path for stake, _ in blocked}
    for stake in stakes:
        if stake.path in unavailable:
            continue
        if command.mode == "await":
            events += _already_free(state, stake)
        elif (lease := conflicts.own_lease(state, stake)) is None:
            events.append(_acquire(state, stake, command.seconds))
            events += overlaps.warnings(state, stake, context)
        elif context.now >= _renewal_due(lease):
            events.append(_renewed(state.sessions[stake.session], [lease], path=lease.path))
    return events


def _check_room(state: State, stakes: Sequence[Stake]) -> None:
    new = {fold(stake.path) for stake in stakes if fold(stake.path) not in state.leases}
    if len(state.leases) + len(new) > MAX_LEASED_FILES:
        raise Refused(
            f"A repository can have {MAX_LEASED_FILES:,} files leased at once, and this one is "
            "there. `knoot who` shows who holds them."
        )


def stakes_of(command: Claim, session: str) -> list[Stake]:
    """One stake for each distinct file that the command names."""
    soft = {nfc(path) for path in command.soft}
    paths = {
        fold(path) if command.place.caseless else path: path for path in map(nfc, command.paths)
    }
    return [
        Stake(
            path=path,
            session=session,
            agent=command.agent,
            place=command.place,
            strict=command.strict,
            soft=path in soft,
        )
        for path in paths.values()
    ]


def renew(state: State, session: Session, now: datetime) -> list[Event]:
    """Activity renews a session's leases, except those that someone is waiting for."""
    if not session.held or now < session.renewal_due:
        return []
    leases = [x for x in state.leases_of(session) if not conflicts.is_contested(state, x)]
    return [_renewed(session, leases)] if leases else []


def release(state: State, command: Release, context: Context) -> list[Event]:
    session = state.sessions.get(context.key(command.session))
    if session is None:
        return []
    leases = [
        lease
        for lease in state.leases_of(session)
        if command.agent in (None, lease.agent) and command.tree in (None, lease.place.tree)
    ]
    if command.paths is not None:
        exact = {nfc(path) for path in command.paths}
        folded = {fold(path) for path in exact}
        leases = [
            lease
            for lease in leases
            if lease.path in exact or (lease.place.caseless and fold(lease.path) in folded)
        ]
    return let_go(state, leases, command.reason)


def let_go(state: State, leases: Sequence[Lease], reason: str) -> list[Event]:
    """Release `leases`, and tell each waiter that nothing else is in the way of."""
    released = [e.ClaimReleased(**_about(state, x), lease=x.id, reason=reason) for x in leases]
    return [*released, *_freed(state, leases, reason, successors=())]


def abandon(state: State, waits: Iterable[Wait], reason: str) -> list[Event]:
    return [e.ClaimAbandoned(**_about(state, wait), reason=reason) for wait in waits]


def hand_over(state: State, command: HandOver, context: Context) -> list[Event]:
    session = state.sessions.get(context.key(command.session))
    if session is None or not command.agent:
        return []
    before = [lease for lease in state.leases_of(session) if lease.agent == command.agent]
    after = [replace(lease, agent="") for lease in before]
    moves = [e.ClaimMoved(**_about(state, lease), lease=lease.id) for lease in after]
    return [*moves, *_freed(state, before, "finished", after)]


def take(state: State, command: Take, context: Context) -> list[Event]:
    taker = mail.sender(state, command.session, command.name, context)
    leases: dict[int, Lease] = {}
    for path in map(nfc, command.paths):
        stake = Stake(path=path, session=taker.session, place=command.place)
        others = [x for x in state.leases.get(fold(path), ()) if conflicts.meets(x, stake)]
        # Holders on other branches are left alone while there is one in the taker's own way.
        in_the_way = [lease for lease in others if conflicts.same_line(lease.place, stake.place)]
        if not others:
            raise Refused(f"Nobody else holds {path}. `knoot who` lists what is held.")
        leases |= {lease.id: lease for lease in in_the_way or others}
    taken = list(leases.values())
    notices = [e.ClaimTaken(path=x.path, holder=state.party(x), by=taker) for x in taken]
    return [*let_go(state, taken, "taken"), *notices]


def switch(state: State, command: Switch, context: Context) -> list[Event]:
    """Recheck a tree's leases on its new branch. One that was there first keeps the file."""
    place = command.place
    before = [
        lease
        for session in state.sessions.values()
        if context.owns(session.key)
        for lease in state.leases_of(session)
        if lease.place.tree == place.tree and lease.place.branch != place.branch
    ]
    events: list[Event] = []
    kept: list[Lease] = []
    for lease in before:
        moved = replace(lease, place=place)
        holder = _blocker(state, moved, context, apart_from=before)
        if holder:
            about = _about(state, lease)
            events.append(e.ClaimReleased(**about, lease=lease.id, reason="switched"))
            events += _queue(state, moved, holder, "made")
        else:
            kept.append(moved)
            events.append(e.ClaimMoved(**_about(state, moved), lease=lease.id))
            events += overlaps.warnings(state, moved, context)
    return events + _freed(state, before, "switched", kept)


def _blocker(
    state: State, stake: Stake, context: Context, apart_from: Sequence[Lease] = ()
) -> Lease | None:
    for lease in conflicts.blockers(state, stake):
        # Offline, a lease from another machine may be long gone, so it only earns a warning.
        if lease not in apart_from and context.decides_for(lease.session):
            return lease
    return None


def _queue(state: State, stake: Stake, lease: Lease, mode: str) -> list[Event]:
    """Register interest in a held file, and tell whoever should know."""
    is_new = not conflicts.is_waiting(state, stake)
    if mode == "await" and not is_new:
        return []
    holder, waiter = state.party(lease), state.party(stake)
    kind = e.ClaimDenied if mode == "ask" else e.ClaimAwaited
    events: list[Event] = [
        kind(**_about(state, stake), holder=holder, expires=lease.expires, strict=stake.strict)
    ]
    if mode == "made":
        events.append(e.DoubleClaim(path=stake.path, first=holder, second=waiter))
    if is_new and (wait := conflicts.wait_leading_back(state, lease, stake)):
        events.append(e.Deadlock(path=stake.path, first=holder, second=waiter, awaited=wait.path))
    return events


def _already_free(state: State, stake: Stake) -> list[Event]:
    """The file came free before the relay knew that anyone was waiting."""
    if mail.has_letter(state, stake.session, "freed", stake.path):
        return []
    nobody = Party(session="", handle="")
    return [e.PathFreed(path=stake.path, holder=nobody, reason="", waiters=[state.party(stake)])]


def _freed(
    state: State, leaving: Sequence[Lease], reason: str, successors: Sequence[Lease]
) -> list[Event]:
    """One `path_freed` for each spelling of a file that those now free to go on asked for."""
    gone = {lease.id for lease in leaving}
    freed: dict[str, e.PathFreed] = {}
    for key, lease in {fold(lease.path): lease for lease in leaving}.items():
        if key not in state.waits:
            continue
        staying = [x for x in state.leases[key] if x.id not in gone]
        staying += [x for x in successors if fold(x.path) == key]
        for wait in state.waits[key]:
            if any(conflicts.blocks(x, wait) for x in staying):
                continue
            holder = state.party(lease)
            notice = e.PathFreed(path=wait.path, holder=holder, reason=reason, waiters=[])
            freed.setdefault(wait.path, notice).waiters.append(state.party(wait))
    return list(freed.values())


def _renewal_due(lease: Lease) -> datetime:
    return lease.expires - timedelta(seconds=lease.seconds * (1 - RENEWAL_SHARE))


def _acquire(state: State, stake: Stake, seconds: float) -> Event:
    about = _about(state, stake)
    return e.ClaimAcquired(**about, seconds=seconds, strict=stake.strict, soft=stake.soft)


def _renewed(session: Session, leases: Iterable[Lease], path: str = "") -> Event:
    ids = [lease.id for lease in leases]
    return e.ClaimRenewed(session=session.key, handle=session.handle, leases=ids, path=path)


def _about(state: State, stake: Stake) -> dict[str, Any]:
    """The fields that every file event has."""
    session = state.sessions[stake.session]
    return {
        "session": session.key,
        "handle": session.handle,
        "intent": session.intent,
        "path": stake.path,
        "agent": stake.agent,
        "place": stake.place,
        "person": session.client == PERSON,
    }


def apply(state: State, event: Event) -> None:
    match event:
        case e.ClaimAcquired():
            _grant(state, event)
        case e.ClaimAwaited():
            wait = Wait(**_stake_fields(event), since=event.ts)
            stop_waiting(state, wait)  # it may have waited from another branch
            state.waits.setdefault(fold(wait.path), []).append(wait)
            state.sessions[wait.session].awaited.add(fold(wait.path))
        case e.ClaimAbandoned():
            stop_waiting(state, _stake_of(event.party, event.path))
        case e.ClaimRenewed():
            _extend(state, event)
        case e.ClaimMoved():
            for lease in state.leases[fold(event.path)]:
                if lease.id == event.lease:
                    lease.agent, lease.place = event.agent, event.place
        case e.ClaimReleased():
            key = fold(event.path)
            staying = [lease for lease in state.leases[key] if lease.id != event.lease]
            replace_entries(state.leases, key, staying)
            if all(lease.session != event.session for lease in staying):
                state.sessions[event.session].held.discard(key)
        case e.PathFreed():
            for waiter in event.waiters:
                stop_waiting(state, _stake_of(waiter, event.path))


def _stake_of(party: Party, path: str) -> Stake:
    return Stake(path=path, session=party.session, agent=party.agent, place=party.place)


def _stake_fields(event: e.ClaimAcquired | e.ClaimAwaited) -> dict[str, Any]:
    names = ("path", "session", "agent", "place", "strict")
    return {name: getattr(event, name) for name in names}


def _grant(state: State, event: e.ClaimAcquired) -> None:
    expires = event.ts + timedelta(seconds=event.seconds)
    lease = Lease(
        **_stake_fields(event),
        soft=event.soft,
        id=event.seq,
        since=event.ts,
        seconds=event.seconds,
        expires=expires,
    )
    session = state.sessions[event.session]
    due = _renewal_due(lease)
    session.renewal_due = min(session.renewal_due, due) if session.held else due
    session.held.add(fold(event.path))
    state.leases.setdefault(fold(event.path), []).append(lease)
    stop_waiting(state, lease)


def _extend(state: State, event: e.ClaimRenewed) -> None:
    session, ids = state.sessions[event.session], set(event.leases)
    candidates = state.leases[fold(event.path)] if event.path else state.leases_of(session)
    leases = [lease for lease in candidates if lease.id in ids]
    for lease in leases:
        lease.expires = event.ts + timedelta(seconds=lease.seconds)
    if not event.path:
        session.renewal_due = min(map(_renewal_due, leases))


def stop_waiting(state: State, stake: Stake) -> None:
    key = fold(stake.path)
    waits = [wait for wait in state.waits.get(key, ()) if not conflicts.same_stake(wait, stake)]
    replace_entries(state.waits, key, waits)
    if all(wait.session != stake.session for wait in waits):
        state.sessions[stake.session].awaited.discard(key)
