"""The two entry points of the core."""

from knoot.core import changes, expiry, foresight, leases, mail, overlaps, queues, sessions
from knoot.core import commands as c
from knoot.core.events import DeviceAdmitted, Event, MemoryChanged, Notice
from knoot.core.foresight import DropFootprints, PublishFootprint, PublishVerdicts
from knoot.core.needs import rules as needs
from knoot.core.state import State
from knoot.core.teamwork import gateways, outcomes
from knoot.core.teamwork import rules as teamwork
from knoot.core.teamwork.commands import Act, Settle

_SUBJECTS = sessions, leases, queues, overlaps, changes, teamwork, mail, foresight, needs
_APPLIERS = [subject.apply for subject in _SUBJECTS]


def decide(state: State, command: c.Command, context: c.Context) -> list[Event]:
    """The events that `command` adds to the log, numbered. Changes nothing; may raise Refused.

    The caller must store them before it applies them or tells anyone.
    """
    events = _dispatch(state, command, context)
    notices = 0
    for seq, event in enumerate(events, state.seq + 1):
        event.seq, event.ts, event.author = seq, context.now, context.author
        if isinstance(event, Notice):
            notices += 1
            event.id = f"{context.id}.{notices}"
    return events


def _dispatch(state: State, command: c.Command, context: c.Context) -> list[Event]:
    match command:
        case c.Claim():
            return leases.claim(state, command, context)
        case c.Announce():
            return sessions.announce(state, command, context)
        case Act():
            return teamwork.decide(state, command, context)
        case Settle():
            return teamwork.settle(state, context.now, is_resuming=command.is_resuming)
        case c.Wrote():
            return changes.wrote(state, command, context)
        case c.Report():
            return changes.report(state, command, context)
        case c.Release():
            return leases.release(state, command, context)
        case c.HandOver():
            return leases.hand_over(state, command, context)
        case c.Take():
            return leases.take(state, command, context)
        case c.Switch():
            return sessions.switch(state, command, context) + leases.switch(state, command, context)
        case c.End():
            return sessions.end(state, command, context)
        case c.Evict():
            left = (y for x in (foresight, needs, gateways) for y in x.evict(state, command.key_id))
            return [*sessions.evict(state, command, context), *left]
        case c.OrphanTasks():
            return outcomes.orphan(state, context)
        case c.Review():
            return changes.review(state, command, context)
        case c.Send():
            return mail.send(state, command, context)
        case c.MarkRead():
            return mail.mark_read(state, command, context)
        case c.NoteMemory(added=added, erased=erased, position=position):
            return [MemoryChanged(added=added, erased=erased, position=position)]
        case c.NoteAdmission():
            return [DeviceAdmitted(email=command.email, fingerprint=command.fingerprint)]
        case PublishFootprint() | DropFootprints() | PublishVerdicts():
            return foresight.decide(state, command, context)
        case needs.ReportNeeds():
            return needs.report(state, command, context)
        case needs.MarkNeeds():
            return needs.mark(state, command, context)
        case c.Expire():
            return expiry.expire(state, context)
    raise TypeError(f"no rule for {type(command).__name__}")


def apply(state: State, event: Event) -> None:
    """Fold the next event of the log into `state`."""
    for apply_to_subject in _APPLIERS:
        apply_to_subject(state, event)
    if isinstance(event, MemoryChanged):
        state.memory = max(state.memory, event.position)
    state.seq = event.seq
