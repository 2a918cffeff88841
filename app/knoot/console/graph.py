"""The picture of a board's dependencies: each task to the right of all it waits for. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import mean

from knoot.core.grouping import grouped

WIDTH, HEIGHT = 184, 48
ACROSS, DOWN = 232, 64
MAX_BOXES = 60
_DONE = ("done", "landed")


@dataclass(frozen=True)
class Node:
    id: str
    title: str
    status: str
    holder: str
    after: list[str]
    is_listed: bool  # or else it is only a neighbour of one on the page


@dataclass(frozen=True)
class Box:
    task: Node
    x: int
    y: int


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    arrows: list[tuple[str, bool]]  # an SVG path, and whether its start is done
    width: int
    height: int
    left_out: int


def draw(tasks: Sequence[Node]) -> Graph | None:
    """None if no task waits for another. Of too many, the listed and unfinished ones come first."""
    awaited = {task_id for task in tasks for task_id in task.after}
    linked = [task for task in tasks if task.after or task.id in awaited]
    foremost = sorted(linked, key=lambda x: (not x.is_listed, x.status in (*_DONE, "cancelled")))
    shown = {task.id for task in foremost[:MAX_BOXES]}
    by_id = {task.id: task for task in linked if task.id in shown}
    after = {key: [x for x in task.after if x in by_id] for key, task in by_id.items()}
    depths: dict[str, int] = {}
    for key in TopologicalSorter(after).static_order():
        depths[key] = max((depths[x] + 1 for x in after[key]), default=0)
    columns = grouped((depths[key], key) for key in by_id)

    boxes: dict[str, Box] = {}
    for depth, keys in sorted(columns.items()):
        # Level with what it waits for, which keeps most arrows from crossing.
        keys.sort(key=lambda key: mean([boxes[x].y for x in after[key]] or [0]))
        boxes |= {x: Box(by_id[x], depth * ACROSS, row * DOWN) for row, x in enumerate(keys)}
    arrows = [
        (_curve(boxes[start], boxes[end]), by_id[start].status in _DONE)
        for end, starts in after.items()
        for start in starts
    ]
    if not boxes:
        return None
    width = max(box.x for box in boxes.values()) + WIDTH
    height = max(box.y for box in boxes.values()) + DOWN
    return Graph(list(boxes.values()), arrows, width, height, len(linked) - len(boxes))


def _curve(start: Box, end: Box) -> str:
    """One that skips a column runs through the gap under its own row, and not behind a box."""
    x, y, to_x, to_y = start.x + WIDTH, start.y + HEIGHT // 2, end.x - 2, end.y + HEIGHT // 2
    gap = ACROSS - WIDTH
    if end.x - start.x == ACROSS:
        return f"M{x} {y}C{x + gap // 2} {y} {to_x - gap // 2} {to_y} {to_x} {to_y}"
    lane, back = start.y + (HEIGHT + DOWN) // 2, end.x - gap
    return (
        f"M{x} {y}C{x + gap // 2} {y} {x + gap // 2} {lane} {x + gap} {lane}H{back}"
        f"C{back + gap // 2} {lane} {back + gap // 4} {to_y} {to_x} {to_y}"
    )
