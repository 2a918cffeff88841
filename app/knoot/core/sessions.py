"""Who is here: sessions starting, moving, saying what they do, and ending."""

from collections.abc import Sequence
from datetime import timedelta

from knoot.core import events as e
from knoot.core import handles, leases, mail, queues
from knoot.core.commands import Announce, Context, End, Evict, Refused, Switch
from knoot.core.events import Event
from knoot.core.state import Person, Session, State
from knoot.core.text import one_line

# A killed agent sends no SessionEnd. One that was merely idle joins again with its next hook.
IDLE_LIFETIME = timedelta(hours=8)
HEARTBEAT = timedelta(minutes=10)
MAX_SESSIONS = 1_000


def announce(state: State, command: Announce, context: Context) -> list[Event]:
    key = context.key(command.session)
    session = state.sessions.get(key)
    events: list[Event] = []
    if session is None:
        started = _start(state, command, context)
        handle, intent = started.handle, ""
        events.append(started)
    else:
        handle, intent = session.handle, session.prompt
        if command.place != session.place:
            events.append(e.SessionMoved(session=key, handle=handle, place=command.place))
        events += leases.renew(state, session, context.now)
    if command.intent != intent and (declared := one_line(command.intent)) not in ("", intent):
        events.append(e.IntentDeclared(session=key, handle=handle, intent=declared))
    if session and not events and context.now - session.seen >= HEARTBEAT:
        events.append(e.SessionActive(session=key, handle=handle))
    return events


def _start(state: State, command: Announce, context: Context) -> e.SessionStarted:
    if len(state.sessions) >= MAX_SESSIONS:
        raise Refused(
            f"This repository has {MAX_SESSIONS} sessions, which is the most it can have. End "
            "some of them."
        )
    person = Person(context.author, handles.tidy_name(command.name))
    return e.SessionStarted(
        session=context.key(command.session),
        handle=handles.for_session(state, person, context),
        name=person.name,
        client=one_line(command.client),
        place=command.place,
    )


def switch(state: State, command: Switch, context: Context) -> list[Event]:
    return [
        e.SessionMoved(session=session.key, handle=session.handle, place=command.place)
        for session in state.sessions.values()
        if context.owns(session.key)
        and session.place.tree == command.place.tree
        and session.place != command.place
    ]


def end(state: State, command: End, context: Context) -> list[Event]:
    session = state.sessions.get(context.key(command.session))
    return close(state, [session], command.reason, context) if session else []


def evict(state: State, command: Evict, context: Context) -> list[Event]:
    sessions = [x for x in state.sessions.values() if x.key.startswith(f"{command.key_id}.")]
    return close(state, sessions, "revoked", context)


def close(state: State, sessions: Sequence[Session], reason: str, context: Context) -> list[Event]:
    stakes = [
        stake
        for x in sessions
        for stake in [*state.leases_of(x), *state.reservations_of(x), *state.waits_of(x)]
    ]
    return leases.let_go(state, stakes, reason, context) + ends(sessions, reason)


def ends(sessions: Sequence[Session], reason: str) -> list[Event]:
    return [e.SessionEnded(session=x.key, handle=x.handle, reason=reason) for x in sessions]


def apply(state: State, event: Event) -> None:
    if not isinstance(event, e.SessionEvent):
        return
    if isinstance(event, e.SessionStarted):
        _open(state, event)
    session = state.sessions[event.session]
    match event:
        case e.SessionMoved():
            session.place = event.place
        case e.IntentDeclared():
            session.prompt = event.intent
        case e.SessionEnded():
            for wait in state.waits_of(session):
                queues.stop_waiting(state, wait)
            mail.keep_for_return(state, session)
            del state.sessions[session.key]
    if not isinstance(event, e.ClaimReleased):  # which may be a lapse, or someone else's doing
        session.seen = event.ts


def _open(state: State, event: e.SessionStarted) -> None:
    session = Session(
        key=event.session,
        author=event.author,
        name=event.name,
        handle=event.handle,
        client=event.client,
        place=event.place,
        started=event.ts,
        seen=event.ts,
        renewal_due=event.ts,
    )
    state.sessions[session.key] = session
    handles.remember(state, session.handle, Person(session.author, session.name))
    mail.collect_waiting(state, session)
