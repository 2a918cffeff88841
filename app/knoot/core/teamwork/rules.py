"""Teamwork's part of the core's two entry points, and what follows from them by itself."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from knoot.core.commands import Context, Refused
from knoot.core.events import NEVER, Event, MailRead, SessionEnded, SessionEvent
from knoot.core.state import State
from knoot.core.teamwork import asks, chat, holds, planning, presence, roster, tasks, tickets
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e

IDLE_INTERVAL = timedelta(hours=1)
OFFLINE = "The relay is unreachable, and only it can decide that. Try again when it is back."
_QUEUED_OFFLINE = (c.Turn, c.Progress, c.Introduce, c.Say, c.Reply)
# How a bot's turn ends. These are queued too, but mean nothing until the relay has decided.
_LEFT_TO_THE_RELAY = (c.Conclude, c.Decline, c.DeclineTask)


def decide(state: State, command: c.Act, context: Context) -> list[Event]:
    if context.offline and isinstance(command, _LEFT_TO_THE_RELAY):
        return []
    if context.offline and not isinstance(command, _QUEUED_OFFLINE):
        raise Refused(OFFLINE)
    match command:
        case c.Turn():
            return presence.turn(state, command, context)
        case c.Progress():
            return holds.progress(state, command, context)
        case c.Step():
            return presence.step(state, command, context)
        case c.StopTurn():
            return presence.stop(state, command, context)
        case c.DeclineTask():
            return tasks.decline(state, command, context)
        case c.Introduce():
            return presence.introduce(state, command, context)
        case c.SetPolicy():
            return presence.set_policy(state, command, context)
        case c.Say():
            return chat.say(state, command, context)
        case c.Inquire():
            return (asks.inquire if command.expects_reply else chat.tell)(state, command, context)
        case c.Reply():
            return chat.reply(state, command, context)
        case c.Decline():
            return chat.decline(state, command, context)
        case c.CancelAsk():
            return asks.cancel(state, command, context)
        case c.TakeTicket():
            return tickets.take(state, command, context)
        case c.AddTasks():
            return planning.add(state, command, context)
        case c.ClaimTask():
            return tasks.claim(state, command, context)
        case c.Bid():
            return tasks.bid(state, command, context)
        case c.Assign():
            return tasks.assign(state, command, context)
        case c.Conclude():
            return tasks.conclude(state, command, context)
    raise TypeError(f"no rule for {type(command).__name__}")


def settle(state: State, now: datetime, *, is_resuming: bool) -> list[Event]:
    """One step. Its events may have consequences of their own, so repeat it until there are none.

    Asks go first and alone, because the end of one renews its asker's holds.
    """
    lapsed_by = NEVER if is_resuming else now
    return [*asks.settle(state, now)] or [
        *tickets.settle(state, now, lapsed_by),
        *tasks.settle(state, now, lapsed_by),
    ]


def has_consequences(events: Iterable[Event]) -> bool:
    return any(
        isinstance(event, e.TeamEvent | SessionEnded) and not isinstance(event, e.StepTaken)
        for event in events
    )


def next_due(state: State, now: datetime) -> datetime:
    """When `Settle` should next be decided, if nothing happens until then."""
    ends = [ask.deadline for ask in state.teamwork.open_asks()]
    ends += [*tickets.deadlines(state), *tasks.deadlines(state)]
    return min((end for end in ends if end > now), default=now + IDLE_INTERVAL)


def apply(state: State, event: Event) -> None:
    """After the session's own state has changed, and before its mail has."""
    if isinstance(event, SessionEvent):
        presence.apply_to_session(state, event)
    elif isinstance(event, MailRead):
        asks.note_reading(state, event)
    elif isinstance(event, e.TeamEvent):
        roster.remember_person(state, event.by)
        match event:
            case e.Posted():
                chat.apply(state, event)
            case e.HoldsRenewed():
                holds.renew(state, event.by.id, event.ts, event.busy_for)
            case e.TaskAdded():
                planning.apply(state, event)
            case e.TaskEvent():
                tasks.apply(state, event)
        for subject in (presence.apply, tickets.apply, asks.apply):
            subject(state, event)
