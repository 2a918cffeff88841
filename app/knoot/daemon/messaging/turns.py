"""What a session's hooks tell the team: who it is, that it is at work, and that it has stopped."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec import Struct

from knoot.agents import intent
from knoot.agents.base import HookCall, Moment
from knoot.core.commands import MAX_LEASE_SECONDS, Refused
from knoot.core.teamwork import holds, tickets
from knoot.core.teamwork.commands import Decline, Introduce, Progress, TakeTicket, Turn, TurnState
from knoot.core.teamwork_state import Tag, Ticket
from knoot.daemon.clock import uptime
from knoot.daemon.messaging import wording
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSession, Slot
from knoot.daemon.workspace.sites import Site

# An answer is wanted sooner than a task is.
MAX_TICKET_SECONDS = 120
APPROVAL_SECONDS = 600
# The hook after a call that ran to its deadline still has to arrive.
SLACK_SECONDS = 5
_AT_WORK = (Moment.PROMPT, Moment.BEFORE_TOOL)


class _Turn(Struct):
    deadlines: dict[tuple[str, str], float] = {}  # of its open calls, by agent and id
    reminded: set[str] = set()  # of these answers, which it owes
    wrote_to: dict[str, float] = {}  # by handle: when
    is_kept_going: bool = False  # we blocked its last stop


TURN = Slot(_Turn)


def busy_for(session: LocalSession) -> float:
    """Seconds until the last of its open calls has to have ended."""
    last = max(TURN.of(session).deadlines.values(), default=0)
    return min(max(0, last - uptime()), MAX_LEASE_SECONDS)


def progress(session: LocalSession) -> Progress:
    is_asking = any(call == "approval" for _, call in TURN.of(session).deadlines)
    return Progress(
        session=session.id, busy_for=busy_for(session), phase="person" if is_asking else ""
    )


def note_sent(session: LocalSession, handle: str) -> None:
    """So that a reply may wake it."""
    TURN.of(session).wrote_to[handle] = uptime()


def is_by_person(call: HookCall) -> bool:
    """Whether it is a prompt that someone typed."""
    is_prompt = call.moment is Moment.PROMPT
    return is_prompt and not (call.is_machine_made or intent.is_machine_made(call.prompt))


def tag_from(variables: Mapping[str, str]) -> Tag | None:
    if variables.keys().isdisjoint(("KNOOT_SKILLS", "KNOOT_LISTEN", "KNOOT_DESCRIPTION")):
        return None
    skills = re.findall(r"[^,\s]{1,64}", variables.get("KNOOT_SKILLS", ""))[:20]
    listens = variables.get("KNOOT_LISTEN", "").strip().lower() in ("1", "on", "true", "yes")
    tag = Tag(variables.get("KNOOT_DESCRIPTION", "")[:500], tuple(skills), listens)
    return None if tag == Tag() else tag


async def report(scope: Scope, call: HookCall) -> None:
    """At the start of every hook, so it does nothing unless there is news."""
    record = scope.session.record
    record.tag = record.tag or tag_from(scope.variables)
    _note_deadlines(scope, call)
    for site in scope.joined.values():
        replica, work = site.replica, site.replica.state.teamwork
        if (me := replica.session(record.id)) is None:
            continue
        if record.tag and me.key not in work.tags:
            await replica.tell(Introduce(session=record.id, tag=record.tag))
        if call.agent:
            pass  # a subagent's steps are progress, but no turn of the session's
        elif call.moment is Moment.SESSION_START and call.source in ("startup", "resume", "clear"):
            await replica.record(Turn(session=record.id, state="finished"))
        elif call.moment is Moment.PROMPT or (me.is_idle and call.moment in _AT_WORK):
            by_person = is_by_person(call)
            await replica.record(Turn(session=record.id, state="started", by_person=by_person))
        if (work.tickets or work.held_tasks) and holds.of(replica.state, me.key):
            await replica.record(progress(scope.session))


def _note_deadlines(scope: Scope, call: HookCall) -> None:
    """An open call counts as progress for as long as its client will wait for it."""
    deadlines = TURN.of(scope.session).deadlines
    if call.moment is Moment.APPROVAL:
        deadlines[scope.agent, "approval"] = uptime() + APPROVAL_SECONDS
    elif not call.tools and call.moment is not Moment.OTHER:
        for key in [key for key in deadlines if key[0] == scope.agent]:
            del deadlines[key]
    else:
        deadlines.pop((scope.agent, "approval"), None)
        for tool in call.tools:
            deadlines.pop((scope.agent, tool.id), None)
            if call.moment is Moment.BEFORE_TOOL and tool.seconds:
                deadlines[scope.agent, tool.id] = uptime() + tool.seconds + SLACK_SECONDS


async def compete(
    site: Site, session_id: str, may_take: Callable[[Ticket], bool] = bool, busy_for: float = 0
) -> None:
    """For a session that is about to hear its mail. It answers the room one message at a time."""
    replica, tried = site.replica, set()
    while (
        replica.state.teamwork.tickets and replica.is_online and (me := replica.session(session_id))
    ):
        state = replica.state
        is_free = not state.teamwork.tickets_of(me.key)
        wanted = [
            ticket.id
            for ticket in state.teamwork.tickets.values()
            if (ticket.named == me.key or is_free) and ticket.id not in tried
            if me in tickets.contenders(state, ticket) and may_take(ticket)
        ]
        if not wanted:
            return
        tried.add(wanted[0])
        seconds = min(site.project.lease_seconds, MAX_TICKET_SECONDS)
        if state.teamwork.tickets[wanted[0]].named:  # nobody else is waiting for the chance
            seconds = tickets.LIFETIME.total_seconds()
        await replica.attempt(TakeTicket(session=session_id, ticket=wanted[0], seconds=seconds))
        if busy_for:  # it reads the message only when the call that is starting has ended
            await replica.attempt(Progress(session=session_id, busy_for=busy_for))


def owed(site: Site, session_id: str) -> list[tuple[str, str]]:
    """What it has been given to answer and has not: each id, and who waits for that."""
    key, work = site.replica.key_of(session_id), site.replica.state.teamwork
    unread = {letter.about for letter in site.replica.unread(key)}
    items = [(question.id, ask.by.handle) for ask, question in work.questions_for(key)]
    items += [(ticket.id, ticket.sender.handle) for ticket in work.tickets_of(key)]
    return [item for item in items if item[0] not in unread]


def reminder(scope: Scope) -> str:
    """Once for each message, to a session that is about to stop."""
    session, turn = scope.session, TURN.of(scope.session)
    items = [item for site in scope.joined.values() for item in owed(site, session.id)]
    news = [item for item in items if item[0] not in turn.reminded]
    turn.reminded = {about for about, _ in items}
    return wording.reminder(news) if news else ""


def is_waiting(site: Site, session_id: str) -> bool:
    me = site.replica.session(session_id)
    return me is not None and (bool(me.awaited) or site.replica.state.teamwork.is_asking(me.key))


async def finish(scope: Scope, how: TurnState) -> None:
    """What it leaves unanswered goes to the next, unless it is waiting for something itself."""
    session_id = scope.session.id
    for site in scope.joined.values():
        will_go_on = is_waiting(site, session_id) or scope.session.has_running_subagents
        for about, _ in owed(site, session_id) if how == "finished" and not will_go_on else ():
            reason = "it finished its turn without replying"
            with suppress(Refused):  # which only means that things have moved on
                await site.replica.record(Decline(session=session_id, to=about, reason=reason))
        await site.replica.record(Turn(session=session_id, state=how))
