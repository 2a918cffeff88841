"""Name tags, turns starting and finishing, and the policies."""

import re

from msgspec.structs import replace

from knoot.core import leases
from knoot.core.commands import MAX_LEASE_SECONDS, Context, Refused
from knoot.core.events import Event, SessionEnded, SessionEvent, SessionStarted
from knoot.core.state import BOT, PERSON, Session, State, put_newest
from knoot.core.teamwork import asks, letters, roster, tasks, threads
from knoot.core.teamwork import events as e
from knoot.core.teamwork.commands import Introduce, SetPolicy, Step, StopTurn, Turn
from knoot.core.teamwork_state import Actor, Tag
from knoot.core.text import one_line, quote, word

MAX_TAGS = 2_000
_POLICIES = {
    "responder": (r"race|seniority|designated:[\w.-]+", "race, designated:NAME or seniority"),
    "allocation": (r"free|line|bid|lead:[\w.@+-]+", "free, lead:NAME, line or bid"),
    "window": (r"\d{1,5}(\.\d+)?", "a number of seconds"),
}


def introduce(state: State, command: Introduce, context: Context) -> list[Event]:
    by, given = roster.acting(state, command, context), command.tag
    if given.listens and by.is_person:
        raise Refused(
            "Only a session can listen to the chat. Name one of yours: KNOOT_SESSION=HANDLE knoot "
            "..."
        )
    skills = tuple(dict.fromkeys(filter(None, (one_line(x).casefold() for x in given.skills))))
    tag = Tag(one_line(given.description), skills, given.listens, command.proofs[:1])
    return [] if tag == roster.tag_of(state, by.id) else [e.Introduced(by=by, tag=tag)]


def set_policy(state: State, command: SetPolicy, context: Context) -> list[Event]:
    setting, value = command.setting, command.value.strip().replace(":@", ":")
    if setting not in _POLICIES:
        raise Refused(f"There is no policy {quote(setting, 40)}. Set {', '.join(_POLICIES)}.")
    pattern, choices = _POLICIES[setting]
    is_valid = re.fullmatch(pattern, value)
    if not is_valid or (setting == "window" and not 0 < float(value) <= MAX_LEASE_SECONDS):
        raise Refused(f"{quote(value, 60)} is not a value for {setting}. Use {choices}.")
    parsed = float(value) if setting == "window" else value
    policy = replace(state.teamwork.policy, **{setting: parsed})
    by = roster.acting(state, command, context)
    return [] if policy == state.teamwork.policy else [e.PolicySet(by=by, policy=policy)]


def turn(state: State, command: Turn, context: Context) -> list[Event]:
    session = state.sessions.get(context.key(command.session))
    if session is None:
        return []
    key, handle = session.key, session.handle
    if command.state == "started":
        clears_cause = command.by_person and key in state.teamwork.causes
        is_news = session.is_idle or bool(command.cause) or clears_cause
        started = e.TurnStarted(session=key, handle=handle, by_person=command.by_person)
        started.cause, started.thread = command.cause, command.thread
        waits = [*state.waits_of(session), *state.reservations_of(session)] * command.by_person
        return [*leases.let_go(state, waits, "prompted", context), *[started] * is_news]
    events = [] if context.offline else _cut_short(state, session, command.state)
    if not session.is_idle or session.wakers != command.wakers:
        events.append(
            e.TurnFinished(session=key, handle=handle, outcome=command.state, wakers=command.wakers)
        )
    return events


def step(state: State, command: Step, context: Context) -> list[Event]:
    by, thread = roster.acting(state, command, context), state.teamwork.threads.get(command.thread)
    taken = e.StepTaken(
        by=by, thread=command.thread, kind=one_line(command.kind), target=one_line(command.path)
    )
    note = thread.notes.get(by.id) if thread else None
    return [taken] if thread and not (note and note.step == _words_for(taken)) else []


def _words_for(step: e.StepTaken) -> str:
    return f"{step.kind} {step.target}".strip()


def stop(state: State, command: StopTurn, context: Context) -> list[Event]:
    """What it was working on goes to no other bot: the person did not want it done."""
    work, by, only = state.teamwork, roster.acting(state, command, context), command.thread.strip()

    def is_at_work(session: Session) -> bool:
        if only:
            return only in threads.workplaces(state, session.key)
        # One that has been granted a job is about to start its turn.
        return not session.is_idle or bool(work.held_by(session.key))

    session = roster.session_called(state, command.bot)
    twins = [session, *roster.twins(state, session.key)] if session else []
    session = next(filter(is_at_work, twins), None)
    if not by.is_person:
        raise Refused("Only a person can stop a turn.")
    if session is None or session.client != BOT:
        if only:
            raise Refused(
                f"No bot {quote(command.bot, 60)} is at work in thread {word(only, 40)}, so "
                "nothing was stopped."
            )
        raise Refused(f"No bot {quote(command.bot, 60)} is in a turn. `knoot who` shows who is.")
    return [*stopping(state, by, roster.of_session(session), only)]


def stopping(state: State, by: Actor, bot: Actor, only: str, note: str = "") -> list[e.TeamEvent]:
    """All that the bot has in that thread, or with none, all that it has."""
    work, why = state.teamwork, f"{by.handle} stopped it"
    turn_is_in = next(iter(threads.workplaces(state, bot.id)), "")
    endings: list[e.TeamEvent] = [
        *(asks.failed(ask, x, why) for ask, x in work.questions_for(bot.id) if x.is_seen),
        *(
            e.TicketClosed(thread=x.thread, ticket=x.id, reason=why)
            for x in work.tickets_of(bot.id)
        ),
        *(tasks.stopping(x, by, bot, note) for x in work.tasks_of(bot.id)),
    ]
    # Its asks are its turn's, in whichever thread it put them.
    own = [x for x in work.open_asks() if x.by == bot and only in ("", turn_is_in)]
    return [
        e.TurnStopped(by=by, thread=only or turn_is_in, bot=bot),
        *(asks.finished(ask, "cancelled") for ask in own),
        *(ending for ending in endings if only in ("", ending.thread)),
    ]


def _cut_short(state: State, session: Session, how: str) -> list[Event]:
    """After an interruption its person is there, so it keeps its tasks and may still reply."""
    if how == "finished":
        return []
    work, by = state.teamwork, roster.of_session(session)
    why = "its turn failed" if how == "failed" else "it was interrupted"
    events: list[Event] = [asks.finished(x, "cancelled") for x in work.open_asks() if x.by == by]
    for ticket in work.tickets_of(by.id):
        events.append(e.TicketPassed(by=by, thread=ticket.thread, ticket=ticket.id, reason=why))
    if how == "failed":
        events += [asks.failed(ask, question, why) for ask, question in work.questions_for(by.id)]
        at_work = (x for x in work.tasks_of(by.id) if x.hold and x.hold.phase != "check")
        events += [tasks.failure(task, by, why, was_taken=True) for task in at_work]
    return events


def apply_to_session(state: State, event: SessionEvent) -> None:
    work = state.teamwork
    match event:
        case e.TurnStarted():
            session = state.sessions[event.session]
            session.is_idle, session.wakers = False, []
            if event.by_person:
                work.causes.pop(event.session, None)
            elif event.cause:
                work.causes[event.session] = event.cause
            _place_turn(state, session, event)
        case e.TurnFinished():
            session = state.sessions[event.session]
            session.is_idle, session.wakers = True, event.wakers
            work.turns.pop(event.session, None)
        case SessionStarted() if event.client == PERSON:
            roster.remember_person(state, roster.of_session(state.sessions[event.session]))
        case SessionStarted():
            asks.hand_over(state, state.sessions[event.session])
            _announce_ready(state, event, event.session)
        case SessionEnded():
            work.tags.pop(event.session, None)
            work.given.pop(event.session, None)
            work.causes.pop(event.session, None)
            work.turns.pop(event.session, None)


def _place_turn(state: State, session: Session, event: e.TurnStarted) -> None:
    """A turn for a letter has no ticket that would put it on the whiteboard."""
    if thread := state.teamwork.threads.get(event.thread):
        state.teamwork.turns[session.key] = thread.id
        if (note := thread.notes.get(session.key)) is None or note.outcome == "done":
            threads.note(state, thread.id, roster.of_session(session), event.ts, cause=event.cause)


def apply(state: State, event: e.TeamEvent) -> None:
    work = state.teamwork
    if isinstance(event, e.Introduced):
        put_newest(work.tags, event.by.id, event.tag, limit=MAX_TAGS)
        _announce_ready(state, event, event.by.id)
    elif isinstance(event, e.StepTaken):
        threads.note(state, event.thread, event.by, event.ts)
        work.threads[event.thread].notes[event.by.id].step = _words_for(event)
    elif isinstance(event, e.TurnStopped):
        letters.send(state, event, event.bot.id, "stop", event.by, thread=event.thread)
        threads.note(state, event.thread, event.bot, event.ts, outcome="stopped")
    elif isinstance(event, e.PolicySet):
        is_reallocated = event.policy.allocation != work.policy.allocation
        work.policy = event.policy
        for task in work.tasks.values() if is_reallocated else ():
            if task.call:
                tasks.reset(state, task, event.ts)
                task.bids = {}


def _announce_ready(state: State, event: Event, to: str) -> None:
    """To one who is new, or has new skills."""
    if to in state.sessions and state.teamwork.tasks:
        letters.withdraw(state, [to], lambda letter: letter.kind in tasks.CALLS)
        for task in state.teamwork.tasks.values():
            tasks.announce(state, event, task, to)
