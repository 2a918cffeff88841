"""Putting tasks on the board."""

import copy
import itertools
import re
from graphlib import CycleError, TopologicalSorter

from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import allocation, roster, threads
from knoot.core.teamwork.commands import AddTasks, Draft
from knoot.core.teamwork.events import TaskAdded
from knoot.core.teamwork_state import Task
from knoot.core.text import one_line, quote

MAX_OPEN_TASKS = 1_000
MAX_TASKS = 2_000
MAX_TITLE_CHARS = 500
MAX_BODY_CHARS = 20_000
ID_PATTERN = r"\w[\w.-]{0,63}"


def add(state: State, command: AddTasks, context: Context) -> list[Event]:
    board, by = state.teamwork.tasks, roster.acting(state, command, context)
    new = {
        at: draft
        for at, draft in enumerate(command.tasks)
        if not (command.skips_known and _is_known(state, draft))
    }
    drafts = new.values()
    if sum(not task.is_over for task in board.values()) + len(drafts) > MAX_OPEN_TASKS:
        raise Refused(
            f"The board holds at most {MAX_OPEN_TASKS:,} open tasks. Finish or cancel some."
        )
    if any(draft.assignee.strip() for draft in drafts):
        allocation.check_may_assign(state, by)
    # One that is made while working on another hands part of that on.
    working_on = [] if by.is_person else state.teamwork.tasks_of(by.id)
    handoffs = allocation.one_more_handoff(working_on) if working_on else 0
    thread = threads.existing(state, command.thread) or threads.current(state, by.id)
    taken = {*board, *(draft.id.strip() for draft in drafts)}
    counting = map(str, itertools.count(state.teamwork.tasks_added + 1))
    numbers = (number for number in counting if number not in taken)
    tasks = [
        Task(
            id=draft.id.strip() or next(numbers),
            title=one_line(draft.title),
            by=by,
            cause=roster.cause_of(state, by, command.proofs[at : at + 1]),
            seconds=command.seconds,
            after=_distinct(draft.after),
            skills=_distinct([skill.casefold() for skill in draft.skills]),
            thread=thread,
            assignee=allocation.checked_assignee(draft.assignee, context),
            handoffs=handoffs,
            status=draft.status,
        )
        for at, draft in new.items()
    ]
    _check(board, tasks)
    return [TaskAdded(by=by, thread=thread, added=task) for task in tasks]


def _is_known(state: State, draft: Draft) -> bool:
    known = state.teamwork.tasks.get(draft.id)
    return known is not None and known.title == one_line(draft.title)


def _distinct(words: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, words))))


def _check(board: dict[str, Task], tasks: list[Task]) -> None:
    new: dict[str, list[str]] = {}
    for task in tasks:
        if not re.fullmatch(ID_PATTERN, task.id):
            raise Refused(
                f"{quote(task.id, 70)} cannot be an id. Use up to 64 letters, digits and dashes."
            )
        if not 0 < len(task.title) <= MAX_TITLE_CHARS:
            raise Refused(f"Give task {task.id} a title of 1 to {MAX_TITLE_CHARS} characters.")
        if task.id in board or task.id in new:
            raise Refused(f"Duplicate id: there is a task {task.id} already. Choose another id.")
        new[task.id] = task.after
    for task_id, after in new.items():
        if unknown := [quote(x, 70) for x in after if x not in board and x not in new]:
            raise Refused(
                f"Unknown dependency: {task_id} is after {', '.join(unknown)}, and there is no "
                "such task. Add that first; `knoot task ls` lists the ids."
            )
    try:
        TopologicalSorter(new).prepare()  # what is on the board cannot depend on what is new
    except CycleError as error:
        cycle = " after ".join(reversed(error.args[1]))
        raise Refused(
            f"Those tasks form a cycle: {cycle}. Drop one of these dependencies."
        ) from None


def apply(state: State, event: TaskAdded) -> None:
    work = state.teamwork
    work.tasks[event.added.id], work.tasks_added = copy.deepcopy(event.added), work.tasks_added + 1
    if len(work.tasks) > MAX_TASKS:
        needed = {x for task in work.tasks.values() if not task.is_over for x in task.after}
        spare = (x.id for x in work.tasks.values() if x.is_over and x.id not in needed)
        work.tasks.pop(next(spare, ""), None)
