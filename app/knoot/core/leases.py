"""File leases: who may write a file now, and how that ends."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from knoot.core import conflicts, mail, overlaps, queues
from knoot.core import events as e
from knoot.core.commands import Claim, Context, HandOver, Refused, Release, Switch, Take
from knoot.core.events import Event
from knoot.core.state import Lease, Reservation, Session, Stake, State, fold, nfc, replace_entries

# A renewal is logged once this share of the lease is used, not on every tool call.
RENEWAL_SHARE = 0.1
MAX_LEASED_FILES = 100_000


def claim(state: State, command: Claim, context: Context) -> list[Event]:
    stakes = stakes_of(command, context.session(state, command.session).key)
    if len(state.leases) + len(stakes) > MAX_LEASED_FILES:
        _check_room(state, stakes)
    if command.mode != "await" and _meet_nobody(state, stakes):  # as most claims do
        return [_acquire(state, stake, command.seconds) for stake in stakes]
    blocked = [(x, found) for x in stakes if (found := _obstacle(state, x, command.mode, context))]
    events: list[Event] = []
    for stake, obstacle in blocked:
        events += queues.join(state, stake, obstacle, command.mode)
    if blocked and command.mode == "ask":
        return events
    unavailable = {stake.path for stake, _ in blocked}
    for stake in stakes:
        if stake.path in unavailable:
            continue
        if command.mode == "await":
            events += queues.already_free(state, stake)
        elif (lease := conflicts.own_lease(state, stake)) is None:
            events.append(_acquire(state, stake, command.seconds))
            events += overlaps.warnings(state, stake, context)
            events += queues.behind_new_lease(state, stake, context)
        elif context.now >= _renewal_due(lease):
            events.append(_renewed(state.sessions[stake.session], [lease], path=lease.path))
    return events


def _meet_nobody(state: State, stakes: Sequence[Stake]) -> bool:
    for stake in stakes:
        if (key := fold(stake.path)) in state.leases or state.is_awaited(key):
            return False
    return True


def _check_room(state: State, stakes: Sequence[Stake]) -> None:
    new = {fold(stake.path) for stake in stakes if fold(stake.path) not in state.leases}
    if len(state.leases) + len(new) > MAX_LEASED_FILES:
        raise Refused(
            f"A repository can have {MAX_LEASED_FILES:,} files leased at once, and this one has "
            "reached that limit. `knoot who` shows who holds them."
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


def holds_until(state: State, command: Claim, context: Context, when: datetime) -> bool:
    """Whether the session has a lease on each of the files that lasts that long."""
    stakes = stakes_of(command, context.key(command.session))
    found = ((stake, conflicts.own_lease(state, stake)) for stake in stakes)
    return all(
        lease and lease.expires > when and not _obstacle(state, stake, command.mode, context)
        for stake, lease in found
    )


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
    # Only by hand: a session that is just stopping may not have heard yet that it is its turn.
    kept = state.reservations_of(session) if command.reason == "released" else []
    stakes = [
        stake
        for stake in [*state.leases_of(session), *kept]
        if command.agent in (None, stake.agent) and command.tree in (None, stake.place.tree)
    ]
    if command.paths is not None:
        exact = {nfc(path) for path in command.paths}
        folded = {fold(path) for path in exact}
        stakes = [
            stake
            for stake in stakes
            if stake.path in exact or (stake.place.caseless and fold(stake.path) in folded)
        ]
    return let_go(state, stakes, command.reason, context)


def let_go(
    state: State,
    stakes: Sequence[Stake],
    reason: str,
    context: Context,
    first: Sequence[Stake] = (),
) -> list[Event]:
    """End leases, reservations and waits, and tell whoever is next."""
    ended = [
        e.ClaimReleased(**e.about(state, stake), lease=stake.id, reason=reason)
        if isinstance(stake, Lease)
        else e.ClaimAbandoned(**e.about(state, stake), reason=reason)
        for stake in stakes
    ]
    return [*ended, *queues.call_next(state, stakes, reason, context, first=first)]


def hand_over(state: State, command: HandOver, context: Context) -> list[Event]:
    session = state.sessions.get(context.key(command.session))
    if session is None or not command.agent:
        return []
    before = [lease for lease in state.leases_of(session) if lease.agent == command.agent]
    after = [replace(lease, agent="") for lease in before]
    moves = [e.ClaimMoved(**e.about(state, lease), lease=lease.id) for lease in after]
    return [*moves, *queues.call_next(state, before, "finished", context, successors=after)]


def take(state: State, command: Take, context: Context) -> list[Event]:
    """A session that takes a file is next for it. A person only frees it."""
    taker = mail.sender(state, command.session, command.name, context)
    wanted = [Stake(path=nfc(x), session=taker.session, place=command.place) for x in command.paths]
    found: dict[int, Stake] = {}
    for stake in wanted:
        others = [x for x in state.holds_on(fold(stake.path)) if conflicts.meets(x, stake)]
        if command.lease is not None:
            others = [x for x in others if isinstance(x, Lease) and x.id == command.lease]
        # Holders on other branches are left alone while there is one in the taker's own way.
        in_the_way = [x for x in others if conflicts.same_line(x.place, stake.place)]
        if not others:
            raise Refused(f"Nobody else holds {stake.path}. `knoot who` lists what is held.")
        found |= {id(x): x for x in in_the_way or others}
    taken = list(found.values())
    notices = [e.ClaimTaken(path=x.path, holder=state.party(x), by=taker) for x in taken]
    return [*let_go(state, taken, "taken", context, wanted if taker.session else ()), *notices]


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
            about = e.about(state, lease)
            events.append(e.ClaimReleased(**about, lease=lease.id, reason="switched"))
            events += queues.join(state, moved, holder, "made")
        else:
            kept.append(moved)
            events.append(e.ClaimMoved(**e.about(state, moved), lease=lease.id))
            events += overlaps.warnings(state, moved, context)
    return events + queues.call_next(state, before, "switched", context, successors=kept)


def _obstacle(
    state: State, stake: Stake, mode: str, context: Context
) -> Lease | Reservation | None:
    if lease := _blocker(state, stake, context):
        return lease
    # A write that has been made already cannot wait for its turn.
    return None if mode == "made" else queues.reservation_against(state, stake, context)


def _blocker(
    state: State, stake: Stake, context: Context, apart_from: Sequence[Lease] = ()
) -> Lease | None:
    for lease in conflicts.blockers(state, stake):
        # Offline, a lease from another machine may be long gone, so it only earns a warning.
        if lease not in apart_from and context.decides_for(lease.session):
            return lease
    return None


def _renewal_due(lease: Lease) -> datetime:
    return lease.expires - timedelta(seconds=lease.seconds * (1 - RENEWAL_SHARE))


def _acquire(state: State, stake: Stake, seconds: float) -> Event:
    about = e.about(state, stake)
    return e.ClaimAcquired(**about, seconds=seconds, strict=stake.strict, soft=stake.soft)


def _renewed(session: Session, leases: Iterable[Lease], path: str = "") -> Event:
    ids = [lease.id for lease in leases]
    return e.ClaimRenewed(session=session.key, handle=session.handle, leases=ids, path=path)


def apply(state: State, event: Event) -> None:
    match event:
        case e.ClaimAcquired():
            _grant(state, event)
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


def _grant(state: State, event: e.ClaimAcquired) -> None:
    expires = event.ts + timedelta(seconds=event.seconds)
    lease = Lease(
        **event.stake_fields,
        strict=event.strict,
        soft=event.soft,
        id=event.seq,
        since=event.ts,
        seconds=event.seconds,
        expires=expires,
    )
    session = state.sessions[event.session]
    due = _renewal_due(lease)
    session.renewal_due = min(session.renewal_due, due) if session.held else due
    session.held.add(key := fold(event.path))
    state.leases.setdefault(key, []).append(lease)


def _extend(state: State, event: e.ClaimRenewed) -> None:
    session, ids = state.sessions[event.session], set(event.leases)
    candidates = state.leases[fold(event.path)] if event.path else state.leases_of(session)
    leases = [lease for lease in candidates if lease.id in ids]
    for lease in leases:
        lease.expires = event.ts + timedelta(seconds=lease.seconds)
    if not event.path:
        session.renewal_due = min(map(_renewal_due, leases))
