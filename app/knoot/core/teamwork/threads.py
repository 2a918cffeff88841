"""Threads, and the whiteboard of each."""

from datetime import datetime
from typing import Any

from knoot.core.commands import Refused
from knoot.core.state import State, put_newest
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import Speak
from knoot.core.teamwork.events import Posted
from knoot.core.teamwork_state import Actor, Cause, Note, Task, Thread
from knoot.core.text import clip, one_line, quote

MAX_THREADS = 1_000
MAX_NOTES = 32
TITLE_CHARS = 100
STATUSES = (
    *("working", "idle", "waiting for replies", "waiting for a person", "left"),
    *("done", "review", "failed", "cancelled", "parked", "stopped"),
)
# After a stop, the next message most likely tells the same bot what to do instead.
_ANSWERED = ("done", "review", "stopped")


def existing(state: State, thread: str) -> str:
    if (thread := thread.strip()) and thread not in state.teamwork.threads:
        raise Refused(
            f"There is no thread {quote(thread, 40)} among the last {MAX_THREADS:,}. "
            "`knoot thread` lists them."
        )
    return thread


def current(state: State, participant: str) -> str:
    """The thread of whatever it is answering or working on."""
    work = state.teamwork
    threads = [ask.thread for ask in reversed(roster.answering(state, participant))]
    threads += [work_item.thread for work_item in work.held_by(participant)]
    return next((thread for thread in threads if thread in work.threads), "")


def workplaces(state: State, bot: str) -> list[str]:
    """The threads that a bot is at work in: that of its turn, and those of what it has taken."""
    work = state.teamwork
    threads = [work.turns.get(bot, ""), *(ask.thread for ask in roster.answering(state, bot))]
    return [*filter(None, [*threads, *(item.thread for item in work.held_by(bot))])]


def people_in(state: State, thread_id: str, besides: Actor) -> list[Actor]:
    thread = state.teamwork.threads.get(thread_id)
    present = (each.by for each in (thread.notes.values() if thread else ()))
    return [x for x in present if x.is_person and x.id != besides.id]


def answerer(state: State, thread_id: str) -> str:
    """The session that is answering a person there or else answered last, if it is still here."""
    work = state.teamwork
    thread = work.threads.get(thread_id)
    notes = thread.notes.values() if thread else ()
    found = [x.by for x in notes if x.outcome in _ANSWERED and not x.by.is_person]
    tickets = (x for x in work.tickets.values() if x.thread == thread_id and x.sender.is_person)
    found += [ticket.hold.by for ticket in tickets if ticket.hold]
    return found[-1].id if found and found[-1].id in state.sessions else ""


def place(state: State, command: Speak, default: str = "") -> tuple[str, str]:
    """The thread to post in and, if that opens it, its parent."""
    thread, new = existing(state, command.thread) or default, f"t{state.seq + 1}"
    if command.where == "subthread" and not thread:
        raise Refused("A subthread needs a parent thread. Name one with --thread ID.")
    if command.where == "thread" and thread:
        return thread, ""
    return new, thread if command.where == "subthread" else ""


def open_thread(state: State, thread_id: str, title: str, by: Actor, at: datetime) -> None:
    thread = Thread(thread_id, clip(one_line(title), TITLE_CHARS), by, at)
    put_newest(state.teamwork.threads, thread_id, thread, limit=MAX_THREADS)


def add_message(state: State, event: Posted) -> None:
    threads = state.teamwork.threads
    thread = threads.get(event.thread) or Thread(
        event.thread, clip(one_line(event.text), TITLE_CHARS), event.by, event.ts, event.parent
    )
    thread.at, thread.messages = event.ts, thread.messages + 1
    if parent := threads.get(thread.parent):
        put_newest(threads, parent.id, parent, limit=MAX_THREADS)
    put_newest(threads, thread.id, thread, limit=MAX_THREADS)
    if event.by.id not in thread.notes:
        note(state, thread.id, event.by, event.ts)


def answering(handle: str, text: str) -> str:
    return clip(one_line(f"answering {handle}: {text}"), TITLE_CHARS)


def working_on(task: Task) -> str:
    return clip(f"task {task.id}: {task.title}", TITLE_CHARS)


def note(
    state: State,
    thread_id: str,
    by: Actor,
    at: datetime,
    doing: str = "",
    outcome: str = "",
    cause: Cause | None = None,
) -> None:
    """With only an outcome, it keeps what they were doing."""
    if thread := state.teamwork.threads.get(thread_id):
        before = thread.notes.get(by.id)
        doing = doing or (before.doing if before else "")
        senders = cause.senders if cause else before.senders if before else ()
        put_newest(thread.notes, by.id, Note(by, at, doing, outcome, "", senders), limit=MAX_NOTES)


def whiteboard(state: State, thread_id: str) -> list[dict[str, Any]]:
    thread, lines = state.teamwork.threads.get(thread_id), []
    for each in thread.notes.values() if thread else ():
        session, is_bot = state.sessions.get(each.by.id), roster.is_bot(state, each.by.id)
        is_at_work = is_bot and thread_id in workplaces(state, each.by.id)
        if each.outcome or each.by.is_person:
            status = each.outcome or "working"
        elif session is None:
            status = "left"
        elif is_bot and not is_at_work:
            asks = (x for x in state.teamwork.open_asks() if x.thread == thread_id)
            status = "waiting for replies" if any(x.by.id == each.by.id for x in asks) else "idle"
        elif state.teamwork.is_asking(session.key):
            status = "waiting for replies"
        elif any(x.hold and x.hold.phase == "person" for x in state.teamwork.tasks_of(session.key)):
            status = "waiting for a person"
        else:
            status = "idle" if session.is_idle else "working"
        if each.doing or not each.by.is_person:
            doing = each.doing or (session.intent if session else "")
            line: dict[str, Any] = {"handle": each.by.handle, "status": status, "doing": doing}
            line |= {"step": each.step, "is_bot": is_bot, "person": each.by.is_person}
            line |= {"can_stop": is_at_work and not each.outcome}
            lines.append(line | {"since": each.at, "senders": [*each.senders, each.by.author]})
    return lines
