"""A task's life on the board: offered, assigned and claimed. `outcomes` has how it ends."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from knoot.core.commands import MAX_INTENT_CHARS, Context, Refused
from knoot.core.events import Event
from knoot.core.state import Session, State
from knoot.core.teamwork import allocation, assignees, dependencies, holds, letters, roster, threads
from knoot.core.teamwork import events as e
from knoot.core.teamwork.commands import Assign, Bid, ClaimTask, DeclineTask, DelayTask, ResumeTask
from knoot.core.teamwork.view_types import Interrupted
from knoot.core.teamwork_state import Actor, Cause, Chapter, Hold, Status, Task
from knoot.core.text import clip, listing, one_line, quote

MAX_FAILURES = 3
MAX_NOTE_CHARS = 500
MAX_CHAPTERS = 40
MAX_UNREAD_CALLS = 5  # more would only tell an agent to look at the board
CALLS = ("task_ready", "task_offer")
_INTERRUPTED: dict[Status, Interrupted] = {"parked": "parked", "review": "review", "held": "held"}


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
        if not (obstacle := allocation.obstacle(state, task, by, context.now, command.tree)):
            seconds = holds.PERSON_SECONDS if by.is_person else command.seconds
            thread = task.thread
            if roster.is_bot(state, by.id) and thread not in state.teamwork.threads:
                thread = f"t{state.seq + 1}"  # a bot has nowhere else to say how it went
            claimed = e.TaskClaimed(by=by, thread=thread, task=task.id, seconds=seconds)
            return [replace(claimed, branch=command.branch)]
        obstacles.append(f"{task.id}: {obstacle}")
    if command.task:
        raise Refused(f"You cannot claim {obstacles[0]}.")
    why = f" ({listing(obstacles, 3)})" if obstacles else ""
    raise Refused(f"No task is ready for you{why}. `knoot task ls` shows the board.")


def resume(state: State, command: ResumeTask, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    if not is_still_free(task, by, command.grant):
        return []
    claimed = e.TaskClaimed(by=by, task=task.id, seconds=command.seconds, is_resumed=True)
    return [replace(claimed, thread=task.thread)]


def is_still_free(task: Task, by: Actor, grant: int) -> bool:
    """Whether that hold of theirs lapsed, and nobody has taken or changed the task since."""
    return (task.lapsed, task.grant) == (by.id, grant)


def bid(state: State, command: Bid, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    if state.teamwork.policy.allocation != "bid":
        raise Refused(
            "This repository does not hand out tasks by bids. Claim it, or run `knoot policy "
            "allocation bid`."
        )
    if not (task.call and task.call.mode == "bids"):
        raise Refused(f"{task.id} is not open for bids now. `knoot task ls` shows its status.")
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
    if task.is_over or (task.hold and not task.is_held_by(by)):
        stands = f"held by {task.hold.by.handle}" if task.hold else task.status
        raise Refused(f"{task.id} is {stands}, so it cannot be assigned.")
    if not by.is_person:
        if task.status in ("parked", "review"):
            stands = "parked for a person" if task.status == "parked" else "for a person to review"
            raise Refused(f"{task.id} is {stands}. Ask a person to run `knoot task retry`.")
        check_is_no_persons(task, by, "assign it otherwise")
        allocation.one_more_handoff([task])
    to = assignees.checked(state, command.to, command, context)
    cause, was = roster.cause_of(state, by, command.proofs[:1]), _INTERRUPTED.get(task.status, "")
    assigned = e.TaskAssigned(by=by, task=task.id, assignee=to.name, cause=cause, was=was)
    return [replace(assigned, thread=task.thread, is_for_a_person=to.is_person)]


def check_is_no_persons(task: Task, by: Actor, deed: str) -> None:
    """No agent takes a task from a person, or changes it under them."""
    if task.person and not by.is_person:
        raise Refused(f"{task.id} is {task.person}'s. Ask a person to {deed}.")


def delay(state: State, command: DelayTask, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), get(state, command.task)
    reason = clip(one_line(command.reason), MAX_NOTE_CHARS)
    is_news = reason != task.delay and (task.call or task.awaits_landing)
    return [e.TaskDelayed(by=by, thread=task.thread, task=task.id, reason=reason)] * bool(is_news)


def failure(task: Task, by: Actor, note: str, *, was_taken: bool = False) -> e.TaskFailed:
    parked = task.failures + 1 >= MAX_FAILURES
    return e.TaskFailed(
        by=by, thread=task.thread, task=task.id, note=note, was_taken=was_taken, parked=parked
    )


def stopping(task: Task, by: Actor, holder: Actor, note: str = "") -> e.TaskStopped:
    return e.TaskStopped(by=by, thread=task.thread, task=task.id, holder=holder.handle, note=note)


def lapsing_hold(task: Task) -> Hold | None:
    """A person's hold of their own task has nobody to pass to, so it does not run out."""
    return None if task.hold and task.hold.by.is_person and task.is_for_a_person else task.hold


def settle(state: State, now: datetime, lapsed_by: datetime) -> Iterator[Event]:
    for task in (state.teamwork.tasks[task_id] for task_id in sorted(state.teamwork.held_tasks)):
        if (hold := lapsing_hold(task)) and (why := holds.why_lost(state, hold, lapsed_by)):
            yield failure(task, hold.by, why, was_taken=True)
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
    if not isinstance(event, e.TaskReady):
        narrate(task, event)
    if isinstance(event, e.TaskDelayed):
        task.delay = event.reason
        return
    if isinstance(event, e.TaskEdited):
        _edit(state, task, event)
        return
    if isinstance(event, e.TaskDeclined):
        task.note = f"{event.by.handle} declined: {event.note}"
        task.passed.append(event.by.handle)
        if task.call and task.call.mode == "open":  # and so it stays, for the others
            return
    if isinstance(event, e.TaskReady) and task.call and task.call.to:
        task.passed.append(task.call.to.handle)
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
            task.assignee, task.is_for_a_person = event.assignee, event.is_for_a_person
            task.passed = []
            # Whoever wrote it stays in the chain, unless a person takes it upon themselves.
            task.cause = event.cause if event.by.is_person else _joined(task.cause, event.cause)
            task.handoffs, task.lapsed = 0 if event.by.is_person else task.handoffs + 1, ""
            task.failures = 0 if task.failures >= MAX_FAILURES else task.failures
        case e.TaskRetried():
            task.failures, task.handoffs, task.passed, task.bids = 0, 0, [], {}
            task.cause = _joined(task.cause, event.cause) if event.cause.senders else task.cause
            task.returns, task.lapsed, task.feedback = 0, "", event.feedback or task.feedback
            task.note = event.feedback.text if event.feedback else task.note
            recall_dependents(state, task, event.ts)


def _edit(state: State, task: Task, event: e.TaskEdited) -> None:
    task.title, task.body, task.after = event.title, event.body, event.after
    task.cause, task.lapsed = event.cause, ""
    if task.call:
        reset(state, task, event.ts)
    if task.hold:
        _show_as_intent(state, task.hold.by, task)


def narrate(task: Task, event: Event) -> None:
    """The first chapter stays."""
    task.story.append(Chapter(event.ts, clip(event.narrate(), 2 * MAX_NOTE_CHARS)))
    del task.story[1 : 1 - MAX_CHAPTERS]


def recall_dependents(state: State, task: Task, now: datetime) -> None:
    """What they would start from has changed, so `allocation` looks at them afresh."""
    for other in dependencies.dependents(state, task):
        if other.call:
            reset(state, other, now)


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
    task.status, task.call, task.hold, task.delay = "waiting", None, None, ""
    task.since, task.left_by = now, ""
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
    is_elsewhere = session and dependencies.uncommitted(state, task, session.place.tree)
    if is_elsewhere and call.mode != "lead":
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


def forgive_lapse(task: Task) -> None:
    """Its holder was at work all along."""
    task.failures, task.lapsed = task.failures - 1, ""
    task.passed = [handle for handle in task.passed if handle != task.last]


def _grant(state: State, task: Task, event: e.TaskClaimed) -> None:
    task.status, task.hold = "held", Hold.starting(event.by, event.seconds, event.ts)
    if event.is_resumed:
        forgive_lapse(task)
    else:
        task.grant, task.granted, task.lapsed = task.grant + 1, event.ts, ""
        task.branch = event.branch
    state.teamwork.held_tasks.add(task.id)
    _show_as_intent(state, event.by, task)
    roster.prompt(state, event.by.id, Cause(task.cause.senders))
    doing = threads.working_on(task)
    if event.thread != task.thread:
        threads.open_thread(state, event.thread, doing, event.by, event.ts)
        task.thread = event.thread
    threads.note(state, task.thread, event.by, event.ts, doing, cause=task.cause)
