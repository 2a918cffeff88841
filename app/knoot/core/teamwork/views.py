"""Teamwork as JSON, the same for the commands, the API and the console."""

from collections.abc import Iterable, Sequence
from typing import Any

from knoot.core.events import Event
from knoot.core.narrate import for_whom
from knoot.core.state import Session, State
from knoot.core.teamwork import allocation, roster, threads, tickets
from knoot.core.teamwork import events as e
from knoot.core.teamwork.asks import ANSWERED
from knoot.core.teamwork.holds import LEFT
from knoot.core.teamwork_state import Ask, Cause, Question, Task, Thread
from knoot.core.text import listing, word

Json = dict[str, Any]

IDLE = "idle and cannot be woken, so it will hear at its next prompt"
# What a thread shows besides its messages.
_REMARKED = (
    *(e.ChainStopped, e.TicketPassed, e.TicketClosed, e.QuestionFailed, e.AskFinished),
    *(e.TicketTaken, e.TurnStopped, e.TaskDeclined),
    *(e.TaskAdded, e.TaskClaimed, e.TaskDone, e.TaskFailed, e.TaskCancelled),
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


def people(state: State) -> list[Json]:
    """Those who have introduced themselves."""
    tags = state.teamwork.tags
    return [
        {"handle": handle, "author": person.author, "description": tags[person.mailbox].description}
        for handle, person in state.handles.items()
        if person.mailbox in tags and handle == person.name.casefold()
    ]


def thread(of: Thread) -> Json:
    head = {"thread": of.id, "title": of.title, "parent": of.parent or None}
    return head | {"started_by": of.by.handle, "last": of.at, "count": of.messages}


def thread_state(state: State, thread_id: str) -> Json:
    """What is going on in it now."""
    work = state.teamwork
    known = work.threads.get(thread_id)
    return (thread(known) if known else {"thread": thread_id, "title": "", "parent": None}) | {
        "subthreads": [thread(x) for x in work.threads.values() if x.parent == thread_id],
        "whiteboard": threads.whiteboard(state, thread_id),
        "asks": [ask(state, x) for x in work.open_asks() if x.thread == thread_id],
    }


def messages(events: Iterable[Event]) -> list[Json]:
    shown: list[Json] = []
    for event in events:
        head = {"seq": event.seq, "ts": event.ts}
        if isinstance(event, e.Posted):
            shown.append(head | message(event) | {"seen_by": []})
        elif isinstance(event, e.TicketTaken):
            for seen in (x for x in shown if f"m{x['seq']}" == event.ticket.partition(".")[0]):
                seen["seen_by"].append(event.by.handle)
        elif isinstance(event, e.TeamEvent) and getattr(event, "outcome", "") != "complete":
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
        "senders": post.cause.senders,
        "reply_to": post.reply_to or None,
        "text": post.text,
    }


def unheard(state: State, posts: Sequence[e.Posted], cause: Cause) -> list[str]:
    """What their sender should know of who will not answer soon."""
    notes, first = [], posts[0]
    for reader in dict.fromkeys(reader for post in posts for reader in post.to):
        if (session := state.sessions.get(reader.id)) is None:
            notes.append(f"{reader.handle} has no session, so this waits in their inbox.")
        elif not roster.is_reachable(session, cause):
            notes.append(f"{reader.handle} is {IDLE}.")
    if first.by.is_person and not (first.owed or first.ask or first.answers):
        notes.append("Nobody listens to chat, so name who should answer: @HANDLE.")
    elif first.owed == "listener" and not any(
        roster.is_reachable(x, cause) for x in tickets.listeners(state)
    ):
        notes.append(f"Each session that listens is {IDLE}.")
    return notes


def ask(state: State, of: Ask) -> Json:
    head = {"ask": of.id, "thread": of.thread, "from": of.by.handle, "deadline": of.deadline}
    replies = [_reply(state, of, question) for question in of.questions]
    missing = [reply["to"] for reply in replies if reply["status"] != ANSWERED]
    return head | {"outcome": of.outcome or "open", "replies": replies, "missing": missing}


def _reply(state: State, of: Ask, question: Question) -> Json:
    session, status, why = state.sessions.get(question.to.id), ANSWERED, ""
    if question.outcome and question.outcome != ANSWERED:
        status, why = "left" if question.outcome == LEFT else "failed", question.outcome
    elif of.outcome == "cancelled" and not question.outcome:
        status, why = "cancelled", "the ask was cancelled"
    elif not question.outcome:
        status = "missing" if of.outcome else "waiting"
        if question.to.is_person:
            why = "it is a person, or has no session now"
        elif session and not roster.is_reachable(session, of.cause):
            why = f"it is {IDLE}"
    return {
        "id": question.id,
        "to": question.to.handle,
        "author": question.to.author,
        "person": question.to.is_person,
        "question": question.text,
        "status": status,
        "why": why or None,
        "text": question.reply or None,
    }


def task(state: State, of: Task) -> Json:
    is_retry = of.failures and of.status in ("waiting", "ready")
    return {
        "id": of.id,
        "title": of.title,
        "status": "failed" if is_retry else of.status,
        "ready": of.status == "ready",
        "detail": _detail(state, of),
        "after": of.after,
        "skills": of.skills,
        "assignee": of.call.to.handle if of.call and of.call.to else of.assignee or None,
        "holder": of.hold.by.handle if of.hold else None,
        "expires": of.hold.expires if of.hold else None,
        "failures": of.failures,
        "bids": of.bids,
        "note": of.note or None,
        "thread": of.thread or None,
        "added_by": of.by.handle,
    }


def _detail(state: State, of: Task) -> str:
    board = state.teamwork.tasks
    if of.hold or of.is_over:
        return f"by {of.hold.by.handle if of.hold else of.last or of.by.handle}"
    if of.status == "parked":
        return f"for a person, after {of.failures} failed attempts"
    if of.call:
        is_overridden = of.assignee and not of.call.to and not of.failures
        absent = f", as {word(of.assignee)} is absent" if is_overridden else ""
        assignee = state.sessions.get(of.call.to.id) if of.call.to else None
        absent += (
            f", who is {IDLE}" if assignee and not roster.is_reachable(assignee, of.cause) else ""
        )
        return "to try again " * bool(of.failures) + for_whom(of.call) + absent
    waits = [
        f"{x} ({board[x].status})" if board[x].status in ("cancelled", "parked") else x
        for x in allocation.unmet(state, of)
    ]
    return f"for {listing(waits, 5) or 'its turn'}"
