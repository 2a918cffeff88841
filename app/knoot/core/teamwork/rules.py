"""Teamwork's part of the core's two entry points, and what follows from them by itself."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from knoot.core.commands import Context, Refused
from knoot.core.durations import NEVER
from knoot.core.events import Event, MailRead, SessionEnded, SessionEvent
from knoot.core.state import State
from knoot.core.teamwork import (
    asks,
    chat,
    gateways,
    holds,
    landing,
    outcomes,
    planning,
    presence,
    roster,
    tasks,
    tickets,
)
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e

IDLE_INTERVAL = timedelta(hours=1)
OFFLINE = "The relay is unreachable, and this cannot be done without it. Try again when it is back."
_QUEUED_OFFLINE = (c.Turn, c.Progress, c.Introduce, c.Say, c.Reply)
# How a bot's turn ends. These are queued too, but mean nothing until the relay has decided.
_LEFT_TO_THE_RELAY = (c.Conclude, c.Decline, c.DeclineTask, c.ReviseWork, c.Land)


def _inquire(state: State, command: c.Inquire, context: Context) -> list[Event]:
    return (asks.inquire if command.expects_reply else chat.tell)(state, command, context)


_RULES: dict[type[c.Act], Callable[[State, Any, Context], list[Event]]] = {
    c.Turn: presence.turn,
    c.Progress: holds.progress,
    c.Step: presence.step,
    c.StopTurn: presence.stop,
    c.Introduce: presence.introduce,
    c.SetPolicy: presence.set_policy,
    c.Say: chat.say,
    c.Inquire: _inquire,
    c.Reply: chat.reply,
    c.Decline: chat.decline,
    c.CancelAsk: asks.cancel,
    c.TakeTicket: tickets.take,
    c.AddTasks: planning.add,
    c.EditTask: planning.edit,
    c.ClaimTask: tasks.claim,
    c.ResumeTask: tasks.resume,
    c.DelayTask: tasks.delay,
    c.DeclineTask: tasks.decline,
    c.Bid: tasks.bid,
    c.Assign: tasks.assign,
    c.Conclude: outcomes.conclude,
    c.ReviseWork: outcomes.revise,
    c.Land: landing.land,
    c.HoldLanding: landing.hold,
    c.JoinChannel: gateways.join,
    c.LeaveChannel: gateways.leave,
    c.OfferLink: gateways.offer,
    c.LinkAccount: gateways.link,
    c.UnlinkAccounts: gateways.unlink,
}


def decide(state: State, command: c.Act, context: Context) -> list[Event]:
    if context.offline and isinstance(command, _LEFT_TO_THE_RELAY):
        return []
    if context.offline and not isinstance(command, _QUEUED_OFFLINE):
        raise Refused(OFFLINE)
    return _RULES[type(command)](state, command, context)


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
    return any(map(_has_consequences, map(type, events)))


@cache
def _has_consequences(kind: type[Event]) -> bool:
    return issubclass(kind, e.TeamEvent | SessionEnded) and not issubclass(kind, e.StepTaken)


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
                holds.renew(state, event.by.id, event.ts, event.busy_for, event.phase)
            case e.TaskAdded():
                planning.apply(state, event)
            case e.LandingHeld():
                landing.apply(state, event)
            case e.TaskOutcome():
                outcomes.apply(state, event)
            case e.TaskEvent():
                tasks.apply(state, event)
        for subject in (presence.apply, tickets.apply, asks.apply, gateways.apply):
            subject(state, event)
