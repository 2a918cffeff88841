"""What time ends: leases, reservations, waits, silent sessions and old changes."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain

from knoot.core import changes, foresight, leases, sessions
from knoot.core.commands import Context
from knoot.core.events import ClaimAcquired, Event, PathFreed
from knoot.core.state import State

# Waits, sessions and changes last long enough to need no alarm of their own.
SWEEP_INTERVAL = timedelta(minutes=1)
WAIT_LIFETIME = timedelta(minutes=30)


def expire(state: State, context: Context) -> list[Event]:
    now = context.now
    held = chain.from_iterable(state.leases.values())
    waits = chain.from_iterable(state.waits.values())
    lapsed = [x for x in held if x.expires <= now and context.decides_for(x.session)]
    old = [x for x in waits if x.since + WAIT_LIFETIME <= now and context.decides_for(x.session)]
    unused = [x for x in chain.from_iterable(state.reservations.values()) if x.expires <= now]
    events = leases.let_go(state, [*old, *unused, *lapsed], "lapsed", context)
    if context.offline:
        return events
    silent = [
        session
        for session in state.sessions.values()
        if session.seen + sessions.IDLE_LIFETIME <= now
        # In this step, not the next: a daemon that is back must learn of it from its welcome.
        and all(lease.expires <= now for lease in state.leases_of(session))
    ]
    events += sessions.ends(silent, "silent")
    return events + changes.expire(state, now) + foresight.expire(state, now)


def next_due(state: State, now: datetime) -> datetime:
    """When `Expire` should next be decided."""
    ends = [lease.expires for on_path in state.leases.values() for lease in on_path]
    ends += [kept.expires for on_path in state.reservations.values() for kept in on_path]
    return min([now + SWEEP_INTERVAL, *ends])


def brought_forward(due: datetime, events: Iterable[Event]) -> datetime:
    for event in events:
        if isinstance(event, ClaimAcquired | PathFreed):
            due = min(due, event.ts + timedelta(seconds=event.seconds))
    return due
