"""Putting tasks on the board, and editing them."""

import copy
import itertools
import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import allocation, assignees, roster, tasks, threads
from knoot.core.teamwork.assignees import Assignee
from knoot.core.teamwork.commands import AddTasks, Draft, EditTask
from knoot.core.teamwork.events import TaskAdded, TaskEdited
from knoot.core.teamwork_state import Cause, Task
from knoot.core.text import clean, one_line, quote

MAX_OPEN_TASKS = 1_000
MAX_TASKS = 2_000
MAX_TITLE_CHARS = 500
MAX_BODY_CHARS = 20_000
ID_PATTERN = r"\w[\w.-]{0,63}"
BOARD_IS_FULL = f"The board holds at most {MAX_OPEN_TASKS:,} open tasks. Finish or cancel some."


def add(state: State, command: AddTasks, context: Context) -> list[Event]:
    board, by = state.teamwork.tasks, roster.acting(state, command, context)
    new = {
        at: draft
        for at, draft in enumerate(command.tasks)
        if not (command.skips_known and _is_known(state, draft))
    }
    drafts = new.values()
    if sum(not task.is_over for task in board.values()) + len(drafts) > MAX_OPEN_TASKS:
        raise Refused(BOARD_IS_FULL)
    if any(draft.assignee.strip() for draft in drafts):
        allocation.check_may_assign(state, by)
    # One that is made while working on another hands part of that on.
    working_on = [] if by.is_person else state.teamwork.tasks_of(by.id)
    handoffs = allocation.one_more_handoff(working_on) if working_on else 0
    thread = threads.existing(state, command.thread) or threads.current(state, by.id)
    taken = {*board, *(draft.id.strip() for draft in drafts)}
    counting = map(str, itertools.count(state.teamwork.tasks_added + 1))
    numbers = (number for number in counting if number not in taken)
    to = {at: _assignee(state, draft, command, context) for at, draft in new.items()}
    added = [
        Task(
            id=draft.id.strip() or next(numbers),
            title=one_line(draft.title),
            body=tidy_body(draft.body),
            by=by,
            cause=roster.cause_of(state, by, command.proofs[at : at + 1]),
            seconds=command.seconds,
            after=_distinct(draft.after),
            skills=_distinct([skill.casefold() for skill in draft.skills]),
            thread=thread,
            assignee=to[at].name,
            is_for_a_person=to[at].is_person,
            handoffs=handoffs,
            status=draft.status,
        )
        for at, draft in new.items()
    ]
    _check_ids(board, added)
    _check(board, added)
    return [TaskAdded(by=by, thread=thread, added=task) for task in added]


def edit(state: State, command: EditTask, context: Context) -> list[Event]:
    by, task = roster.acting(state, command, context), tasks.get(state, command.task)
    if not (by.is_person or by == task.by or allocation.is_lead(state, by.id)):
        raise Refused(f"Only a person, the lead or {task.by.handle} edits {task.id}. Ask them.")
    if task.hold and not task.is_held_by(by):
        raise Refused(
            f"{task.hold.by.handle} is working on {task.id}, and would not see that. Tell them, "
            "or have a person stop the task first."
        )
    tasks.check_is_no_persons(task, by, "edit it")
    if task.is_done and (command.text or not task.awaits_landing):
        raise Refused(f"{task.id} is {task.status} already. Add another task for what is left.")
    title, body, cause = task.title, task.body, task.cause
    if command.text:
        title, body = one_line(command.text[0]), tidy_body(command.text[1])
        step = roster.cause_of(state, by, command.proofs[:1])
        cause = Cause(tuple(dict.fromkeys([*cause.senders, *step.senders])), step.hops, step.proofs)
    after = task.after if command.after is None else _distinct(command.after)
    _check(state.teamwork.tasks, [replace(task, title=title, body=body, after=after)])
    edited = TaskEdited(by=by, task=task.id, title=title, body=body, after=after, cause=cause)
    return [replace(edited, thread=task.thread)]


def tidy_body(typed: str) -> str:
    return clean("\n".join(typed.splitlines())).strip("\n").rstrip()


def id_fault(name: str) -> str:
    """Empty if it can be a task's id."""
    if re.fullmatch(ID_PATTERN, name):
        return ""
    return f"{quote(name, 70)} cannot be an id. Use up to 64 letters, digits and dashes."


def cycle_fault(after: Mapping[str, Iterable[str]]) -> str:
    """Empty if the tasks can be put in an order."""
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        cycle = " after ".join(reversed(error.args[1]))
        return f"Those tasks form a cycle: {cycle}. Drop one of these dependencies."
    return ""


def _assignee(state: State, draft: Draft, command: AddTasks, context: Context) -> Assignee:
    """A plan may credit what is finished to someone who has left."""
    if draft.status == "done":
        return Assignee(one_line(draft.assignee).removeprefix("@"))
    return assignees.checked(state, draft.assignee, command, context)


def _is_known(state: State, draft: Draft) -> bool:
    known = state.teamwork.tasks.get(draft.id)
    return known is not None and known.title == one_line(draft.title)


def _distinct(words: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, words))))


def _check_ids(board: dict[str, Task], added: list[Task]) -> None:
    taken = set(board)
    for task in added:
        if fault := id_fault(task.id):
            raise Refused(fault)
        if task.id in taken:
            raise Refused(f"Duplicate id: there is a task {task.id} already. Choose another id.")
        taken.add(task.id)


def _check(board: dict[str, Task], changed: list[Task]) -> None:
    whole = board | {task.id: task for task in changed}
    for task in changed:
        if not 0 < len(task.title) <= MAX_TITLE_CHARS:
            raise Refused(f"Give task {task.id} a title of 1 to {MAX_TITLE_CHARS} characters.")
        if len(task.body) > MAX_BODY_CHARS:
            raise Refused(
                f"The body of task {task.id} is over {MAX_BODY_CHARS:,} characters. Put the rest "
                "in a file of the repository, and name that."
            )
        known = board[task.id].after if task.id in board else ()
        if unknown := [quote(x, 70) for x in task.after if x not in whole and x not in known]:
            raise Refused(
                f"Unknown dependency: {task.id} is after {', '.join(unknown)}, and there is no "
                "such task. Add that first; `knoot task ls` lists the ids."
            )
    if fault := cycle_fault({task.id: task.after for task in whole.values()}):
        raise Refused(fault)


def apply(state: State, event: TaskAdded) -> None:
    work, task = state.teamwork, copy.deepcopy(event.added)
    work.tasks[task.id], work.tasks_added = task, work.tasks_added + 1
    tasks.narrate(task, event)
    if len(work.tasks) > MAX_TASKS:
        needed = {x for task in work.tasks.values() if not task.is_over for x in task.after}
        spare = [x for x in work.tasks.values() if x.is_over and x.id not in needed]
        if spare:
            del work.tasks[min(spare, key=lambda task: task.awaits_landing).id]
