"""What a task needs of those that it is after: to start, and to land."""

from collections.abc import Iterator
from graphlib import TopologicalSorter

from knoot.core.state import State
from knoot.core.teamwork_state import Task


def unmet(state: State, task: Task) -> list[str]:
    board = state.teamwork.tasks
    return [x for x in task.after if x in board and not board[x].is_done]


def predecessors(state: State, task: Task) -> Iterator[Task]:
    """Those that it is after. One that has no commit of its own stands for those before it."""
    board, ahead, seen = state.teamwork.tasks, list(task.after), {*task.after}
    for earlier in (board[x] for x in ahead if x in board):
        yield earlier
        if not (earlier.work and earlier.work.commit):
            ahead += [x for x in earlier.after if x not in seen]
            seen.update(earlier.after)


def dependents(state: State, task: Task) -> list[Task]:
    return [x for x in state.teamwork.tasks.values() if task.id in x.after]


def uncommitted(state: State, task: Task, tree: str) -> list[str]:
    """Those whose work is not committed, and is not in that working tree either."""
    works = ((x.id, x.work) for x in predecessors(state, task))
    return [x for x, work in works if work and work.uncommitted and work.tree != tree]


def unlanded(state: State, task: Task) -> list[str]:
    return [x.id for x in predecessors(state, task) if x.awaits_landing or not x.is_done]


def abandoned(state: State) -> dict[str, str]:
    """By commit: the task, of each attempt that does not count or is not done. Others may have
    built on one while it did.
    """
    found: dict[str, str] = {}
    for task in state.teamwork.tasks.values():
        undone = [task.work] if task.work and not task.is_done else []
        found |= {x.commit: task.id for x in (*task.kept, *undone) if x.commit and not x.landed}
    return found


def in_order(state: State) -> list[Task]:
    """Each after all that it depends on."""
    board = state.teamwork.tasks
    order = TopologicalSorter({task.id: task.after for task in board.values()}).static_order()
    return [board[x] for x in order if x in board]
