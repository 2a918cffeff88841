"""What a command did to a task, read from its event. The commands and the console both tell it."""

from collections.abc import Iterable

from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import dependencies, views
from knoot.core.teamwork import events as e
from knoot.core.teamwork.view_types import Action, Change, TaskView

_ACTIONS: dict[type[e.TeamEvent], Action] = {
    e.TaskBid: "bid",
    e.TaskAssigned: "assigned",
    e.TaskEdited: "edited",
    e.TaskClaimed: "claimed",
    e.TaskDone: "finished",
    e.TaskFailed: "failed",
    e.TaskStopped: "stopped",
    e.TaskAccepted: "accepted",
    e.TaskCancelled: "cancelled",
    e.TaskRetried: "retried",
}
_DETAILS = ("note", "score", "automatic", "assignee", "parked", "was", "holder")


def among(state: State, events: Iterable[Event]) -> list[tuple[Change, TaskView]]:
    """Of one command's events, each with its task as it stands since."""
    found = (of(state, x) for x in events if isinstance(x, e.TaskAdded | e.TaskEvent))
    return [(x, views.task(state, state.teamwork.tasks[x.task])) for x in found]


def of(state: State, event: e.TaskAdded | e.TaskEvent) -> Change:
    """The state may be from before the event, or after it."""
    if isinstance(event, e.TaskAdded):
        return Change("added", event.by.handle, event.added.id)
    details = {x: getattr(event, x) for x in _DETAILS if hasattr(event, x)}
    change = Change(_ACTIONS[type(event)], event.by.handle, event.task, **details)
    task = state.teamwork.tasks[event.task]
    waiting = [x for x in dependencies.dependents(state, task) if x.status in ("waiting", "ready")]
    if isinstance(event, e.TaskDone | e.TaskAccepted):
        work = event.work if isinstance(event, e.TaskDone) else task.work
        if not (work and work.uncommitted):  # which unlocks them in one checkout only
            change.unlocked = [
                x.id for x in waiting if {*dependencies.unmet(state, x)} <= {task.id}
            ]
    elif isinstance(event, e.TaskCancelled | e.TaskStopped) or change.parked:
        change.held_up = [x.id for x in waiting]
    return change
