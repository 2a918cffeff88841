"""A task's life on the board: claimed, then done, failed or cancelled."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from knoot.core.commands import MAX_INTENT_CHARS, Context, Refused
from knoot.core.events import Event
from knoot.core.state import Person, Session, State
from knoot.core.teamwork import allocation, holds, letters, roster, threads
from knoot.core.teamwork import events as e
from knoot.core.teamwork.commands import Assign, Bid, ClaimTask, Conclude, DeclineTask
from knoot.core.teamwork_state import Actor, Cause, Hold, Task
from knoot.core.text import clip, listing, one_line, quote

MAX_FAILURES = 3
MAX_NOTE_CHARS = 500
MAX_UNREAD_CALLS = 5  # more would only tell an agent to look at the board
CALLS = ("task_ready", "task_offer")


def get(state: State, task_id: str) -> Task:
    if task := state.teamwork.tasks.get(task_id.strip()):
        return task
    raise Refused(f"There is no task {quote(task_id, 70)}. `knoot task ls` lists them.")


def claim(state: State, command: ClaimTask, context: Context) -> list[Event]:
    by, board = roster.acting(state, command, context), state.teamwork.tasks
    wanted = [get(state, command.task)] if command.task else [x for x in board.values() if x.call]
    wanted.sort(key=lambda task: not (task.call and task.call.to))  # what is meant for it first
    obstacles = []
    for task in wanted:
        if not (obstacle := allocation.obstacle(state, task, by, context.now)):
            seconds = holds.PERSON_SECONDS if by.is_person else command.seconds
            thread = task.thread
            if roster.is_bot(state, by.id) and thread not in state.teamwork.threads:
                thread = f"t{state.seq + 1}"  # a bot has nowhere else to say how it went
            return [e.TaskClaimed(by=by, thread=thread, task=task.id, seconds=seconds)]
        obstacles.append(f"{task.id}: {obstacle}")
    if command.task:
        raise Refused(f"You cannot claim {obstacles[0]}.")
    why = f" ({listing(obstacles, 3)})" if obstacles else ""
    raise Refused(f"No task is ready for you{why}. `knoot task ls` shows the board.")


def bid(state: State, command: Bid, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    if state.teamwork.policy.allocation != "bid":
        raise Refused(
            "Tasks do not go by bids here. Claim it, or run `knoot policy allocation bid`."
        )
    if not (task.call and task.call.mode == "bids"):
        raise Refused(f"{task.id} is not open for bids now. `knoot task ls` says where it stands.")
    if by.is_person:
        raise Refused("Only sessions bid. A person can assign it with `knoot task assign`.")
    if lacking := allocation.missing_skills(state, task, by):
        raise Refused(f"{task.id} needs the skill {listing(lacking, 5)}. See `knoot introduce`.")
    score = allocation.score(state, task, by) if command.score is None else command.score
    return [e.TaskBid(by=by, task=task.id, score=score, automatic=command.score is None)]


def decline(state: State, command: DeclineTask, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    if (call := task.call) is None:
        return []
    is_leading = call.mode == "lead" and allocation.is_lead(state, by.id)
    is_unexplained = call.mode == "open" and not task.note
    note = one_line(command.reason)
    declined = e.TaskDeclined(by=by, thread=task.thread, task=task.id, note=note)
    return [declined] if call.to == by or is_leading or is_unexplained else []


def assign(state: State, command: Assign, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    allocation.check_may_assign(state, by)
    if task.is_over or (task.hold and task.hold.by.id != by.id):
        stands = f"held by {task.hold.by.handle}" if task.hold else task.status
        raise Refused(f"{task.id} is {stands}, so it cannot be assigned.")
    if not by.is_person:
        if task.status == "parked":
            raise Refused(f"{task.id} is parked for a person. Ask one to run `knoot task retry`.")
        allocation.one_more_handoff([task])
    to = allocation.checked_assignee(command.to, context)
    cause = roster.cause_of(state, by, command.proofs[:1])
    return [e.TaskAssigned(by=by, thread=task.thread, task=task.id, assignee=to, cause=cause)]


def conclude(state: State, command: Conclude, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    note = clip(one_line(command.note), MAX_NOTE_CHARS)
    if task.is_over and (command.outcome, task.status) != ("retry", "cancelled"):
        raise Refused(f"{task.id} is {task.status} already.")
    if command.outcome == "cancel":
        may_cancel = by.is_person or allocation.is_lead(state, by.id) or by == task.by
        if task.hold and task.hold.by != by and not may_cancel:
            raise Refused(f"{task.hold.by.handle} is working on {task.id}. Ask them, or a person.")
        return [e.TaskCancelled(by=by, thread=task.thread, task=task.id, note=note)]
    if command.outcome == "retry":
        if task.status not in ("parked", "cancelled") or not by.is_person:
            raise Refused("Only a person can retry a task, and only a parked or cancelled one.")
        cause = roster.cause_of(state, by, command.proofs[:1])
        return [e.TaskRetried(by=by, thread=task.thread, task=task.id, cause=cause)]
    if not task.hold or task.hold.by.id != by.id:
        lost = f" You lost it: {task.note}." * (task.last == by.handle and bool(task.note))
        now = f"{task.hold.by.handle} holds it" if task.hold else "Claim it first"
        raise Refused(f"You do not hold {task.id}, so nothing was recorded.{lost} {now}.")
    if command.outcome == "done":
        return [e.TaskDone(by=by, thread=task.thread, task=task.id, note=note)]
    return [failure(task, by, note)]


def failure(task: Task, by: Actor, note: str, *, was_taken: bool = False) -> e.TaskFailed:
    parked = task.failures + 1 >= MAX_FAILURES
    return e.TaskFailed(
        by=by, thread=task.thread, task=task.id, note=note, was_taken=was_taken, parked=parked
    )


def settle(state: State, now: datetime, lapsed_by: datetime) -> Iterator[Event]:
    for task in (state.teamwork.tasks[task_id] for task_id in sorted(state.teamwork.held_tasks)):
        if task.hold and (why := holds.why_lost(state, task.hold, lapsed_by)):
            yield failure(task, task.hold.by, why, was_taken=True)
    yield from allocation.settle(state, now)


def deadlines(state: State) -> Iterator[datetime]:
    for task in state.teamwork.tasks.values():
        if task.hold:
            yield task.hold.expires
        elif task.call and task.call.until:
            yield task.call.until


def apply(state: State, event: e.TaskEvent) -> None:
    task = state.teamwork.tasks[event.task]
    if isinstance(event, e.TaskBid):
        task.bids[event.by.handle] = event.score
        return
    if isinstance(event, e.TaskDeclined):
        task.note = f"{event.by.handle} declined: {event.note}"
        task.passed.append(event.by.handle)
        if task.call and task.call.mode == "open":  # and so it stays, for the others
            return
    if isinstance(event, e.TaskReady) and task.call and task.call.to:
        task.passed.append(task.call.to.handle)
    holder = task.hold.by if task.hold else None
    reset(state, task, event.ts)
    match event:
        case e.TaskReady():
            task.status, task.call = "ready", event.call
            readers = [event.call.to.id] if event.call.to else [x.key for x in roster.agents(state)]
            for to in readers:
                announce(state, event, task, to)
        case e.TaskClaimed():
            _grant(state, task, event)
        case e.TaskAssigned():
            task.assignee, task.passed = event.assignee, []
            # Whoever wrote it stays in the chain, unless a person takes it upon themselves.
            task.cause = event.cause if event.by.is_person else _joined(task.cause, event.cause)
            task.handoffs = 0 if event.by.is_person else task.handoffs + 1
            task.failures = 0 if task.failures >= MAX_FAILURES else task.failures
        case e.TaskRetried():
            task.failures, task.handoffs, task.passed, task.bids = 0, 0, [], {}
            task.cause = _joined(task.cause, event.cause) if event.cause.senders else task.cause
        case e.TaskDone() | e.TaskFailed() | e.TaskCancelled():
            _end_attempt(state, task, holder, event)


def _joined(earlier: Cause, step: Cause) -> Cause:
    """A step with no signature leaves the task with none. Of one signer's, the last stands."""
    senders = tuple(dict.fromkeys([*earlier.senders, *step.senders]))
    if not (earlier.proofs and step.proofs):
        return Cause(senders, step.hops)
    (first, *steps), (last,) = earlier.proofs, step.proofs
    others = (x for x in steps if (x.signer, x.chain) != (last.signer, last.chain))
    return Cause(senders, step.hops, (first, *others, last))


def reset(state: State, task: Task, now: datetime) -> None:
    """Back to waiting, from where `allocation` takes it on."""
    work = state.teamwork
    if task.call:
        letters.withdraw(state, state.mail, lambda x: x.kind in CALLS and x.about == task.id)
    for other in work.tasks.values() if task.hold else ():  # its holder's time for these starts now
        if task.hold and other.call and other.call.to == task.hold.by:
            other.call = replace(other.call, until=now + timedelta(seconds=other.seconds))
    hold = task.hold
    task.status, task.call, task.hold = "waiting", None, None
    work.held_tasks.discard(task.id)
    if hold:
        _show_as_intent(state, hold.by, next(iter(work.tasks_of(hold.by.id)), None))


def _show_as_intent(state: State, holder: Actor, task: Task | None) -> None:
    if session := state.sessions.get(holder.id):
        session.task = clip(one_line(task.title), MAX_INTENT_CHARS) if task else ""


def announce(state: State, event: Event, task: Task, to: str) -> None:
    """To a participant who could act on it."""
    call, session = task.call, state.sessions.get(to)
    if call is None or (call.to.id != to if call.to else not _concerns(state, task, session)):
        return
    is_wanted = call.to or call.mode == "lead" or roster.tag_of(state, to).listens
    if call.to or sum(x.kind in CALLS for x in state.mail.get(to, ())) < MAX_UNREAD_CALLS:
        kind = "task_offer" if is_wanted and call.mode != "bids" else "task_ready"
        cause = replace(task.cause, proofs=())
        letters.send(state, event, to, kind, task.by, about=task.id, cause=cause)


def _concerns(state: State, task: Task, session: Session | None) -> bool:
    if session is None or (task.call and task.call.mode == "lead"):
        return session is not None and allocation.is_lead(state, session.key)
    if task.failures and task.last == session.handle:  # it has just failed at it
        return False
    return not allocation.missing_skills(state, task, roster.of_session(session))


def _grant(state: State, task: Task, event: e.TaskClaimed) -> None:
    task.status, task.hold = "held", Hold.starting(event.by, event.seconds, event.ts)
    state.teamwork.held_tasks.add(task.id)
    _show_as_intent(state, event.by, task)
    roster.prompt(state, event.by.id, Cause(task.cause.senders))
    doing = threads.working_on(task)
    if event.thread != task.thread:
        threads.open_thread(state, event.thread, doing, event.by, event.ts)
        task.thread = event.thread
    threads.note(state, task.thread, event.by, event.ts, doing, cause=task.cause)


def _end_attempt(
    state: State,
    task: Task,
    holder: Actor | None,
    event: e.TaskDone | e.TaskFailed | e.TaskCancelled,
) -> None:
    task.note, task.last = event.note, event.by.handle
    if isinstance(event, e.TaskFailed):
        task.failures += 1
        task.passed.append(event.by.handle)
        task.status = "parked" if event.parked else "waiting"
    else:
        task.status = "done" if isinstance(event, e.TaskDone) else "cancelled"
    outcome = "failed" if task.status == "waiting" else task.status
    if holder:
        threads.note(state, task.thread, holder, event.ts, outcome=outcome)
    if holder and (holder != event.by or getattr(event, "was_taken", False)):
        why = event.note if holder == event.by else f"{event.by.handle} cancelled it"
        letters.send(state, event, holder.id, "task_lost", event.by, about=task.id, text=why)
    if task.by != event.by and outcome != "failed":
        letters.send(state, event, task.by.id, "task_news", event.by, about=task.id, text=outcome)
    if outcome == "parked" and not task.by.is_person:
        for_person = Person(task.by.author, "").mailbox
        letters.send(state, event, for_person, "task_news", event.by, about=task.id, text=outcome)
