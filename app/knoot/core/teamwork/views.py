"""Teamwork as its readers see it, the same for the commands, the relay's API and the console."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from knoot.core.events import Event
from knoot.core.state import BOT, Person, Place, Session, State
from knoot.core.teamwork import dependencies, roster, tasks, threads, tickets, view_text
from knoot.core.teamwork import events as e
from knoot.core.teamwork.asks import ANSWERED
from knoot.core.teamwork.holds import LEFT
from knoot.core.teamwork.view_text import Json as Json
from knoot.core.teamwork.view_types import (
    AskView,
    Caveat,
    Progress,
    ReplyView,
    ShownStatus,
    TaskView,
)
from knoot.core.teamwork_state import Actor, Ask, Cause, Question, Task, Thread, Work

# What a thread shows besides its messages.
_REMARKED = (
    *(e.ChainStopped, e.TicketPassed, e.TicketClosed, e.QuestionFailed, e.AskFinished),
    *(e.TicketTaken, e.TurnStopped, e.TaskDeclined),
    *(e.TaskAdded, e.TaskClaimed, e.TaskDone, e.TaskFailed, e.TaskStopped, e.TaskCancelled),
    *(e.TaskInReview, e.TaskAccepted, e.TaskRetried, e.TaskReturned, e.TaskLanded),
    *(e.TaskDelayed, e.TaskOrphaned, e.WorkKept),
)
SHOWN_TYPES = [str(kind.__struct_config__.tag) for kind in (e.Posted, *_REMARKED)]


def participant(state: State, session: Session) -> Json:
    tag = roster.tag_of(state, session.key)
    return {
        "description": tag.description,
        "skills": tag.skills,
        "listens": tag.listens,
        "idle": session.is_idle,
        "wakeable": bool(session.wakers),
        "tasks": [task.id for task in state.teamwork.tasks_of(session.key)],
    }


def thread(of: Thread) -> Json:
    head: Json = {"thread": of.id, "title": of.title, "parent": of.parent or None}
    head |= {"started_by": of.by.handle, "person": of.by.is_person}
    return head | {"last": of.at, "count": of.messages}


def thread_state(state: State, thread_id: str) -> Json:
    """What is going on in it now."""
    work = state.teamwork
    known = work.threads.get(thread_id)
    return (thread(known) if known else {"thread": thread_id, "title": "", "parent": None}) | {
        "subthreads": [thread(x) for x in work.threads.values() if x.parent == thread_id],
        "whiteboard": threads.whiteboard(state, thread_id),
        "asks": [
            view_text.ask_json(ask(state, x)) for x in work.open_asks() if x.thread == thread_id
        ],
    }


def messages(events: Iterable[Event]) -> list[Json]:
    shown: list[Json] = []
    for event in events:
        if isinstance(event, e.Posted):
            shown.append(message(event) | {"seen_by": []})
        elif isinstance(event, e.TicketTaken):
            for seen in (x for x in shown if f"m{x['seq']}" == event.ticket.partition(".")[0]):
                seen["seen_by"].append(event.by.handle)
        elif isinstance(event, e.TeamEvent) and getattr(event, "outcome", "") != "complete":
            head = {"seq": event.seq, "ts": event.ts}
            shown.append(head | {"kind": "notice", "from": "knoot", "text": event.narrate()})
    return shown


def message(post: e.Posted) -> Json:
    return {
        "seq": post.seq,
        "ts": post.ts,
        "kind": "question" if post.ask else "reply" if post.answers else "message",
        "thread": post.thread,
        "from": post.by.handle,
        "author": post.by.author,
        "person": post.by.is_person,
        "to": [reader.handle for reader in post.to],
        "to_person": [reader.is_person for reader in post.to],
        "senders": post.cause.senders,
        "reply_to": post.reply_to or None,
        "text": post.text,
    }


def caveats(state: State, posts: Sequence[e.Posted], cause: Cause) -> Iterator[Caveat]:
    """What their sender should know of where they went, and of who will not answer soon."""
    first, work = posts[0], state.teamwork
    if (answered := work.asks.get(first.answers.partition(".")[0])) and first.by.is_person:
        yield Caveat("late" if first.is_late else "answered", [answered.by.handle])
        if first.is_late and not answered.by.is_person and answered.by.id not in state.sessions:
            yield Caveat("away", [answered.by.handle])
    for reader in dict.fromkeys(reader for post in posts for reader in post.to):
        if namesake := _namesake(state, first, reader):
            kind: Literal["to_person", "to_session"]
            kind = "to_person" if reader.is_person else "to_session"
            yield Caveat(kind, [reader.handle], instead=[namesake.sure_name])
        elif reader.id not in state.sessions:
            yield Caveat("away", [reader.handle])
        if _is_asleep(state, reader, cause):
            yield Caveat("asleep", [reader.handle])
    if first.by.is_person and not (first.owed or first.ask or first.answers):
        yield Caveat("no_listener")
    elif first.owed == "listener" and (ticket := work.tickets.get(f"m{first.seq}")):
        able = tickets.in_the_end(state, ticket)
        if not (ticket.hold or any(roster.is_reachable(x, cause) for x in able)):
            yield Caveat("listeners_asleep")


def _namesake(state: State, post: e.Posted, reader: Actor) -> Actor | None:
    """Who else has the reader's handle, unless that is the sender."""
    handle = reader.handle.casefold()
    if reader.is_person:
        others = [roster.of_session(session) for session in roster.agents(state)]
    else:
        others = threads.people_in(state, post.thread, post.by)
        if not (post.by.is_person and post.by.author == reader.author):
            others.append(roster.of_person(Person(reader.author, ""), reader.author.split("@")[0]))
    return next((x for x in others if x.handle.casefold() == handle and x.id != post.by.id), None)


def ask(state: State, of: Ask) -> AskView:
    replies = [_reply(state, of, question) for question in of.questions]
    missing = [reply.to for reply in replies if reply.status != ANSWERED]
    outcome = of.outcome or "open"
    return AskView(of.id, of.thread, of.by.handle, of.deadline, outcome, replies, missing)


def _reply(state: State, of: Ask, question: Question) -> ReplyView:
    to = question.to
    reply = ReplyView(
        id=question.id,
        to=to.handle,
        author=to.author,
        person=to.is_person,
        question=question.text,
        status="missing" if of.outcome else "waiting",
        reason="",
        is_asleep=_is_asleep(state, to, of.cause),
        text=question.reply or None,
    )
    if question.outcome == ANSWERED:
        reply.status = "answered"
    elif question.outcome:
        reply.status = "left" if question.outcome == LEFT else "failed"
        reply.reason = question.outcome
    elif of.outcome == "cancelled":
        reply.status = "cancelled"
    return reply


def task(state: State, of: Task) -> TaskView:
    offeree, work = of.call.to if of.call else None, of.work or Work()
    last = (of.last or of.by.handle) if of.is_over or of.status == "review" else ""
    unmet = (dependencies.unlanded if of.awaits_landing else dependencies.unmet)(state, of)
    progress = Progress(
        worker=of.hold.by.handle if of.hold else last,
        call=of.call,
        absent_assignee="" if offeree or of.failures else of.assignee,
        is_asleep=offeree is not None and _is_asleep(state, offeree, of.cause),
        unmet={x: state.teamwork.tasks[x].status for x in unmet},
        uncommitted=dependencies.uncommitted(state, of, "") if of.call else [],
        is_checking=of.hold is not None and of.hold.phase == "check",
        is_stopped=of.status == "parked" and of.failures < tasks.MAX_FAILURES,
        left_by=of.left_by,
        work=of.work and replace(work, proofs=()),
    )
    is_shut_in = bool(progress.uncommitted) and _is_shut_in(state, of)
    hold = tasks.lapsing_hold(of)
    return TaskView(
        id=of.id,
        title=of.title,
        body=of.body,
        status="waiting" if is_shut_in else _status(state, of),
        ready=of.status == "ready" and not is_shut_in,
        progress=progress,
        after=of.after,
        skills=of.skills,
        assignee=offeree.handle if offeree else of.assignee or None,
        holder=of.hold.by.handle if of.hold else None,
        expires=hold.expires if hold else None,
        failures=of.failures,
        bids=of.bids,
        note=of.delay or of.note or None,
        thread=of.thread or None,
        added_by=of.by.handle,
        branch=held_on(state, of).branch or work.branch or None,
        commit=work.commit or None,
        check=work.check or None,
        landed=work.landed or None,
        kept=[*dict.fromkeys(x.branch for x in of.kept if x.branch != work.branch)],
    )


def held_on(state: State, of: Task) -> Place:
    """Where its holder works. knoot makes a bot's branch, and does not know a person's."""
    session = state.sessions.get(of.hold.by.id) if of.hold else None
    if of.hold and of.branch:
        return Place(branch=of.branch)
    return session.place if session else Place()


def statuses(state: State) -> dict[str, tuple[ShownStatus, bool]]:
    """By task: its view's `status` and `ready`, at a small part of the cost of the views."""
    board = state.teamwork.tasks.values()
    is_any_uncommitted = any(x.work and x.work.uncommitted for x in board)
    return {
        x.id: ("waiting", False)
        if is_any_uncommitted and _is_shut_in(state, x)
        else (_status(state, x), x.status == "ready")
        for x in board
    }


def _is_shut_in(state: State, of: Task) -> bool:
    """The work that it needs is uncommitted, in a checkout where nobody else could take it."""
    is_uncommitted = of.call and dependencies.uncommitted(state, of, "")
    return bool(is_uncommitted) and not _has_company(state, of)


def _status(state: State, of: Task) -> ShownStatus:
    if hold := of.hold:
        asks = (ask for ask in state.teamwork.open_asks() if ask.by.id == hold.by.id)
        asks_a_person = any(x.to.is_person and not x.outcome for y in asks for x in y.questions)
        return "blocked" if hold.phase == "person" or asks_a_person else "held"
    return "failed" if of.failures and of.status in ("waiting", "ready") else of.status


def _has_company(state: State, of: Task) -> bool:
    """Whether another session shares the checkout that has the uncommitted work that it needs."""
    makers = {state.teamwork.tasks[x].last for x in dependencies.uncommitted(state, of, "")}
    others = (x for x in roster.agents(state) if x.client != BOT and x.handle not in makers)
    return any(not dependencies.uncommitted(state, of, x.place.tree) for x in others)


def _is_asleep(state: State, participant: Actor, cause: Cause) -> bool:
    session = state.sessions.get(participant.id)
    return session is not None and not roster.is_reachable(session, cause)
