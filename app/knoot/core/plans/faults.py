"""Why the board would refuse a plan, found before anything is signed or sent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork.planning import (
    BOARD_IS_FULL,
    MAX_BODY_CHARS,
    MAX_OPEN_TASKS,
    cycle_fault,
    id_fault,
)
from knoot.core.teamwork.view_types import TaskView
from knoot.core.teamwork_state import OVER
from knoot.core.text import listing, quote, word

ANOTHER_PLAN = "If this is another plan, give its ids a prefix with `--prefix NAME`."


def in_plan(drafts: Sequence[Draft]) -> Iterator[str]:
    """Those that hold whatever is on the board."""
    uses = Counter(draft.id for draft in drafts)
    for task_id in (x for x in uses if uses[x] > 1):
        yield f"Duplicate id: the plan has {uses[task_id]} tasks {word(task_id)}. Rename one."
    for draft in drafts:
        name = word(draft.id, 70)
        if fault := id_fault(draft.id):
            yield fault
        if not draft.title:
            yield f"Task {name} has no title. Give it one."
        if len(draft.body) > MAX_BODY_CHARS:
            yield (
                f"The body of task {name} has {len(draft.body):,} characters, and the limit is "
                f"{MAX_BODY_CHARS:,}. Move some of it to a file that it names."
            )
        if unknown := [x for x in draft.after if x not in uses and id_fault(x)]:
            yield _unknown(draft, unknown, "there is no such task")
    if fault := cycle_fault({draft.id: draft.after for draft in drafts}):
        yield fault


def on_board(drafts: Sequence[Draft], board: Sequence[TaskView] | None) -> Iterator[str]:
    """With no `board` to look at, a dependency has to be in the plan."""
    titles = {task.id: task.title for task in board or ()}
    ids = {*titles, *(draft.id for draft in drafts)}
    lack = "the plan has no such task" if board is None else "there is no such task"
    for draft in drafts:
        if unknown := [x for x in draft.after if x not in ids and not id_fault(x)]:
            yield _unknown(draft, unknown, lack)
    if taken := [x.id for x in drafts if titles.get(x.id, x.title) != x.title]:
        yield (
            f"Duplicate id: the board has other tasks with the id {listing(taken, 5)}. "
            f"{ANOTHER_PLAN}"
        )
    open_tasks = sum(task.status not in OVER for task in board or ())
    if open_tasks + len(ids) - len(titles) > MAX_OPEN_TASKS:
        yield BOARD_IS_FULL


def _unknown(draft: Draft, names: list[str], lack: str) -> str:
    shown = listing([quote(name, 70) for name in names], 10)
    return (
        f"Unknown dependency: {word(draft.id, 70)} is after {shown}, and {lack}. "
        "Name a task by its id, or reword that."
    )
