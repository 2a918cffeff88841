"""What a person is shown before a task's event is logged, if it may surprise them. No I/O."""

from collections.abc import Iterator

from knoot.console.forms import Preview
from knoot.core.state import State
from knoot.core.teamwork import changes, dependencies, roster
from knoot.core.teamwork import events as e
from knoot.core.teamwork.tasks import MAX_FAILURES
from knoot.core.teamwork_state import Actor, Task, Work
from knoot.core.text import SHORT_ID, listing, quote, word

MAX_NAMED = 10


def of(state: State, event: e.TaskAdded | e.TaskEvent) -> Preview | None:
    """The state is from before the event."""
    if isinstance(event, e.TaskAdded):
        effects = [*_if_away(state, event.added)]
        return Preview(f"Add {quote(event.added.title, 80)}?", effects, "Add") if effects else None
    task = state.teamwork.tasks[event.task]
    match event:
        case e.TaskCancelled():
            verb, effects = "Cancel", [*_cancelling(state, task, event.by)]
        case e.TaskStopped():
            verb, effects = "Stop", [*_stopping(state, task, event.by)]
        case e.TaskAccepted():
            verb, effects = "Accept", [*_accepting(task)]
        case e.TaskDone():
            verb, effects = "Finish", [*_finishing(state, task)]
        case e.TaskFailed():
            verb, effects = "Give up", [*_giving_up(task, event)]
        case e.TaskRetried():
            verb, effects = "Send back", [*_sending_back(state, task)]
        case e.TaskAssigned():
            verb = "Assign" if event.assignee else "Unassign"
            effects = [*_assigning(state, task, event)]
        case _:
            return None
    change = changes.of(state, event)
    if change.unlocked:
        effects.append(f"That unlocks {_named(change.unlocked)}.")
    if change.held_up:
        effects.append(f"{_named(change.held_up)} will go on waiting for it.")
    question = f"{verb} task {task.id}, {quote(task.title, 80)}?"
    return (
        Preview(question, effects, f"{verb} the task" if verb == "Cancel" else verb)
        if effects
        else None
    )


def _cancelling(state: State, task: Task, by: Actor) -> Iterator[str]:
    yield from _ending_work(state, task, by)
    yield from _undoing(state, task)
    yield "Nobody takes it up again, unless a person retries it."


def _stopping(state: State, task: Task, by: Actor) -> Iterator[str]:
    yield from _ending_work(state, task, by)
    yield "It is parked until a person retries or assigns it. That counts as no failure."


def _ending_work(state: State, task: Task, by: Actor) -> Iterator[str]:
    if task.hold is None or task.is_held_by(by):
        return
    holder, name = task.hold.by, word(task.hold.by.handle)
    if roster.is_bot(state, holder.id):
        yield f"The turn of the bot {name} ends now. What it has written stays in its tree."
    elif holder.is_person:
        yield f"It is taken from {holder.author}, who is told in their inbox."
    else:
        yield f"It is taken from the session {name}, which is told to stop at its next step."


def _undoing(state: State, task: Task) -> Iterator[str]:
    if task.work and task.work.commit and task.work.is_unlanded:
        yield f"Its work, {_where(task.work)}, does not land as it is. Nothing is deleted."
    begun = [x.id for x in dependencies.dependents(state, task) if x.hold or x.work]
    if task.is_done and begun:
        yield f"{_named(begun)} started from its work, and cannot land until it is done again."


def _accepting(task: Task) -> Iterator[str]:
    work = task.work or Work()
    if not (work.commit and work.is_unlanded):
        yield "It counts as done, with nothing to merge."
        return
    yield f"You vouch for {_where(work)}. `knoot land` merges it, and bots build on it."
    yield {"passed": "Its check passed.", "failed": "Its check failed."}.get(
        work.check, "No check has been run on it."
    )
    if work.submission in ("due", "failed"):
        yield "Its bot then runs its submit command on it."


def _finishing(state: State, task: Task) -> Iterator[str]:
    yield (
        "It counts as done for good, with nothing to merge. If your work is on a branch that has "
        f"yet to land, run `knoot task done {task.id}` there instead."
    )
    yield from _undoing(state, task)
    if unmet := dependencies.unmet(state, task):
        yield f"It is after {_named(unmet)}, which has yet to be done."


def _giving_up(task: Task, event: e.TaskFailed) -> Iterator[str]:
    yield f"That counts as failed attempt {task.failures + 1} of {MAX_FAILURES}."
    if event.parked:
        yield "It is parked until a person retries or assigns it."
    elif task.is_for_a_person:
        yield f"It stays assigned to {task.assignee}. Unassign it to let others take it."
    else:
        yield "It goes back on the board, where a bot may take it."


def _sending_back(state: State, task: Task) -> Iterator[str]:
    """Of one that is not done, it does only what its button says."""
    if task.is_done:
        yield "It no longer counts as done."
        yield from _undoing(state, task)
        if ready := [x.id for x in dependencies.dependents(state, task) if x.call]:
            yield f"{_named(ready)} will wait for it again."


def _assigning(state: State, task: Task, event: e.TaskAssigned) -> Iterator[str]:
    if event.was:
        yield {
            "parked": "It is parked. This puts it back on the board.",
            "review": "It is in review. This sends it back for another attempt.",
            "held": "You hold it. This puts it back on the board.",
        }[event.was]
    if task.is_for_a_person and task.assignee != event.assignee:
        bots = ", and a bot may take it" * (not event.is_for_a_person)
        yield f"It is no longer {task.assignee}'s{bots}."
    yield from _if_away(state, event)
    if others := [x for x in task.cause.senders if x != event.by.author]:
        yield f"It comes from {_named(others)}. You sign it as your own, so your bots act on it."


def _if_away(state: State, given: Task | e.TaskAssigned) -> Iterator[str]:
    name = given.assignee
    if name and not given.is_for_a_person and not roster.session_called(state, name):
        yield f"{word(name)} has no session now. While it is away, others may take the task."


def _where(work: Work) -> str:
    return f"{word(work.branch or 'HEAD')} at {work.commit[:SHORT_ID]}"


def _named(names: list[str]) -> str:
    return listing(names, MAX_NAMED)
