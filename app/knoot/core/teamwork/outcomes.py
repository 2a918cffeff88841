"""How an attempt at a task ends, and what a person or the merge queue then makes of it."""

from msgspec.structs import replace

from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.state import Person, State
from knoot.core.teamwork import allocation, letters, presence, roster, tasks, threads
from knoot.core.teamwork import events as e
from knoot.core.teamwork.commands import Conclude, ReviseWork
from knoot.core.teamwork.planning import MAX_BODY_CHARS, tidy_body
from knoot.core.teamwork_state import Actor, Feedback, Status, Task, Work
from knoot.core.text import clip, one_line

MAX_KEPT = 20


def conclude(state: State, command: Conclude, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), tasks.get(state, command.task)
    note = clip(one_line(command.note), tasks.MAX_NOTE_CHARS)
    work = command.work and replace(command.work, proofs=command.proofs[:1])
    match command.outcome:
        case "stop":
            return [*_stop(state, task, by, note)]
        case "cancel":
            event: e.TaskEvent | None = _cancel(state, task, by, note)
        case "retry":
            event = _retry(state, task, by, command)
        case "accept":
            event = _accept(task, by, note, command)
        case _ if work and work.grant and not _is_in_time(task, by, work):
            is_news = work.commit and not any(_is_same(work, x) for x in (task.work, *task.kept))
            event = e.WorkKept(task=task.id, work=work) if is_news else None
        case _:
            event = _end(task, by, command, note, work)
    return [replace(event, by=by, thread=task.thread)] if event else []


def _is_in_time(task: Task, by: Actor, work: Work) -> bool:
    is_held = task.hold is not None and (task.hold.by.id, task.grant) == (by.id, work.grant)
    return is_held or tasks.is_still_free(task, by, work.grant)


def _is_same(work: Work, other: Work | None) -> bool:
    return other is not None and (work.grant, work.commit) == (other.grant, other.commit)


def _end(task: Task, by: Actor, command: Conclude, note: str, work: Work | None) -> e.TaskOutcome:
    if not (work and work.grant):
        _check_holds(task, by)
    work = work and replace(work, grant=task.grant)
    if command.outcome == "done":
        return e.TaskDone(task=task.id, note=note, work=work)
    if command.outcome == "review":
        return e.TaskInReview(task=task.id, note=note, work=work)
    counted = replace(task, failures=task.failures - bool(task.lapsed))  # it is the same attempt
    return replace(tasks.failure(counted, by, note), work=work if work and work.commit else None)


def _check_holds(task: Task, by: Actor) -> None:
    _check_is_open(task)
    if not task.is_held_by(by):
        lost = f" You lost it: {task.note}." * (task.last == by.handle and bool(task.note))
        now = f"{task.hold.by.handle} holds it" if task.hold else "Claim it first"
        if task.status == "parked":
            now = "It is parked, until a person runs `knoot task retry`"
        if task.status == "review":
            lost, now = "", "It is in review, and a person can run `knoot task accept`"
        raise Refused(f"You do not hold {task.id}, so nothing was recorded.{lost} {now}.")


def _check_is_open(task: Task) -> None:
    if task.is_over:
        raise Refused(f"{task.id} is {task.status} already.")


def _stop(state: State, task: Task, by: Actor, note: str) -> list[e.TeamEvent]:
    """A bot's turn ends with it. A session or a person is told."""
    if not by.is_person:
        raise Refused("Only a person stops a task. Ask one to run `knoot task stop`.")
    if task.hold is None:
        raise Refused(f"Nobody is working on {task.id}, so nothing was stopped.")
    if roster.is_bot(state, task.hold.by.id):
        return presence.stopping(state, by, task.hold.by, task.thread, note)
    return [tasks.stopping(task, by, task.hold.by, note)]


def _cancel(state: State, task: Task, by: Actor, note: str) -> e.TaskCancelled:
    if not (by.is_person and task.awaits_landing):
        _check_is_open(task)
    tasks.check_is_no_persons(task, by, "cancel it")
    may_cancel = by.is_person or allocation.is_lead(state, by.id) or by == task.by
    holder = task.hold.by.handle if task.hold and not task.is_held_by(by) else ""
    if holder and not may_cancel:
        raise Refused(f"{holder} is working on {task.id}. Ask them, or a person.")
    return e.TaskCancelled(task=task.id, note=note, holder=holder)


def _retry(state: State, task: Task, by: Actor, command: Conclude) -> e.TaskRetried:
    if task.is_done and not task.awaits_landing:
        _check_is_open(task)
    if task.status in ("waiting", "ready", "held") or not by.is_person:
        raise Refused(
            "Only a person can retry a task, and only one that is in review, parked, cancelled, "
            "or done and not landed."
        )
    if len(text := tidy_body(command.note)) > MAX_BODY_CHARS:
        raise Refused(f"That note is over {MAX_BODY_CHARS:,} characters. Shorten it.")
    feedback = Feedback(text, command.proofs[1:2]) if text else None
    cause = roster.cause_of(state, by, command.proofs[:1])
    return e.TaskRetried(task=task.id, cause=cause, feedback=feedback)


def _accept(task: Task, by: Actor, note: str, command: Conclude) -> e.TaskAccepted:
    """Of one that is done already, it vouches for the work."""
    if not by.is_person:
        raise Refused("Only a person accepts a task. Ask one to run `knoot task accept`.")
    if task.status != "review" and not task.awaits_landing:
        raise Refused(f"{task.id} is {task.status}, so there is nothing to accept.")
    if command.work and not _is_same(command.work, task.work):
        raise Refused(
            f"The work of {task.id} has changed since you saw it. Look at `knoot task show "
            f"{task.id}`."
        )
    return e.TaskAccepted(task=task.id, note=note, proofs=command.proofs[:1])


def revise(state: State, command: ReviseWork, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), tasks.get(state, command.task)
    before, given = task.work, command.work
    if before is None or before.grant != given.grant or task.status not in ("done", "review"):
        return []
    work = before
    if command.proofs:  # it has another commit
        work = replace(given, proofs=command.proofs[:1])
    elif given.commit == before.commit:
        work = replace(before, is_pushed=given.is_pushed, submission=given.submission)
    return [e.WorkRevised(by=by, thread=task.thread, task=task.id, work=work)] * (work != before)


def orphan(state: State, context: Context) -> list[Event]:
    """Also those that are going nowhere, or a retry would offer them to the same person."""
    return [
        e.TaskOrphaned(
            thread=task.thread,
            task=task.id,
            member=task.person,
            parked=task.status in ("waiting", "ready", "held"),
        )
        for task in state.teamwork.tasks.values()
        if task.person and task.person not in context.members
        if task.awaits_landing or not task.is_done
    ]


def apply(state: State, event: e.TaskOutcome) -> None:
    task = state.teamwork.tasks[event.task]
    tasks.narrate(task, event)
    match event:
        case e.WorkKept():
            _keep(task, event.work)
        case e.WorkRevised():
            if task.work and task.work.uncommitted:
                tasks.recall_dependents(state, task, event.ts)
            task.work, task.delay = event.work, ""
        case e.TaskAccepted():
            _accept_work(state, task, event)
        case e.TaskLanded():
            _move(state, task, "landed", event)
            task.work = task.work and replace(task.work, landed=event.commit)
        case e.TaskReturned():
            _return(state, task, event)
        case e.TaskStopped():
            _park(state, task, event)
        case e.TaskOrphaned():
            _unassign(state, task, event)
        case e.TaskDone() | e.TaskInReview() | e.TaskFailed() | e.TaskCancelled():
            _end_attempt(state, task, event)


def _move(state: State, task: Task, status: Status, event: Event) -> None:
    if task.is_done and status != "landed":
        tasks.recall_dependents(state, task, event.ts)
    tasks.reset(state, task, event.ts)
    task.status = status


def _accept_work(state: State, task: Task, event: e.TaskAccepted) -> None:
    """To accept one that is done already is also to say that nothing of it is left uncommitted."""
    work = task.work or Work()
    proofs, uncommitted = (
        (*work.proofs[:1], *event.proofs),
        () if task.is_done else work.uncommitted,
    )
    _move(state, task, "done", event)
    work = replace(work, submission="due") if work.submission == "failed" else work
    task.work = task.work and replace(work, proofs=proofs, uncommitted=uncommitted, rejection="")
    task.note, task.returns = event.note or clip(one_line(work.summary), tasks.MAX_NOTE_CHARS), 0


def _keep(task: Task, work: Work) -> None:
    task.kept = [*task.kept[1 - MAX_KEPT :], replace(work, summary="", proofs=())]


def _return(state: State, task: Task, event: e.TaskReturned) -> None:
    _move(state, task, "review" if event.for_review else "waiting", event)
    task.note, task.returns, task.passed = event.note, task.returns + 1, []
    if task.work and event.rejection:
        check = "failed" if event.rejection == "check" else task.work.check
        task.work = replace(task.work, rejection=event.rejection, check=check)
    if event.for_review:
        _tell(state, task, event)


def _park(state: State, task: Task, event: e.TaskStopped) -> None:
    assert task.hold
    holder = task.hold.by
    _move(state, task, "parked", event)
    task.note = f"{event.by.handle} stopped it" + f": {event.note}" * bool(event.note)
    task.last = holder.handle
    threads.note(state, task.thread, holder, event.ts, outcome="stopped")
    if not holder.is_same(event.by):
        letters.send(state, event, holder.id, "task_lost", event.by, about=task.id, text=task.note)
    _tell(state, task, event)


def _unassign(state: State, task: Task, event: e.TaskOrphaned) -> None:
    task.assignee, task.is_for_a_person = "", False
    if task.hold:
        threads.note(state, task.thread, task.hold.by, event.ts, outcome="stopped")
    if event.parked:
        _move(state, task, "parked", event)
        task.note, task.lapsed = f"{event.member} lost access", ""
        _tell(state, task, event)
    if task.status in ("parked", "review"):
        task.left_by = event.member


def _end_attempt(
    state: State, task: Task, event: e.TaskDone | e.TaskInReview | e.TaskFailed | e.TaskCancelled
) -> None:
    holder = task.hold.by if task.hold else None
    if task.lapsed and not isinstance(event, e.TaskCancelled):  # its result has come after all
        holder = event.by
        tasks.forgive_lapse(task)
    task.note, task.last, task.lapsed = event.note, event.by.handle, ""
    if isinstance(event, e.TaskFailed):
        _move(state, task, "parked" if event.parked else "waiting", event)
        task.failures, task.lapsed = task.failures + 1, event.by.id * event.was_taken
        task.passed.append(event.by.handle)
        if event.work:
            _keep(task, event.work)
    elif isinstance(event, e.TaskCancelled):
        _move(state, task, "cancelled", event)
    else:
        _move(state, task, "done" if isinstance(event, e.TaskDone) else "review", event)
        if task.work and task.work.is_unlanded:
            _keep(task, task.work)
        task.work, task.feedback = event.work, None
    if holder:
        outcome = "failed" if task.status == "waiting" else task.status
        threads.note(state, task.thread, holder, event.ts, outcome=outcome)
    if holder and (task.lapsed or not holder.is_same(event.by)):
        why = event.note if task.lapsed else f"{event.by.handle} cancelled it"
        letters.send(state, event, holder.id, "task_lost", event.by, about=task.id, text=why)
    if task.status != "waiting":
        _tell(state, task, event)


def _tell(state: State, task: Task, event: e.TaskOutcome) -> None:
    """Whoever added it and, if it now needs a person, theirs."""
    readers = [task.by.id] * (not task.by.is_same(event.by) or isinstance(event, e.TaskReturned))
    if task.status in ("parked", "review") and not task.by.is_person:
        readers.append(Person(task.by.author, "").mailbox)
    for to in readers:
        letters.send(state, event, to, "task_news", event.by, about=task.id, text=task.status)
