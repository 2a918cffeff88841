"""The merge queue's part in the log: whose turn it is, and what came of each task."""

from msgspec.structs import replace

from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import roster, tasks
from knoot.core.teamwork.commands import HoldLanding, Land
from knoot.core.teamwork.events import LandingHeld, TaskLanded, TaskReturned
from knoot.core.teamwork_state import Hold
from knoot.core.text import clip, one_line

MAX_RETURNS = 3  # then a person looks


def hold(state: State, command: HoldLanding, context: Context) -> list[Event]:
    """A clone takes its own turn over at once, since it runs only one queue at a time."""
    by = replace(roster.acting(state, command, context), id=context.key(command.clone))
    held = state.teamwork.landing
    is_anothers = held is not None and held.by.id != by.id
    if not command.seconds:
        return [LandingHeld(by=by, seconds=0)] if held and not is_anothers else []
    if held and is_anothers and held.expires > context.now:
        raise Refused(f"{held.by.handle} is landing just now.")
    return [LandingHeld(by=by, seconds=command.seconds)]


def land(state: State, command: Land, context: Context) -> list[Event]:
    """Nothing is logged of work that the task has left behind."""
    by, task = roster.acting(state, command, context), tasks.get(state, command.task)
    is_landed = command.outcome == "landed"
    is_open = task.awaits_landing or (is_landed and task.status == "review")
    if not (is_open and task.work and task.work.grant == command.grant):
        return []
    if command.outcome == "landed":
        return [TaskLanded(by=by, thread=task.thread, task=task.id, commit=command.commit)]
    returned = TaskReturned(
        by=by,
        thread=task.thread,
        task=task.id,
        note=clip(one_line(command.note), tasks.MAX_NOTE_CHARS),
        rejection="" if command.outcome == "review" else command.outcome,
        for_review=command.outcome == "review" or task.returns >= MAX_RETURNS,
    )
    return [returned]


def apply(state: State, event: LandingHeld) -> None:
    turn = Hold.starting(event.by, event.seconds, event.ts)
    state.teamwork.landing = turn if event.seconds else None
