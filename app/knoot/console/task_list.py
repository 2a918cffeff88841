"""One page of a board. Only its tasks get views, so a big board costs little more. No I/O."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from knoot.console import cards, graph
from knoot.core.state import State, fold
from knoot.core.teamwork import views
from knoot.core.teamwork.view_types import ShownStatus
from knoot.core.teamwork_state import Task

PAGE = 25
Group = Literal["person", "progress", "ready", "waiting", "land", "landed", "finished"]
GROUPS: dict[Group, str] = {
    "person": "Needs a person",
    "progress": "In progress",
    "ready": "Ready",
    "waiting": "Waiting",
    "land": "To land",
    "landed": "Landed",
    "finished": "Finished",
}
Texts = dict[str, tuple[str, ...]]  # by task: all that a search looks through


@dataclass(frozen=True)
class Row:
    card: cards.Card
    group: Group
    after: list[graph.Node]
    before: list[graph.Node]


@dataclass(frozen=True)
class Listing:
    rows: list[Row]
    counts: Counter[Group]  # of the tasks that match, in every group
    total: int  # of those, in the group that was asked for
    page: int
    nodes: list[graph.Node]  # the rows' tasks and their neighbours
    is_board_empty: bool

    @property
    def skipped(self) -> int:
        return (self.page - 1) * PAGE

    @property
    def pages(self) -> int:
        return _pages(self.total)


def texts(state: State) -> Texts:
    """Unlike the state, these hold still while a thread reads them."""
    return {
        x.id: (
            *(x.id, x.title, x.body, x.assignee, *x.skills),
            x.hold.by.handle if x.hold else x.last,
            views.held_on(state, x).branch,
            x.work.branch if x.work else "",
        )
        for x in state.teamwork.tasks.values()
    }


def matching(among: Texts, query: str) -> set[str]:
    """Those that have each of its words, in any case."""
    words = fold(query).split()
    folded = ((task, fold("\n".join(parts))) for task, parts in among.items())
    return {task for task, text in folded if all(word in text for word in words)}


def arrange(state: State, only: Collection[str] | None, group: str, page: int) -> Listing:
    """A page past the last is the last, as tasks leave a group while it is open."""
    board, statuses = state.teamwork.tasks, views.statuses(state)
    groups = {
        x.id: _group(x, *statuses[x.id]) for x in board.values() if only is None or x.id in only
    }
    chosen = _in_order((board[x], of) for x, of in groups.items() if group in ("", of))
    page = min(page, _pages(len(chosen)))
    listed = {task.id: task for task in chosen[(page - 1) * PAGE : page * PAGE]}

    awaited = {x for task in listed.values() for x in task.after}
    near = (
        x for x in board.values() if x.id in listed or x.id in awaited or listed.keys() & x.after
    )
    nodes = {x.id: _node(x, statuses[x.id][0], is_listed=x.id in listed) for x in near}
    rows = [
        Row(
            card=cards.of_task(task, views.task(state, task)),
            group=groups[task.id],
            after=[nodes[x] for x in task.after if x in nodes],
            before=[x for x in nodes.values() if task.id in x.after],
        )
        for task in listed.values()
    ]
    return Listing(rows, Counter(groups.values()), len(chosen), page, [*nodes.values()], not board)


def _pages(total: int) -> int:
    return max(1, -(-total // PAGE))


def _group(task: Task, status: ShownStatus, is_ready: bool) -> Group:
    if status in ("review", "blocked", "parked"):
        return "person"
    if task.awaits_landing:
        return "land"
    if task.is_over:
        return "landed" if status == "landed" else "finished"
    return "progress" if task.hold else "ready" if is_ready else "waiting"


def _in_order(tasks: Iterable[tuple[Task, Group]]) -> list[Task]:
    """By group, and as they were added. Of those that are over, the latest to end come first."""
    by_group: dict[Group, list[Task]] = {group: [] for group in GROUPS}
    for task, group in tasks:
        by_group[group].append(task)
    for over in (by_group["landed"], by_group["finished"]):
        over.sort(key=lambda task: [chapter.at for chapter in task.story[-1:]], reverse=True)
    return [task for group in by_group.values() for task in group]


def _node(task: Task, status: str, *, is_listed: bool) -> graph.Node:
    holder = task.hold.by.handle if task.hold else ""
    return graph.Node(task.id, task.title, status, holder, task.after, is_listed)
